//===- TileOps.td - Tiles in memory, and MMAs --------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_TILEOPS_TD
#define FP8GEMM_IR_TILEOPS_TD

include "fp8gemm/IR/Types.td"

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

    ```mlir
    fp8gemm.for_each_tile in [%m, %n, %k] {
    ^bb0(%first_row: i32, %first_column: i32, %k_begin: i32, %k_end: i32):
    }
    ```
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

def ZeroPaddingOp : FP8Gemm_Op<"zero_padding", [HasParent<"KernelOp">]> {
  let summary = "Have the kernel clear what belongs to no group";
  let description = [{
    Sets all bits to zero in each row or column of a result that none of the kernel's
    groups has. No tile stores there, so this may happen at any time.

    ```mlir
    fp8gemm.zero_padding rows of %out : !bf16s
    ```
  }];
  let arguments = (ins Axis:$axis, Arg<MatrixType, "", [MemWrite]>:$result_matrix);
  let assemblyFormat = "$axis `of` $result_matrix attr-dict `:` type($result_matrix)";
}

def CtaIdOp : FP8Gemm_Op<"cta_id", [Pure]> {
  let summary = "The CTA's number in the grid";
  let description = [{
    A kernel that has one CTA for each tile, such as a quantizer, finds its tile by this.

    ```mlir
    %cta = fp8gemm.cta_id
    ```
  }];
  let results = (outs I32:$result);
  let assemblyFormat = "attr-dict";
}

def AwaitKernelOp : FP8Gemm_Op<"await_previous_kernel"> {
  let summary = "Wait until the previous kernel's writes are visible";
  let description = [{
    With dependent launch a kernel starts before the previous one has ended, so
    this comes before it touches global memory. `release_next` then lets the next
    kernel start. A kernel that may write weights does without, since a matmul
    may read those early.

    ```mlir
    fp8gemm.await_previous_kernel release_next
    ```
  }];
  let arguments = (ins UnitAttr:$release_next);
  let assemblyFormat = "(`release_next` $release_next^)? attr-dict";
}

