//===- ProblemOps.td - What to compute ---------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_PROBLEMOPS_TD
#define FP8GEMM_IR_PROBLEMOPS_TD

include "fp8gemm/IR/Base.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def MatmulOp : FP8Gemm_Op<"matmul", [Pure, AttrSizedOperandSegments,
    DestinationStyleOpInterface, ResultIsLikeInit]> {
  let summary = "Scaled FP8 matrix product";
  let description = [{
    For A of M x K, B of N x K and a result of M x N:

    ```text
    result[m, n] = sum over k of a[m, k] * a_scale[m / rows_a, k / k_a]
                               * b[n, k] * b_scale[n / rows_b, k / k_b]
    ```

    `accumulate` adds `init[m, n]`. The sum is formed in f32 and rounded once.

    | | Legal |
    |---|---|
    | A and B | `f8E4M3FN` or `f8E5M2`, alike or not |
    | Result | `bf16`, `f16` or `f32` |
    | Scales | `f32`, `bf16` or `f8E8M0FNU`, of ceil(rows / block rows) x ceil(K / block K); an operand may have none |
    | Block rows | 1, 32, 64, 128, or `*` for all |
    | Block K | 32, 64, 128, or `*` for all |

    Any size may be dynamic, and none needs to be a multiple of anything. Every
    tensor may have any strides at run time. `layout(columns)` says that an
    operand is expected to be stored [K, rows], which costs a copy in each call.

    Hopper's tensor cores keep about 13 bits of a sum, so partial sums are added
    in f32 after each 128 of K at the latest. `fast_accumulation` allows leaving
    that out where no scale changes along K.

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

    Rows of no group keep the value of `init`. Values out of range are clamped.
    `expected_rows` tells the cost model the size of a typical group. `over
    columns` makes the groups divide N instead of M, with the roles of A and B
    exchanged.

    `schedule` overrides the cost model.

    ```mlir
    %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>, tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>
         -> tensor<?x576xbf16>

    %e = fp8gemm.matmul %a scale(%rows, block = [1, *]), %b outs(%sum) accumulate fast_accumulation
         schedule(#fp8gemm.schedule<tile = [128, 256]>)
       : tensor<?x7168xf8E4M3FN>, tensor<?x1xf32>, tensor<576x7168xf8E4M3FN> -> tensor<?x576xf32>

    %f = fp8gemm.matmul %a, %experts groups(counts %tokens) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<32x576x7168xf8E4M3FN>, tensor<32xi32> -> tensor<?x576xbf16>
    ```
  }];

  let arguments = (ins
    AnyRankedTensor:$a, Optional<AnyRankedTensor>:$a_scale,
    AnyRankedTensor:$b, Optional<AnyRankedTensor>:$b_scale,
    Optional<AnyRankedTensor>:$group_values,
    AnyRankedTensor:$init,
    OptionalAttr<BlockAttr>:$a_block, OptionalAttr<BlockAttr>:$b_block,
    OptionalAttr<Layout>:$a_layout, OptionalAttr<Layout>:$b_layout,
    OptionalAttr<Grouping>:$grouping,
    OptionalAttr<Axis>:$over,
    OptionalAttr<BoundedAttr<0, 0x40000000>>:$expected_rows,
    UnitAttr:$accumulate, UnitAttr:$fast_accumulation,
    OptionalAttr<ScheduleAttr>:$schedule);
  let results = (outs AnyRankedTensor:$result);

  let assemblyFormat = [{
    $a (`layout` `(` $a_layout^ `)`)? (`scale` `(` $a_scale^ `,` `block` `=` $a_block `)`)? `,`
    $b (`layout` `(` $b_layout^ `)`)? (`scale` `(` $b_scale^ `,` `block` `=` $b_block `)`)?
    (`groups` `(` $grouping $group_values^ (`over` $over^)?
     (`,` `expected_rows` `=` $expected_rows^)? `)`)?
    `outs` `(` $init `)`
    oilist(`accumulate` $accumulate | `fast_accumulation` $fast_accumulation
           | `schedule` `(` qualified($schedule) `)`)
    attr-dict `:` type($a) `` custom<NextType>(ref($a_scale), type($a_scale)) `,`
    type($b) `` custom<NextType>(ref($b_scale), type($b_scale))
    `` custom<NextType>(ref($group_values), type($group_values))
    `->` custom<ResultType>(type($result), type($init))
  }];

  let extraClassDeclaration = [{
    /// A, then B.
    std::array<Factor, 2> getFactors();
    /// `grouping`, where a plain batch counts as masked.
    std::optional<Grouping> getEffectiveGrouping();
    Axis getGroupAxis() { return getOver().value_or(Axis::Rows); }
    /// The tensor whose first dimension counts the groups; null without groups.
    TypedValue<RankedTensorType> getGroupedTensor();
    /// What must hold among the operands' sizes, given that their ranks are right.
    SmallVector<SizeRelation> getSizeRelations();

    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_PROBLEMOPS_TD
