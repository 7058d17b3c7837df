//===- TileOps.td - The sequential tiled program -----------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_TILEOPS_TD
#define FP8GEMM_IR_TILEOPS_TD

include "fp8gemm/IR/Base.td"

def ForEachTileOp : FP8Gemm_Op<"for_each_tile", [NoTerminator, SingleBlock,
    AttrSizedOperandSegments]> {
  let summary = "Iterate over the tiles of the result";
  let description = [{
    Runs the body once for each tile, in any order and on any CTA. Its arguments
    are the tile's first row and first column, and the range of K to sum. The
    kernel's schedule gives the size of a tile. A tile may reach past the
    result, or lie wholly outside it to complete a cluster. With `first`, each
    CTA stops after its first tile.

    With `groups`, which are as for `fp8gemm.matmul`, each tile starts in one
    group. Two more arguments give that group and its end on the axis `over`.
    Masked groups without `group_values` are full. If the schedule has `pivot`,
    a last argument, an i1, says whether the cluster's tiles lie one above the
    other and not side by side.
  }];
  let arguments = (ins I32:$rows, I32:$columns, I32:$k,
    Optional<I32>:$group_count, Optional<Matrix1D>:$group_values,
    OptionalAttr<Grouping>:$grouping,
    OptionalAttr<Axis>:$over, UnitAttr:$first);
  let regions = (region SizedRegion<1>:$body_region);
  let assemblyFormat = [{
    (`first` $first^)? `in` `[` $rows `,` $columns `,` $k `]`
    (`groups` `(` $group_count^ `,` $grouping ($group_values^ `:` type($group_values))?
     (`over` $over^)? `)`)?
    attr-dict-with-keyword $body_region
  }];
  let extraClassDeclaration = [{
    Axis getGroupAxis() { return getOver().value_or(Axis::Rows); }
  }];
  let hasRegionVerifier = 1;
}

def GroupOp : FP8Gemm_Op<"matrix.group", [Pure,
    TypesMatchWith<"the result is one group", "source", "result",
                   "::mlir::fp8gemm::getGroupType($_self)">]> {
  let summary = "One group's matrix";
  let arguments = (ins Matrix3D:$source, I32:$group);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source `[` $group `]` attr-dict `:` type($source)";
}

