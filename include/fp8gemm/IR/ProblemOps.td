//===- ProblemOps.td - What to compute ---------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_PROBLEMOPS_TD
#define FP8GEMM_IR_PROBLEMOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def MatmulOp : FP8Gemm_Op<"matmul", [Pure, AttrSizedOperandSegments,
    DestinationStyleOpInterface, IsolatedFromAbove, ResultIsLikeInit]> {
  let summary = "Scaled low-precision matrix product";
  let description = [{
    For A of M x K, B of N x K and a result of M x N:

    ```text
    product[m, n] = sum over k of a[m, k] * a_scale[m / rows_a, k / k_a]
                                * b[n, k] * b_scale[n / rows_b, k / k_b]
    ```

    The product goes through the `epilogue`, then through a `softmax` of each
    row, and then `accumulate` adds `init[m, n]`; each of these is optional. All
    of it is done in f32 and rounded once.

    | | Legal |
    |---|---|
    | A and B | `f8E4M3FN` or `f8E5M2`, alike or not; or both `i8`; or A of `bf16` or `f16`, with B of that type or of 8 bits |
    | Result | `bf16`, `f16` or `f32`; `i32` for two `i8` operands with no scales, epilogue or softmax; `f8E4M3FN`, `f8E5M2` or `i8`, with a scale or without |
    | Scales | `f32`, `bf16` or `f8E8M0FNU`, of ceil(rows / block rows) x ceil(K / block K); an operand may have none |
    | Block rows | 1, 32, 64, 128, or `*` for all |
    | Block K | 32, 64, 128, or `*` for all |

    An operand of `i8` with `as f4E2M1FN` or `as i4` has two elements of that type
    in each byte, the one of even k in the low bits. It has K / 2 columns, and K is a
    multiple of its block. Its scales are plain, and have one of these forms:

    | Format | Elements | Scales | Block | As B, it takes an A of |
    |---|---|---|---|---|
    | MXFP4 | `f4E2M1FN` | `f8E8M0FNU` | [1, 32] | 16 bits or FP8; on Blackwell also MXFP4 |
    | NVFP4 | `f4E2M1FN` | `f8E4M3FN` | [1, 16] | 16 bits; on Blackwell also NVFP4 |
    | INT4 | `i4` | `bf16`, `f16` or `f32` | [1, 32], [1, 64] or [1, 128] | 16 bits; with [1, 128] also FP8 |

    Such an operand may also have a `global` scale of `f32`, with one column and
    either its rows or a static size of one row. MXFP4 scales that are `bounded`
    promise to lie from 2^-13 to 2^13, so that FP8 holds each element times its scale.

    NVFP4 weights may be `repacked`, which halves the work of decoding them to 16 bits.
    K is then a multiple of 64, and each `i32` of the scale holds four scales, with the first in
    its low byte. Each 16 bytes of a row are four little-endian words. Word q holds the elements
    8i + 2q + h of those 32, for i from 0 to 3 and h of 0 or 1. From the lowest bit of such an
    element to its sign, the bits lie at these places plus 16h, modulo 32:

    | i | 0 | 1 | 2 | 3 |
    |---|---|---|---|---|
    | Places | 6, 7, 8, 15 | 9, 10, 11, 18 | 12, 13, 14, 21 | 3, 4, 0, 1 |

    Any size may be dynamic, and none needs to be a multiple of anything. Every
    tensor may have any strides at run time. `layout(columns)` says that an
    operand is expected to be stored [K, rows], which costs a copy in each call.

    E8M0 scales may also be `packed` or `swizzled`, as `fp8gemm.pack_scales`
    writes them: `scale(%words, block = [1, 32], packed)`. Where both operands
    have E8M0 scales that change along K, Blackwell applies them in the MMA.

    The tensor cores of Ada and Hopper keep about 13 bits of a sum, so there
    partial sums are added in f32 after each 128 of K at the latest.
    `fast_accumulation` allows leaving
    that out where no scale changes along K. Where none does, `i8` is summed
    exactly in i32, and K must be below 131072.

    A 16-bit A is multiplied as it is. An 8-bit B is then converted to A's type
    in the kernel, which is exact, and the products are summed in f32.

    `groups` computes G products, at most 4096, in one launch. Its values are a
    vector of `i32` or `i64` that only the kernel reads. An operand with a
    leading G has scales with one too.

    | Groups | A | B | Result | Values |
    |---|---|---|---|---|
    | `counts` | M x K | G x N x K | M x N | The rows of each group |
    | `ends` | M x K | G x N x K | M x N | The row after each group's last |
    | `row_ids` | M x K | G x N x K | M x N | Each row's group, or -1 for padding. Each aligned run of 128 rows is one group and then padding. |
    | `masked` | G x M x K | G x N x K | G x M x N | The valid rows of each group |
    | none | G x M x K | G x N x K | G x M x N | A plain batch |
    | `along_k` | M x K | N x K | G x M x N | The K of each group, a multiple of 128 |

    Rows of no group keep the value of `init`. With `zero_padding` the kernel sets
    all their bits to zero instead, which needs a result that is neither scattered nor
    accumulated into. The kernel traps on values that
    break these rules, or that reach past M or K.
    `expected_m` tells the cost model the size of a typical group.

    With `gather`, row m of the product takes row `ids[m]` of A, or zeros if
    there is no such row. M is then the length of the ids. A must be a dense
    matrix with a scale for each row, or one for all. With `scatter`, row m goes to
    row `ids[m]` of the result, or nowhere if there is no such row. These ids
    must differ, and the result must be a matrix that is not accumulated into.
    Both take `i32` or `i64`. Groups and the epilogue's inputs count the M rows.

    The `epilogue` computes one f32 from the product and an element of each of
    its `ins`, which it gets as f32. It holds scalar `arith` and `math` ops.
    Up to 8 inputs are tensors of `f32`, `bf16` or `f16`. Each has the result's
    rows or one row, and the result's columns or one column; a leading G gives
    each group its own. Up to 64 more are numbers of type `f32`, which the kernel
    takes by value. With `gated`, B is 2N rows of gate and then up weights, and
    the epilogue starts with both products.

    A result with a `scale` is quantized as by `fp8gemm.quantize`, in blocks of
    one row and 32, 64 or 128 columns, with `f32` or `f8E8M0FNU` scales. An 8-bit result
    without a scale is rounded to the nearest finite value of its type, so the epilogue can
    apply a scale that is known beforehand. NaN stays NaN, or becomes 0 in `i8`.

    Of two 8-bit operands, one may be 2:4 `sparse`, in the form that `fp8gemm.compress` gives:
    2 values for each 4 of K, and their positions. Then no scale block may span
    less than 64 of K, groups may not lie along K or start at any row of that
    operand, and gated weights need an N that is a multiple of 8.

    With `batch_invariant`, the bits of a row do not depend on M, on the other
    rows or on the number of SMs.

    `constant_weights` promises that the kernels just before this one do not write B, its
    metadata or the scales of its 4-bit blocks, which may then be read before they have ended. It
    has no effect on a B that the function itself writes or copies.

    `schedule` overrides the cost model. `swapped` is internal: it marks the
    transpose of a problem, in which all that is said here of rows holds for
    columns. So are the groups `per_row`, which are row ids in any order. Each row then
    gets its own tiles, and an A with a static size of one row serves them all.

    ```mlir
    %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>, tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>
         -> tensor<?x576xbf16>

    %e = fp8gemm.matmul %a scale(%rows, block = [1, *]), %b outs(%sum) accumulate fast_accumulation
         schedule(#fp8gemm.schedule<tile = [128, 256]>)
       : tensor<?x7168xf8E4M3FN>, tensor<?x1xf32>, tensor<576x7168xf8E4M3FN> -> tensor<?x576xf32>

    %f = fp8gemm.matmul %a, %experts groups(counts %tokens) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<32x576x7168xf8E4M3FN>, tensor<32xi32> -> tensor<?x576xbf16>

    %h = fp8gemm.matmul %a, %b gather(%from) scatter(%to) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<576x7168xf8E4M3FN>, tensor<?xi32>, tensor<?xi64> -> tensor<?x576xbf16>
    %i = fp8gemm.matmul %x, %codes as f4E2M1FN scale(%sw, block = [1, 16]) global(%unit)
                        outs(%init)
       : tensor<?x7168xbf16>, tensor<576x3584xi8>, tensor<576x448xf8E4M3FN>,
         tensor<1x1xf32> -> tensor<?x576xbf16>

    %g = fp8gemm.matmul %a, %b ins(%bias) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<576x7168xf8E4M3FN>, tensor<1x576xbf16> -> tensor<?x576xbf16>
      epilogue {
      ^bb0(%product: f32, %offset: f32):
        %sum = arith.addf %product, %offset : f32
        fp8gemm.yield %sum : f32
      }
    ```
  }];

  let arguments = (ins
    AnyRankedTensor:$a, Optional<AnyRankedTensor>:$a_metadata, Optional<AnyRankedTensor>:$a_scale,
    AnyRankedTensor:$b, Optional<AnyRankedTensor>:$b_metadata, Optional<AnyRankedTensor>:$b_scale,
    Optional<AnyRankedTensor>:$group_values, Variadic<AnyTypeOf<[AnyRankedTensor, F32]>>:$inputs,
    AnyRankedTensor:$init, Optional<AnyRankedTensor>:$init_scale,
    // Stored files count the operands of each kind, so new kinds come last.
    Optional<AnyRankedTensor>:$gather, Optional<AnyRankedTensor>:$scatter,
    Optional<AnyRankedTensor>:$a_global_scale, Optional<AnyRankedTensor>:$b_global_scale,
    OptionalAttr<BlockAttr>:$a_block, OptionalAttr<BlockAttr>:$b_block,
    OptionalAttr<BlockAttr>:$result_block,
    OptionalAttr<Layout>:$a_layout, OptionalAttr<Layout>:$b_layout,
    OptionalAttr<ScaleLayout>:$a_scale_layout, OptionalAttr<ScaleLayout>:$b_scale_layout,
    OptionalAttr<Grouping>:$grouping, OptionalAttr<BoundedAttr<0, 0x40000000>>:$expected_m,
    UnitAttr:$accumulate, UnitAttr:$fast_accumulation, UnitAttr:$gated, UnitAttr:$softmax,
    UnitAttr:$batch_invariant, UnitAttr:$constant_weights, UnitAttr:$swapped,
    OptionalAttr<ScheduleAttr>:$schedule, NewerKeyword:$zero_padding,
    PackedElement:$a_element, PackedElement:$b_element);
  let results = (outs AnyRankedTensor:$result, Optional<AnyRankedTensor>:$result_scale);
  let regions = (region MaxSizedRegion<1>:$epilogue);

  let assemblyFormat = [{
    $a (`as` $a_element^)? (`layout` `(` $a_layout^ `)`)? (`sparse` `(` $a_metadata^ `)`)?
    (`scale` `(` $a_scale^ `,` `block` `=` $a_block (`,` $a_scale_layout^)? `)`)?
    (`global` `(` $a_global_scale^ `)`)? `,`
    $b (`as` $b_element^)? (`layout` `(` $b_layout^ `)`)? (`sparse` `(` $b_metadata^ `)`)?
    (`scale` `(` $b_scale^ `,` `block` `=` $b_block (`,` $b_scale_layout^)? `)`)?
    (`global` `(` $b_global_scale^ `)`)?
    (`groups` `(` $grouping $group_values^ (`,` `expected_m` `=` $expected_m^)? `)`)?
    (`gather` `(` $gather^ `)`)? (`scatter` `(` $scatter^ `)`)?
    (`ins` `(` $inputs^ `)`)?
    `outs` `(` $init (`scale` `(` $init_scale^ `,` `block` `=` $result_block `)`)? `)`
    oilist(`accumulate` $accumulate | `fast_accumulation` $fast_accumulation | `gated` $gated
           | `softmax` $softmax | `batch_invariant` $batch_invariant
           | `constant_weights` $constant_weights | `zero_padding` $zero_padding
           | `swapped` $swapped | `schedule` `(` qualified($schedule) `)`)
    attr-dict `:`
    type($a) `` custom<NextType>(ref($a_metadata), type($a_metadata))
    `` custom<NextType>(ref($a_scale), type($a_scale))
    `` custom<NextType>(ref($a_global_scale), type($a_global_scale)) `,`
    type($b) `` custom<NextType>(ref($b_metadata), type($b_metadata))
    `` custom<NextType>(ref($b_scale), type($b_scale))
    `` custom<NextType>(ref($b_global_scale), type($b_global_scale))
    `` custom<NextType>(ref($group_values), type($group_values))
    `` custom<NextType>(ref($gather), type($gather))
    `` custom<NextType>(ref($scatter), type($scatter))
    `` custom<NextTypes>(ref($inputs), type($inputs))
    `->` custom<ResultType>(type($result), type($init))
    `` custom<ScaleType>(ref($init_scale), type($result_scale), type($init_scale))
    (`epilogue` $epilogue^)?
  }];

  let extraClassDeclaration = [{
    /// A, then B.
    std::array<MatmulOperand, 2> getMatmulOperands();
    /// An operand whose columns count K, or K / 2 if both have 4 bits.
    MatmulOperand getDenseOperand();
    /// The type in which the tensor cores take `operand`, which is the wider one.
    Type getMmaElement(const MatmulOperand &operand);
    bool isInteger() { return getMmaElement(getMatmulOperands()[0]).isInteger(); }
    /// Whether all of K is summed in i32.
    bool sumsIntegers();
    /// The axes of the result that hold the problem's M and its N.
    Axis getTokenAxis() { return getSwapped() ? Axis::Columns : Axis::Rows; }
    Axis getFeatureAxis() { return getSwapped() ? Axis::Rows : Axis::Columns; }
    /// `grouping`, where a plain batch counts as masked.
    std::optional<Grouping> getEffectiveGrouping();
    /// The tensor whose first dimension counts the groups; null without groups.
    TypedValue<RankedTensorType> getGroupedTensor();
    /// What must hold among the operands' sizes, given that their ranks are right.
    SmallVector<SizeRelation> getSizeRelations();

    /// Whether one row of activations serves all rows of the product.
    bool sharesOneRow();
    /// The dimension that counts the rows of the product.
    Extent getExtentOfM();
    MutableOperandRange getDpsInitsMutable() {
      return {*this, getInitMutable().getOperandNumber(), getInitScale() ? 2u : 1u};
    }
  }];
  let hasRegionVerifier = 1;
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_PROBLEMOPS_TD