def LoadOp : FP8Gemm_Op<"tile.load", [AttrSizedOperandSegments]> {
  let summary = "Read a tile of an operand into shared memory";
  let description = [{
    What lies outside the matrix reads as zero, but for the rows that `in_strips`
    leaves out. A sparse tile needs the operand's `metadata`, and one of 4 bits comes
    from a matrix of bytes.

    | Clause | Says |
    |---|---|
    | `by` | The copy method: `tma` or `cp_async` |
    | `multicast`, `rank_stride` | So many CTAs of the cluster, whose ranks are so far apart, load the same tile, unless `shared` is false in all of them. |
    | `in_strips` | Of a tile that reaches past the last row, only the strips of rows inside are loaded. |
    | `evict_first` | The tile will not be loaded again. |
    | `constant` | No kernel in flight writes it. |

    ```mlir
    %weights = fp8gemm.tile.load %w[%row, %k] by tma {multicast = 2} : !fp8s -> !fp8_tile
    ```
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$k,
    Optional<Matrix2D>:$metadata, Optional<I1>:$shared,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$multicast,
    DefaultValuedOptionalAttr<BoundedAttr<1, 16>, "1">:$rank_stride,
    OptionalAttr<CopyMethod>:$method, UnitAttr:$in_strips,
    UnitAttr:$evict_first, UnitAttr:$constant);
  let results = (outs OperandTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` (`sparse` `(` $metadata^ `:` type($metadata) `)`)?
    (`shared` `(` $shared^ `)`)? (`by` $method^)? attr-dict `:` type($source) `->` type($result)
  }];
}

def LoadScalesOp : FP8Gemm_Op<"tile.load_scales"> {
  let summary = "Read scales, or a vector input of the epilogue, into shared memory";
  let description = [{
    Entry i is the scale of the operand's element `[row + i * step, k]`. Past an
    edge of the operand it is unspecified. An i32 entry is the aligned word of four
    E8M0 scales that holds it, with zeros past the end of K. Each such word must be
    aligned in memory too.

    | Method | One warp |
    |---|---|
    | `tma` | starts a bulk copy of what is contiguous and aligned, and uses `cp.async` for the rest. |
    | `cp_async` | copies each entry with `cp.async`. |
    | `registers` | loads each scale, converts it to f32 and stores it. |
    | `window` | does the same, but loads for many steps along K at once. |

    ```mlir
    %loaded = fp8gemm.tile.load_scales %s[%row, %k] block [1, 128] step 1 by tma : !f32s -> !scales
    ```
  }];
  let arguments = (ins Arg<Matrix2D, "", [MemRead]>:$source, I32:$row, I32:$k,
    BlockAttr:$block, BoundedAttr<1, 1024>:$step, OptionalAttr<CopyMethod>:$method);
  let results = (outs ScaleTile:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $k `]` `block` $block `step` $step (`by` $method^)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

def SliceOp : FP8Gemm_Op<"tile.slice", [Pure]> {
  let summary = "A part of an operand tile";
  let description = [{
    `row` is a multiple of 8, and `k` of the K of one MMA. The slice has its source's layout.

    ```mlir
    %upper = fp8gemm.tile.slice %b[%row, 0] : !fp8_tile -> !fp8gemm.tile<8x128xf8E4M3FN, shared<swizzle = 128>>
    ```
  }];
  let arguments = (ins OperandTile:$source, I32:$row, BoundedAttr<0, 255>:$k);
  let results = (outs OperandTile:$result);
  let assemblyFormat = "$source `[` $row `,` $k `]` attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def ToRegistersOp : FP8Gemm_Op<"tile.to_registers", [MemoryEffects<[MemRead]>]> {
  let summary = "Load an operand tile from shared memory into registers";
  let description = [{
    There it can be converted, by `arith.extf` or `arith.sitofp`, to the type that an MMA takes.

    ```mlir
    %narrow = fp8gemm.tile.to_registers %b : !fp8_tile -> tensor<64x128xf8E4M3FN>
    %wide = arith.extf %narrow : tensor<64x128xf8E4M3FN> to tensor<64x128xbf16>
    ```
  }];
  let arguments = (ins OperandTile:$source);
  let results = (outs RegisterTile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def DecodeOp : FP8Gemm_Op<"tile.decode", [AttrSizedOperandSegments, MemoryEffects<[MemRead]>]> {
  let summary = "Load 4-bit elements into registers, in a type that an MMA takes";
  let description = [{
    The result starts at a column of `codes`. With `scales`, each element is multiplied
    by its scale, as `tile.row_scales` finds it for a tile that starts at `k`.

    A 16-bit result is also divided by a power of two, which `getDivisor` gives.
    That takes fewer instructions, and lets bf16 hold the product with any E8M0 scale.

    `repacked` codes and their words of scales are as `fp8gemm.matmul` describes them.

    ```mlir
    %decoded = fp8gemm.tile.decode %codes[64] scale(%stored at %k span 32 : !stored_scales)
        : !fp4_tile -> tensor<64x64xbf16>
    ```
  }];
  let arguments = (ins OperandTile:$codes, BoundedAttr<0, 255>:$column,
    Optional<StoredScaleTile>:$scales, Optional<I32>:$k, OptionalAttr<ScaleKAttr>:$span,
    UnitAttr:$repacked);
  let results = (outs ConvertedTile:$result);
  let assemblyFormat = [{
    (`repacked` $repacked^)? $codes `[` $column `]`
    (`scale` `(` $scales^ `at` $k `span` $span `:` type($scales) `)`)?
    attr-dict `:` type($codes) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// Whether `element` can hold products with scales of type `scale`.
    static bool takesScales(Type element, Type scale);
    int64_t getDivisor();
  }];
  let hasVerifier = 1;
}

def RowScalesOp : FP8Gemm_Op<"tile.row_scales", [MemoryEffects<[MemRead]>]> {
  let summary = "Give each element of a tile its row's stored scale";
  let description = [{
    Each scale covers `span` of K. The tile of `scales` holds the one for `k`, and
    starts at a multiple of its own width.

    ```mlir
    %of_rows = fp8gemm.tile.row_scales %stored at %k span 32 : !stored_scales -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins StoredScaleTile:$scales, I32:$k, ScaleKAttr:$span);
  let results = (outs FloatTile:$result);
  let assemblyFormat = "$scales `at` $k `span` $span attr-dict `:` type($scales) `->` type($result)";
}

def ToSharedOp : FP8Gemm_Op<"tile.to_shared"> {
  let summary = "Store a tile from registers in shared memory";
  let description = [{
    This serves an operand that one role converts or quantizes for another. `turned`
    stores its transpose. A tile whose elements are all equal may become a single scale.

    ```mlir
    %operand = fp8gemm.tile.to_shared %converted : tensor<64x128xbf16> -> !bf16_tile
    ```
  }];
  let arguments = (ins RegisterTile:$value, UnitAttr:$turned);
  let results = (outs TileType:$result);
  let assemblyFormat = "(`turned` $turned^)? $value attr-dict `:` type($value) `->` type($result)";
  let hasVerifier = 1;
}