def ClipOp : FP8Gemm_Op<"matrix.clip", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "A matrix whose rows or columns from `end` on must not be written";
  let description = [{ `end` is at least 1 and at most the matrix's size. }];
  let arguments = (ins Matrix2D:$source, Axis:$axis, I32:$end);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source $axis `to` $end attr-dict `:` type($source)";
}

def TransposeOp : FP8Gemm_Op<"matrix.transpose", [Pure,
    TypesMatchWith<"the result is the transpose", "source", "result",
                   "::mlir::fp8gemm::transposeType($_self)">]> {
  let summary = "A matrix with its rows and columns exchanged";
  let arguments = (ins Matrix2D:$source);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def UnpackOp : FP8Gemm_Op<"matrix.unpack", [Pure]> {
  let summary = "Packed or swizzled scales, seen as plain ones";
  let description = [{
    The view has `rows` x `columns` E8M0 scales. Its row i is the source's row `i * every`.
  }];
  let arguments = (ins Matrix2D:$source, ScaleLayout:$layout, BoundedAttr<0, 128>:$every,
    I32:$rows, I32:$columns);
  let results = (outs Matrix2D:$result);
  let assemblyFormat = [{
    $source $layout `every` $every `size` `[` $rows `,` $columns `]` attr-dict
    `:` type($source) `->` type($result)
  }];
}

def LoadOp : FP8Gemm_Op<"tile.load", [AttrSizedOperandSegments]> {
  let summary = "Read a tile of an operand into shared memory";
  let description = [{
    What lies past the end of K reads as zero, and rows outside the matrix are
    unspecified. `multicast` CTAs of the cluster, whose ranks are `rank_stride`
    apart, load the same tile, unless `shared` is false in all of them.
    `evict_first` says that it will not be loaded again, and `constant` that no
    kernel in flight writes it. A sparse tile needs the operand's `metadata`.
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$k,
    Optional<Matrix2D>:$metadata, Optional<I1>:$shared,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride,
    UnitAttr:$evict_first, UnitAttr:$constant);
  let results = (outs OperandTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    (`shared` `(` $shared^ `)`)? attr-dict `:` type($source) `->` type($result)
  }];
}

def LoadScalesOp : FP8Gemm_Op<"tile.load_scales"> {
  let summary = "Read scales, or a vector input of the epilogue, into shared memory";
  let description = [{
    Entry i is the scale of the operand's element `[row + i * step, k]`. Past an
    edge of the operand it is unspecified.

    An i32 entry is the aligned word of four E8M0 scales that holds it, with
    zeros past the end of K. Each such word must be aligned in memory too.
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$k,
    BlockAttr:$block, BoundedAttr<1, 1024>:$step);
  let results = (outs ScaleTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` `block` $block `step` $step attr-dict
    `:` type($source) `->` type($result)
  }];
}

def SliceOp : FP8Gemm_Op<"tile.slice", [Pure]> {
  let summary = "A part of an operand tile";
  let description = [{ `row` is a multiple of 8, and `k` of 32. }];
  let arguments = (ins OperandTile:$source, I32:$row, BoundedAttr<0, 127>:$k);
  let results = (outs OperandTile:$result);
  let assemblyFormat = "$source `[` $row `,` $k `]` attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def ScaledMmaOp : FP8Gemm_Op<"tile.scaled_mma", [AttrSizedOperandSegments,
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Add the scaled product of two tiles to an accumulator";
  let description = [{
    The tiles start at `[row, k]` of A and `[column, k]` of B, which locates
    their scales. This op does not say when the scales are applied. With
    `swapped` they go in the other order, so that swapping changes no bit.
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, Accumulator:$accumulator,
    I32:$row, I32:$column, I32:$k,
    Optional<Matrix2D>:$a_scale, Optional<Matrix2D>:$b_scale,
    OptionalAttr<BlockAttr>:$a_block, OptionalAttr<BlockAttr>:$b_block,
    UnitAttr:$fast_accumulation, UnitAttr:$swapped);
  let results = (outs Accumulator:$result);
  let assemblyFormat = [{
    $a (`scale` `(` $a_scale^ `:` type($a_scale) `,` $a_block `)`)? `,`
    $b (`scale` `(` $b_scale^ `:` type($b_scale) `,` $b_block `)`)? `,` $accumulator
    `at` `[` $row `,` $column `,` $k `]` attr-dict `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def MmaOp : FP8Gemm_Op<"tile.mma", [MemoryEffects<[MemRead]>,
    OptionalTypesMatchWith<"the accumulator is like the result", "result", "accumulator", "$_self">]> {
  let summary = "Multiply two tiles on the tensor cores";
  let description = [{ `a` times the transpose of `b`, plus `accumulator`, at the tensor cores' precision. }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, Optional<Accumulator>:$accumulator);
  let results = (outs Accumulator:$result);
  let assemblyFormat = "$a `,` $b (`,` $accumulator^)? attr-dict `:` type($a) `,` type($b) `->` type($result)";
  let hasVerifier = 1;
}

def BlockMmaOp : FP8Gemm_Op<"tile.block_mma", [MemoryEffects<[MemRead]>,
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A `tile.mma` that applies E8M0 scales itself";
  let description = [{
    The words of the operands' first rows are `a_scales[row]` and
    `b_scales[column]`. The tiles start at `k`, and a byte of a word covers the
    operand's span of K.
  }];
  let arguments = (ins OperandTile:$a, OperandTile:$b, FloatTile:$accumulator,
    WordTile:$a_scales, WordTile:$b_scales, I32:$row, I32:$column, I32:$k,
    SpanAttr:$a_span, SpanAttr:$b_span);
  let results = (outs FloatTile:$result);
  let assemblyFormat = [{
    $a `scale` `(` $a_scales `[` $row `]` `:` type($a_scales) `,` $a_span `)` `,`
    $b `scale` `(` $b_scales `[` $column `]` `:` type($b_scales) `,` $b_span `)` `,` $accumulator
    `at` $k attr-dict `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def ReadAccumulatorOp : FP8Gemm_Op<"tile.read_accumulator", [MemoryEffects<[MemRead]>]> {
  let summary = "Read an accumulator from tensor memory into registers";
  let description = [{ If `is_written` is false, no MMA has run, and the accumulator is zero. }];
  let arguments = (ins AccumulatorTile:$source, I32:$row, I32:$column, Optional<I1>:$is_written);
  let results = (outs Accumulator:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` (`if` $is_written^)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

def BroadcastOp : FP8Gemm_Op<"tile.broadcast", [MemoryEffects<[MemRead]>]> {
  let summary = "Give each element of a tile its row's or its column's scale";
  let description = [{
    Row or column i gets `scales[(first + i) / step]`. A step is 1 or a multiple
    of 8. `first` is a multiple of 8 columns, or of 16 rows unless the step is 1.
  }];
  let arguments = (ins FloatScaleTile:$scales, I32:$first, Axis:$axis, BoundedAttr<1, 1024>:$step);
  let results = (outs FloatTile:$result);
  let assemblyFormat = [{
    $scales `[` $first `]` `over` $axis `step` $step attr-dict `:` type($scales) `->` type($result)
  }];
  let hasVerifier = 1;
}

def PromoteOp : FP8Gemm_Op<"tile.promote", [Pure, SameOperandsAndResultType]> {
  let summary = "Scale a partial sum and add it in f32";
  let description = [{ `accumulator + partial * (the product of the scales)`. }];
  let arguments = (ins FloatTile:$accumulator, FloatTile:$partial, Variadic<FloatTile>:$scales);
  let results = (outs FloatTile:$result);
  let assemblyFormat = "$accumulator `,` $partial (`scale` `(` $scales^ `)`)? attr-dict `:` type($result)";
}

def ReduceSplitKOp : FP8Gemm_Op<"tile.reduce_split_k", [SameOperandsAndResultType]> {
  let summary = "Add up the parts of an accumulator that a cluster split along K";
  let description = [{
    Each row is summed, in a fixed order, by one CTA of the cluster. The threads
    that hand their rows to another CTA end here, so a CTA computes one tile only.
  }];
  let arguments = (ins Variadic<Accumulator>:$parts, BoundedAttr<2, 8>:$splits);
  let results = (outs Variadic<Accumulator>:$results);
  let assemblyFormat = "$parts `over` $splits attr-dict `:` functional-type($parts, $results)";
  let hasVerifier = 1;
}

def IotaOp : FP8Gemm_Op<"tile.iota", [Pure]> {
  let summary = "Number the rows or the columns of a tile, from `first`";
  let arguments = (ins I32:$first, Axis:$axis);
  let results = (outs RegistersOf<[I32], "i32 tile in registers">:$result);
  let assemblyFormat = "$first `over` $axis attr-dict `:` type($result)";
}

def FillOp : FP8Gemm_Op<"tile.fill", [Pure, Elementwise, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Replace each element of a tile with a run-time number";
  let description = [{
    Like every elementwise op, it is split down to one for each of a thread's
    elements. That one is the number itself.

    ```mlir
    %factors = fp8gemm.tile.fill %zeros with %factor : vector<128x128xf32>
    ```
  }];
  let arguments = (ins AnyTypeOf<[FloatTile, F32]>:$tile, F32:$number);
  let results = (outs AnyTypeOf<[FloatTile, F32]>:$result);
  let assemblyFormat = "$tile `with` $number attr-dict `:` type($result)";
}

def ReduceOp : FP8Gemm_Op<"tile.reduce", [SameOperandsAndResultType]> {
  let summary = "Give each element the maximum or the sum of its block";
  let description = [{
    The `parts` follow each other along `axis`, where a block is `span` long. A
    maximum is NaN if an element is. Rows are shared among the math groups, so
    over rows all of them must get here. A span of more columns than the parts
    have takes in those of all the cluster's CTAs.
  }];
  let arguments = (ins Variadic<FloatTile>:$parts, Reduction:$kind, Axis:$axis,
    BoundedAttr<8, 2048>:$span);
  let results = (outs Variadic<FloatTile>:$results);
  let assemblyFormat = [{
    $kind $parts `over` $axis `span` $span attr-dict `:` functional-type($parts, $results)
  }];
  let hasVerifier = 1;
}

def QuantizedTile : RegistersOf<[F8E4M3FN, F8E5M2, I8], "8-bit tile in registers">;
def QuantizedElement : ConfinedAttr<TypeAttr, [AttrConstraint<
    CPred<"::mlir::fp8gemm::isOperandElement(::llvm::cast<::mlir::TypeAttr>($_self).getValue())">,
    "of an operand's elements">]>;

def FitScaleOp : FP8Gemm_Op<"tile.fit_scale", [Pure, SameOperandsAndResultShape]> {
  let summary = "The scale that takes a block's largest magnitude to the limit of `element`";
  let arguments = (ins FloatTile:$amax, QuantizedElement:$element);
  let results = (outs RegistersOf<[F32, F8E8M0FNU], "tile of scales in registers">:$result);
  let assemblyFormat = "$amax `for` $element attr-dict `:` type($amax) `->` type($result)";
}

def NarrowOp : FP8Gemm_Op<"tile.narrow", [Pure, SameOperandsAndResultShape, SameTypeOperands]> {
  let summary = "Divide by what `tile.fit_scale` gives for `amax`, and round";
  let description = [{ `power_of_two` says that the scale is E8M0. }];
  let arguments = (ins FloatTile:$value, FloatTile:$amax, UnitAttr:$power_of_two);
  let results = (outs QuantizedTile:$result);
  let assemblyFormat = [{
    $value `,` $amax (`power_of_two` $power_of_two^)? attr-dict `:` type($value) `->` type($result)
  }];
}

def ExtractOp : FP8Gemm_Op<"tile.extract", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Some columns of a tile in registers";
  let arguments = (ins RegisterTile:$source, BoundedAttr<0, 1024>:$column);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = "$source `[` $column `]` attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def ReadOp : FP8Gemm_Op<"tile.read"> {
  let summary = "Read a tile from global memory into registers";
  let description = [{ What lies outside the matrix is unspecified. }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$column);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = "$source `[` $row `,` $column `]` attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def TilePrefetchOp : FP8Gemm_Op<"tile.prefetch"> {
  let summary = "Ask for a tile that the epilogue will need to be brought into L2";
  let description = [{ It does nothing unless TMA can address the matrix. }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$column,
    BoundedAttr<8, 256>:$rows, BoundedAttr<8, 256>:$columns);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `size` `[` $rows `,` $columns `]` attr-dict `:` type($source)
  }];
}

def StoreOp : FP8Gemm_Op<"tile.store"> {
  let summary = "Write a tile from registers to global memory";
  let description = [{
    What lies outside the matrix is dropped. `add` adds an f32 or i32 tile to what is there.
  }];
  let arguments = (ins RegisterTile:$value, Arg<Matrix2D, "", [MemRead, MemWrite]>:$destination,
    I32:$row, I32:$column, UnitAttr:$add);
  let assemblyFormat = [{
    (`add` $add^)? $value `,` $destination `[` $row `,` $column `]` attr-dict
    `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

def StoreBlocksOp : FP8Gemm_Op<"tile.store_blocks"> {
  let summary = "Write one element for each block of a tile";
  let description = [{
    The tile starts at `[row, column]` of a result. Each of its elements whose
    index along `axis` is a multiple of `span` is stored, with that index
    divided by `span`.
  }];
  let arguments = (ins RegisterTile:$value, Arg<Matrix2D, "", [MemWrite]>:$destination,
    I32:$row, I32:$column, Axis:$axis, BoundedAttr<8, 256>:$span);
  let assemblyFormat = [{
    $value `,` $destination `[` $row `,` $column `]` `over` $axis `span` $span attr-dict
    `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_TILEOPS_TD
