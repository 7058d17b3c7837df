//===- RegisterOps.td - Tiles in registers -----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_REGISTEROPS_TD
#define FP8GEMM_IR_REGISTEROPS_TD

include "fp8gemm/IR/Types.td"

def ReadOp : FP8Gemm_Op<"tile.read"> {
  let summary = "Read a tile from global memory into registers";
  let description = [{
    The matrix is not empty. What lies outside it repeats the elements at its edge.

    With `run`, each thread holds that many adjacent elements `along` the rows or the
    columns, and the tile starts at a multiple of that. It loads them at once where
    the strides allow it. The last run, and not the last element, is then repeated.
    A `padded` matrix has aligned rows with room for whole runs, as a workspace does.
    Runs may lie in rows that `fp8gemm.matrix.take` names.

    ```mlir
    %values = fp8gemm.tile.read %x[%row, %column] : !bf16s -> tensor<64x64xbf16>
    ```
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$column,
    OptionalAttr<BoundedAttr<4, 16>>:$run, OptionalAttr<Axis>:$along, UnitAttr:$padded);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` (`run` $run^ `along` $along)? attr-dict
    `:` type($source) `->` type($result)
  }];
  let builders = [OpBuilder<(ins "Type":$type, "Value":$source, "Value":$row, "Value":$column), [{
    build($_builder, $_state, type, source, row, column, IntegerAttr(), AxisAttr(), false);
  }]>];
  let hasVerifier = 1;
}

def StoreOp : FP8Gemm_Op<"tile.store"> {
  let summary = "Write a tile from registers to global memory";
  let description = [{
    What lies outside the matrix is dropped. `add` adds an f32 or i32 tile to what
    is there. `run` and `padded` are as for `tile.read`. A run lies along the columns,
    or along the rows if it is `turned`.

    ```mlir
    fp8gemm.tile.store add %accumulator, %s[%row, %column] : tensor<64x64xf32>, !f32s
    ```
  }];
  let arguments = (ins RegisterTile:$value, Arg<Matrix2D, "", [MemRead, MemWrite]>:$destination,
    I32:$row, I32:$column, UnitAttr:$add, OptionalAttr<BoundedAttr<4, 16>>:$run, UnitAttr:$padded,
    UnitAttr:$turned);
  let assemblyFormat = [{
    (`add` $add^)? $value `,` $destination `[` $row `,` $column `]` (`run` $run^)? attr-dict
    `:` type($value) `,` type($destination)
  }];
  let builders = [OpBuilder<(ins "Value":$value, "Value":$destination, "Value":$row, "Value":$column,
      CArg<"bool", "false">:$add), [{
    build($_builder, $_state, value, destination, row, column, add, IntegerAttr(), false);
  }]>];
  let hasVerifier = 1;
}

def ReadBlocksOp : FP8Gemm_Op<"tile.read_blocks"> {
  let summary = "Give each element of a tile its block's entry of a matrix";
  let description = [{
    Element `[i, j]` gets the entry `[(row + i) / block rows, (column + j) / block columns]`,
    or the nearest one that exists. Each `step` of the tile lies within one block,
    and so takes one load. `early` is as for `fp8gemm.matrix.read`.

    ```mlir
    %per_element = fp8gemm.tile.read_blocks %s[%row, %column] block [1, 128] step [1, 128] : !f32s -> tensor<64x128xf32>
    ```
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$column,
    SpanAttr:$block, SpanAttr:$step, UnitAttr:$early);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `block` $block `step` $step attr-dict
    `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def FlagOp : FP8Gemm_Op<"tile.flag"> {
  let summary = "Raise a number in memory if any element of a tile is true";
  let description = [{
    The first element of the matrix atomically becomes at least `value`.

    ```mlir
    fp8gemm.tile.flag %packed with %row if %mask : !fp8gemm.matrix<?x?xi32>, tensor<64x64xi1>
    ```
  }];
  let arguments = (ins Arg<MatrixType, "", [MemRead, MemWrite]>:$destination, I32:$value,
    2DTensorOf<[I1]>:$conditions);
  let assemblyFormat = [{
    $destination `with` $value `if` $conditions attr-dict
    `:` qualified(type($destination)) `,` type($conditions)
  }];
}

def StoreBlocksOp : FP8Gemm_Op<"tile.store_blocks"> {
  let summary = "Write one element for each block of a tile";
  let description = [{
    This undoes `tile.read_blocks`. The elements of a block are equal, and the tile
    that holds the block's first element stores it. With `max` they are f32
    magnitudes, and memory atomically keeps the largest, whatever the order.

    ```mlir
    fp8gemm.tile.store_blocks %accumulator, %s[%row, %column] block [1, 64] : tensor<64x64xf32>, !f32s
    ```
  }];
  let arguments = (ins RegisterTile:$value, Arg<Matrix2D, "", [MemRead, MemWrite]>:$destination,
    I32:$row, I32:$column, SpanAttr:$block, UnitAttr:$max);
  let assemblyFormat = [{
    (`max` $max^)? $value `,` $destination `[` $row `,` $column `]` `block` $block attr-dict
    `:` type($value) `,` type($destination)
  }];
  let hasVerifier = 1;
}

def BroadcastOp : FP8Gemm_Op<"tile.broadcast", [MemoryEffects<[MemRead]>]> {
  let summary = "Give each element of a tile its row's or its column's scale";
  let description = [{
    Row or column i gets `scales[(first + i) / step]`. A step is 1 or a multiple
    of 8. `first` is a multiple of 8 columns, or of 16 rows unless the step is 1.

    ```mlir
    %per_element = fp8gemm.tile.broadcast %scales[%row] over rows step 1 : !scales -> tensor<64x64xf32>
    ```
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
  let description = [{
    The result is `accumulator + partial * (the product of the scales)`.

    ```mlir
    %next = fp8gemm.tile.promote %accumulator, %partial scale(%row_scales) : tensor<64x64xf32>
    ```
  }];
  let arguments = (ins FloatTile:$accumulator, FloatTile:$partial, Variadic<FloatTile>:$scales);
  let results = (outs FloatTile:$result);
  let assemblyFormat = "$accumulator `,` $partial (`scale` `(` $scales^ `)`)? attr-dict `:` type($result)";
}

def ReduceSplitKOp : FP8Gemm_Op<"tile.reduce_split_k", [SameOperandsAndResultType]> {
  let summary = "Add up the parts of an accumulator that a cluster split along K";
  let description = [{
    Each row is summed, in a fixed order, by one CTA of the cluster. The threads
    that hand their rows to another CTA end here, so a CTA computes one tile only.

    ```mlir
    %whole = fp8gemm.tile.reduce_split_k %partial over 4 : (tensor<64x64xf32>) -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins Variadic<Accumulator>:$parts, BoundedAttr<2, 8>:$splits);
  let results = (outs Variadic<Accumulator>:$results);
  let assemblyFormat = "$parts `over` $splits attr-dict `:` functional-type($parts, $results)";
  let hasVerifier = 1;
}

def IotaOp : FP8Gemm_Op<"tile.iota", [Pure]> {
  let summary = "Number the rows or the columns of a tile, from `first`";
  let description = [{
    Comparing these numbers with a size tells which elements are padding.

    ```mlir
    %columns = fp8gemm.tile.iota %column over columns : tensor<64x64xi32>
    ```
  }];
  let arguments = (ins I32:$first, Axis:$axis);
  let results = (outs IndexTile:$result);
  let assemblyFormat = "$first `over` $axis attr-dict `:` type($result)";
}

def FillOp : FP8Gemm_Op<"tile.fill", [Pure, Elementwise, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Replace each element of a tile with a run-time number";
  let description = [{
    Like every elementwise op, it is split down to one for each of a thread's
    elements. That one is the number itself.

    ```mlir
    %numbers = fp8gemm.tile.fill %accumulator with %number : tensor<64x64xf32>
    ```
  }];
  let arguments = (ins AnyTypeOf<[FloatTile, F32]>:$tile, F32:$number);
  let results = (outs AnyTypeOf<[FloatTile, F32]>:$result);
  let assemblyFormat = "$tile `with` $number attr-dict `:` type($result)";
}

def ReduceOp : FP8Gemm_Op<"tile.reduce", [SameOperandsAndResultType]> {
  let summary = "Give each element the maximum, the minimum or the sum of its block";
  let description = [{
    A maximum is NaN if an element is. If a block spans warps, all of them must get here.

    The `parts` are fragments of one tile. They lie side by side if a block has one row,
    and else one above the other. In a cluster, a block of more columns than the
    parts have takes in those of all its CTAs.

    ```mlir
    %amax = fp8gemm.tile.reduce max %accumulator block [1, 32] : (tensor<64x64xf32>) -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins Variadic<Accumulator>:$parts, Reduction:$kind, SpanAttr:$block);
  let results = (outs Variadic<Accumulator>:$results);
  let assemblyFormat = "$kind $parts `block` $block attr-dict `:` functional-type($parts, $results)";
  let hasVerifier = 1;
}

def AmaxOp : FP8Gemm_Op<"tile.amax", [SameOperandsAndResultShape]> {
  let summary = "Give each element the largest magnitude in a whole 16-bit tile";
  let description = [{
    It is NaN if an element is. Unlike `tile.reduce` it compares two elements at once, and so
    needs no registers for f32. All four warps of a role must get here.

    ```mlir
    %largest = fp8gemm.tile.amax %block : tensor<128x128xbf16, #patches> -> tensor<128x128xf32, #patches>
    ```
  }];
  let arguments = (ins RegistersOf<[BF16, F16], "16-bit tile in registers">:$source);
  let results = (outs FloatTile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def QuantizedElement : ConfinedAttr<TypeAttr, [AttrConstraint<
    Or<[CPred<"::mlir::fp8gemm::isQuantizedElement(::llvm::cast<::mlir::TypeAttr>($_self).getValue())">,
        CPred<"::mlir::fp8gemm::isPackedElement(::llvm::cast<::mlir::TypeAttr>($_self).getValue())">]>,
    "of quantized elements">]>;

def FitScaleOp : FP8Gemm_Op<"tile.fit_scale", [Pure, SameOperandsAndResultShape]> {
  let summary = "The scale that takes a block's largest magnitude to the limit of `element`";
  let description = [{
    `fp8gemm.quantize` gives the formula. An E8M0 scale is rounded up.

    ```mlir
    %scale = fp8gemm.tile.fit_scale %maxima for f8E4M3FN : tensor<64x64xf32> -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins FloatTile:$amax, QuantizedElement:$element);
  let results = (outs RegistersOf<[F32, F8E8M0FNU], "tile of scales in registers">:$result);
  let assemblyFormat = "$amax `for` $element attr-dict `:` type($amax) `->` type($result)";
}

def NarrowOp : FP8Gemm_Op<"tile.narrow", [Pure, SameOperandsAndResultShape,
    OptionalTypesMatchWith<"amax is like the value, in f32", "value", "amax", [{
      ::llvm::cast<::mlir::ShapedType>($_self).clone(::mlir::Float32Type::get($_self.getContext()))
    }]>]> {
  let summary = "Divide by what `tile.fit_scale` gives for `amax`, and round";
  let description = [{
    `power_of_two` says that the scale is E8M0. Without an `amax` it only rounds: FP8 to a
    finite value, and `i8` if the value is in its range. A value of 16 bits is widened only as it
    is needed, which saves registers. Elements are rounded in pairs, and `turned` pairs them as a
    store that is `turned` wants them.

    ```mlir
    %data = fp8gemm.tile.narrow %accumulator, %maxima : tensor<64x64xf32> -> tensor<64x64xf8E4M3FN>
    ```
  }];
  let arguments = (ins RegistersOf<[F32, BF16, F16], "float tile in registers">:$value,
    Optional<FloatTile>:$amax, UnitAttr:$power_of_two, UnitAttr:$turned);
  let results = (outs QuantizedTile:$result);
  let assemblyFormat = [{
    (`turned` $turned^)? $value (`,` $amax^)? (`power_of_two` $power_of_two^)? attr-dict
    `:` type($value) `->` type($result)
  }];
  let hasVerifier = 1;
}

def PackTileOp : FP8Gemm_Op<"tile.pack", [Pure]> {
  let summary = "Round to a type of 4 bits, and put two neighbors of a row into each byte";
  let description = [{
    Each value becomes the nearest that `element` has, and NaN becomes zero.

    ```mlir
    %pairs = fp8gemm.tile.pack %accumulator as f4E2M1FN : tensor<64x64xf32> -> tensor<64x32xi8>
    ```
  }];
  let arguments = (ins FloatTile:$source, TypeAttr:$element);
  let results = (outs RegistersOf<[I8], "i8 tile in registers">:$result);
  let assemblyFormat = "$source `as` $element attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def UnpackTileOp : FP8Gemm_Op<"tile.unpack", [Pure]> {
  let summary = "Undo `tile.pack`";
  let description = [{
    `f8E4M3FN` holds every element of 4 bits.

    ```mlir
    %unpacked = fp8gemm.tile.unpack %bytes as i4 : tensor<8x256xi8> -> tensor<8x512xf8E4M3FN>
    ```
  }];
  let arguments = (ins RegistersOf<[I8], "i8 tile in registers">:$source, TypeAttr:$element);
  let results = (outs RegistersOf<[F8E4M3FN], "f8E4M3FN tile in registers">:$result);
  let assemblyFormat = "$source `as` $element attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def CompressTileOp : FP8Gemm_Op<"tile.compress", [Pure]> {
  let summary = "Keep the two largest of each four elements of a row";
  let description = [{
    A thread holds runs of 8 elements. For each run it gets four values, a byte of
    metadata, and the column of the first four that lose a value that is not zero, or
    -1. The tile starts at `column`. Elements past its first `rows`, or from
    `column_end` on, count as zeros.

    ```mlir
    %kept, %positions, %violations = fp8gemm.tile.compress %bytes at %column inside [%m, %n]
        : tensor<8x256xi8> -> tensor<8x128xi8>, tensor<8x32xi8>, tensor<8x32xi32>
    ```
  }];
  let arguments = (ins QuantizedTile:$source, I32:$column, I32:$rows, I32:$column_end);
  let results = (outs QuantizedTile:$values, RegistersOf<[I8], "i8 tile in registers">:$metadata,
    IndexTile:$violations);
  let assemblyFormat = [{
    $source `at` $column `inside` `[` $rows `,` $column_end `]` attr-dict `:` type($source) `->` type(results)
  }];
  let hasVerifier = 1;
}

def ExtractOp : FP8Gemm_Op<"tile.extract", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Some columns of a tile in registers";
  let description = [{
    The first column is a multiple of 8, so no element changes its thread.

    ```mlir
    %right = fp8gemm.tile.extract %accumulator[32] : tensor<64x64xf32> -> tensor<64x32xf32>
    ```
  }];
  let arguments = (ins RegisterTile:$source, BoundedAttr<0, 1024>:$column);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = "$source `[` $column `]` attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_REGISTEROPS_TD
