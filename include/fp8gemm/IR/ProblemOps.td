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

    `schedule` overrides the cost model.

    ```mlir
    %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128]) outs(%init)
       : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>, tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>
         -> tensor<?x576xbf16>

    %e = fp8gemm.matmul %a scale(%rows, block = [1, *]), %b outs(%sum) accumulate fast_accumulation
         schedule(#fp8gemm.schedule<tile = [128, 256]>)
       : tensor<?x7168xf8E4M3FN>, tensor<?x1xf32>, tensor<576x7168xf8E4M3FN> -> tensor<?x576xf32>
    ```
  }];

  let arguments = (ins
    AnyRankedTensor:$a, Optional<AnyRankedTensor>:$a_scale,
    AnyRankedTensor:$b, Optional<AnyRankedTensor>:$b_scale,
    AnyRankedTensor:$init,
    OptionalAttr<BlockAttr>:$a_block, OptionalAttr<BlockAttr>:$b_block,
    OptionalAttr<Layout>:$a_layout, OptionalAttr<Layout>:$b_layout,
    UnitAttr:$accumulate, UnitAttr:$fast_accumulation,
    OptionalAttr<ScheduleAttr>:$schedule);
  let results = (outs AnyRankedTensor:$result);

  let assemblyFormat = [{
    $a (`layout` `(` $a_layout^ `)`)? (`scale` `(` $a_scale^ `,` `block` `=` $a_block `)`)? `,`
    $b (`layout` `(` $b_layout^ `)`)? (`scale` `(` $b_scale^ `,` `block` `=` $b_block `)`)?
    `outs` `(` $init `)`
    oilist(`accumulate` $accumulate | `fast_accumulation` $fast_accumulation
           | `schedule` `(` qualified($schedule) `)`)
    attr-dict `:` custom<FactorTypes>(type($a), ref($a_scale), type($a_scale)) `,`
    custom<FactorTypes>(type($b), ref($b_scale), type($b_scale)) `->`
    custom<ResultType>(type($result), type($init))
  }];

  let extraClassDeclaration = [{
    /// A, then B.
    std::array<Factor, 2> getFactors();

    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_PROBLEMOPS_TD
