//===- QuantizeOps.td - Making a matmul's operands ---------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_QUANTIZEOPS_TD
#define FP8GEMM_IR_QUANTIZEOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def QuantizeOp : FP8Gemm_Op<"quantize", [Pure, AttrSizedOperandSegments,
    DestinationStyleOpInterface]> {
  let summary = "Scale each block of a matrix to fill a narrow type";
  let description = [{
    For each block of x, in f32 and with each operation rounded to nearest:

    ```text
    amax       = the largest |x[r, k]| in the block
    scale      = max(amax * (1 / limit), 2^-126)
    data[r, k] = x[r, k] * (1 / scale), rounded to the data's type
    ```

    `limit` is 448 for `f8E4M3FN`, 57344 for `f8E5M2` and 127 for `i8`. A scale
    that is not stored as `f32` is first rounded up to a power of two. If a block
    holds a NaN or an infinity, its scale and its data are NaN (0 for `i8`).

    | | Legal |
    |---|---|
    | Source | `bf16`, `f16` or `f32`; with a `scale`, any type of data |
    | Data | `f8E4M3FN`, `f8E5M2` or `i8` |
    | Scales | `f32` or `f8E8M0FNU`, and `bf16` for the source's; or see `fp8gemm.pack_scales` |
    | Block | As for `fp8gemm.matmul` |

    With `as f4E2M1FN` or `as i4`, the data is `i8` and has one of the 4-bit formats of
    `fp8gemm.matmul`. The limit is 6 or 7, and a scale of `bf16` or `f16` is rounded to
    nearest before it is used. NVFP4 needs a `global` scale, for each matrix or each row:

    ```text
    global     = max(the amax of all that it covers * (1 / 6) * (1 / 448), 2^-126)
    scale      = amax * (1 / 6) * (1 / global), rounded to f8E4M3FN
    data[r, k] = x[r, k] * (1 / global) * (1 / scale), rounded; 0 if that is NaN
    ```

    x is the source, times its scales if it has any, and transposed if
    `transpose` is given. `layout(columns)` says that the source's columns are
    expected to be contiguous; any strides are right.

    Tensors of rank 3 are stacks of matrices, each of which is quantized alone.
    In place of one source of rank 3 there may be a source for each of up to 64
    matrices, all of one type and without scales.

    `groups(counts %c)` or `groups(ends %e)`, of G `i32` or `i64`, divides the M
    rows of a source of rank 2 that is transposed. Each group's columns of x are
    followed by zeros up to a multiple of 128, and the last group by zeros up to
    K, which is a multiple of 128 and at least floor((M + 127 G) / 128) * 128. A
    third result gives the G padded counts as `i32`. The kernel traps on groups
    that `fp8gemm.matmul` would refuse.

    Two of these ops that share a source, and of which one transposes, become one kernel
    that reads it once. Both need plain scales in the same block of at most 128 x 128, and nothing
    between them may use the first one's results.

    ```mlir
    %q, %s = fp8gemm.quantize %x outs(%data scale(%scales, block = [1, 128]))
       : tensor<?x7168xbf16> -> tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>

    %q, %s = fp8gemm.quantize %w0, %w1 transpose outs(%data scale(%words, block = [128, 128], packed))
       : tensor<1024x256xbf16> -> tensor<2x256x1024xf8E4M3FN>, tensor<2x256x2xi32>

    %q, %s, %k = fp8gemm.quantize %x scale(%sx, block = [1, 128]) transpose groups(counts %c)
         outs(%data scale(%scales, block = [1, 128]), %padded)
       : tensor<?x512xf8E4M3FN>, tensor<?x4xf32>, tensor<8xi64>
         -> tensor<512x?xf8E4M3FN>, tensor<512x?xf32>, tensor<8xi32>
    ```
  }];

  let arguments = (ins
    Variadic<AnyRankedTensor>:$sources, Optional<AnyRankedTensor>:$source_scale,
    Optional<AnyRankedTensor>:$groups,
    AnyRankedTensor:$data, AnyRankedTensor:$scale, Optional<AnyRankedTensor>:$padded_counts,
    Optional<AnyRankedTensor>:$global_scale,
    OptionalAttr<Layout>:$source_layout,
    OptionalAttr<BlockAttr>:$source_block, OptionalAttr<ScaleLayout>:$source_scale_layout,
    UnitAttr:$transpose, OptionalAttr<Grouping>:$grouping,
    BlockAttr:$block, OptionalAttr<ScaleLayout>:$scale_layout, PackedElement:$element);
  let results = (outs Variadic<AnyRankedTensor>:$results);

  let assemblyFormat = [{
    $sources (`layout` `(` $source_layout^ `)`)?
    (`scale` `(` $source_scale^ `,` `block` `=` $source_block (`,` $source_scale_layout^)? `)`)?
    (`transpose` $transpose^)?
    (`groups` `(` $grouping $groups^ `)`)?
    `outs` `(` $data (`as` $element^)? `scale` `(` $scale `,` `block` `=` $block (`,` $scale_layout^)? `)`
    (`global` `(` $global_scale^ `)`)? (`,` $padded_counts^)? `)` attr-dict `:`
    custom<SharedType>(ref($sources), type($sources))
    `` custom<NextType>(ref($source_scale), type($source_scale))
    `` custom<NextType>(ref($groups), type($groups))
    `->` type($data) `,` type($scale)
    `` custom<NextType>(ref($global_scale), type($global_scale))
    `` custom<NextType>(ref($padded_counts), type($padded_counts))
    `` custom<QuantizedTypes>(ref(type($data)), ref(type($scale)), ref(type($padded_counts)),
                              ref(type($global_scale)),
                           type($results))
  }];

  let extraClassDeclaration = [{
    /// Whether each matrix of the data has a source of its own.
    bool stacksSources();
    /// The results, as a matmul would take them.
    MatmulOperand getResultOperand();
    std::optional<Scales> getSourceScales();
    Scales getResultScales();
    SmallVector<SizeRelation> getSizeRelations();

    MutableOperandRange getDpsInitsMutable();
  }];
  let hasVerifier = 1;
}