def ScaledMmaOp : FP8Gemm_Op<"tile.scaled_mma", [AttrSizedOperandSegments,
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "Add the scaled product of two tiles to an accumulator";
  let description = [{
    The tiles start at `[row, k]` of A and `[column, k]` of B, which locates
    their scales. An operand that the kernel has just quantized comes with its one scale
    in shared memory. This op does not say when the scales are applied. With
    `swapped` they go in the other order, so that swapping changes no bit.

    ```mlir
    %next = fp8gemm.tile.scaled_mma %a scale(%s : !f32s, [1, 128]), %b, %accumulator
        at [%row, %column, %k] using(#mma) : !fp8_tile, !fp8_tile -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins FirstOperand:$a, OperandTile:$b, Accumulator:$accumulator,
    I32:$row, I32:$column, I32:$k,
    Optional<AnyTypeOf<[Matrix2D, FloatScaleTile]>>:$a_scale,
    Optional<AnyTypeOf<[Matrix2D, FloatScaleTile]>>:$b_scale,
    OptionalAttr<BlockAttr>:$a_block, OptionalAttr<BlockAttr>:$b_block,
    MmaAttr:$mma, UnitAttr:$fast_accumulation, UnitAttr:$swapped);
  let results = (outs Accumulator:$result);
  let assemblyFormat = [{
    $a (`scale` `(` $a_scale^ `:` type($a_scale) `,` $a_block `)`)? `,`
    $b (`scale` `(` $b_scale^ `:` type($b_scale) `,` $b_block `)`)? `,` $accumulator
    `at` `[` $row `,` $column `,` $k `]` `using` `(` qualified($mma) `)`
    attr-dict `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def MmaOp : FP8Gemm_Op<"tile.mma", [MemoryEffects<[MemRead]>,
    OptionalTypesMatchWith<"the accumulator is like the result", "result", "accumulator", "$_self">]> {
  let summary = "Multiply two tiles on the tensor cores";
  let description = [{
    `a` times the transpose of `b`, plus `accumulator`, at the precision of the
    instruction. An instruction that takes an operand from registers loads it there
    if it is given in shared memory.

    ```mlir
    %product = fp8gemm.tile.mma %a, %b using(#mma) : !fp8_tile, !fp8_tile -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins FirstOperand:$a, OperandTile:$b, Optional<Accumulator>:$accumulator, MmaAttr:$mma);
  let results = (outs Accumulator:$result);
  let assemblyFormat = [{
    $a `,` $b (`,` $accumulator^)? `using` `(` qualified($mma) `)` attr-dict
    `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def BlockMmaOp : FP8Gemm_Op<"tile.block_mma", [MemoryEffects<[MemRead]>,
    AllTypesMatch<["accumulator", "result"]>]> {
  let summary = "A `tile.mma` that applies block scales itself";
  let description = [{
    The words of the operands' first rows are `a_scales[row]` and
    `b_scales[column]`. The tiles start at `k`, and a byte of a word covers the
    operand's span of K.

    ```mlir
    %next = fp8gemm.tile.block_mma %a scale(%words[%row] : !words, 32), %b scale(%words[%column] : !words, 32),
        %accumulator at %k using(#scaling_mma) : !fp8_tile, !fp8_tile -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins FirstOperand:$a, OperandTile:$b, FloatTile:$accumulator,
    WordTile:$a_scales, WordTile:$b_scales, I32:$row, I32:$column, I32:$k,
    ScaleKAttr:$a_span, ScaleKAttr:$b_span, MmaAttr:$mma);
  let results = (outs FloatTile:$result);
  let assemblyFormat = [{
    $a `scale` `(` $a_scales `[` $row `]` `:` type($a_scales) `,` $a_span `)` `,`
    $b `scale` `(` $b_scales `[` $column `]` `:` type($b_scales) `,` $b_span `)` `,` $accumulator
    `at` $k `using` `(` qualified($mma) `)` attr-dict `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def ReadAccumulatorOp : FP8Gemm_Op<"tile.read_accumulator", [MemoryEffects<[MemRead]>]> {
  let summary = "Read an accumulator from tensor memory into registers";
  let description = [{
    If `is_written` is false, no MMA has run, and the accumulator is zero.

    ```mlir
    %fragment = fp8gemm.tile.read_accumulator %in_tmem[%row, %column] : !tmem_tile -> tensor<64x64xf32>
    ```
  }];
  let arguments = (ins AccumulatorTile:$source, I32:$row, I32:$column, Optional<I1>:$is_written);
  let results = (outs Accumulator:$result);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` (`if` $is_written^)? attr-dict
    `:` type($source) `->` type($result)
  }];
}

def TilePrefetchOp : FP8Gemm_Op<"tile.prefetch"> {
  let summary = "Ask for a tile that the epilogue will need to be brought into L2";
  let description = [{
    It does nothing unless TMA can address the matrix.

    ```mlir
    fp8gemm.tile.prefetch %x[%row, %column] size [128, 128] : !bf16s
    ```
  }];
  let arguments = (ins Matrix2D:$source, I32:$row, I32:$column,
    BoundedAttr<8, 256>:$rows, BoundedAttr<8, 256>:$columns);
  let assemblyFormat = [{
    $source `[` $row `,` $column `]` `size` `[` $rows `,` $columns `]` attr-dict `:` type($source)
  }];
}

#endif // FP8GEMM_IR_TILEOPS_TD