def PackScalesOp : FP8Gemm_Op<"pack_scales", [Pure, DestinationStyleOpInterface,
    AllTypesMatch<["init", "result"]>]> {
  let summary = "Store the scales of a matrix in another way";
  let description = [{
    The result gives each element of `data` the scale that `scale` gives it. Only
    the sizes of `data` are used. The result's block is the source's or divides it.

    For R rows and C = ceil(K / block K), the scale of row r and block c is:

    | Layout | Tensor | Entry |
    |---|---|---|
    | `plain`, the default | ceil(R / block rows) x C of `f32`, `f8E8M0FNU` or, in the source, `bf16` | `[r / block rows, c]` |
    | `packed` | R x ceil(C / 4) of `i32` | Byte c % 4, from the lowest, of `[r, c / 4]` |
    | `swizzled` | ceil(R / 128) x 512 ceil(C / 4) of `f8E8M0FNU` | `[r / 128, 512 (c / 4) + 16 (r % 32) + 4 (r % 128 / 32) + c % 4]` |

    The last two hold E8M0 and repeat a block's scale for each of its rows, of
    which the first is read. Their padding keeps what `init` holds. A scale that
    E8M0 cannot hold exactly becomes NaN: it is never rounded. Tensors of rank 3
    are stacks of matrices.

    ```mlir
    %p = fp8gemm.pack_scales %w scale(%s, block = [128, 128]) outs(%words, block = [128, 128], packed)
       : tensor<576x7168xf8E4M3FN>, tensor<5x56xf32> -> tensor<576x14xi32>
    ```
  }];

  let arguments = (ins AnyRankedTensor:$data, AnyRankedTensor:$scale, AnyRankedTensor:$init,
    BlockAttr:$source_block, OptionalAttr<ScaleLayout>:$source_scale_layout,
    BlockAttr:$block, OptionalAttr<ScaleLayout>:$scale_layout);
  let results = (outs AnyRankedTensor:$result);

  let assemblyFormat = [{
    $data `scale` `(` $scale `,` `block` `=` $source_block (`,` $source_scale_layout^)? `)`
    `outs` `(` $init `,` `block` `=` $block (`,` $scale_layout^)? `)` attr-dict
    `:` type($data) `,` type($scale) `->` type($result)
  }];

  let extraClassDeclaration = [{
    Scales getSourceScales();
    Scales getResultScales();
    SmallVector<SizeRelation> getSizeRelations();

    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_QUANTIZEOPS_TD
