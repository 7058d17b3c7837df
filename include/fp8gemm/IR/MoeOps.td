//===- MoeOps.td - A whole layer of experts ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_MOEOPS_TD
#define FP8GEMM_IR_MOEOPS_TD

include "fp8gemm/IR/Types.td"
include "mlir/Interfaces/DestinationStyleOpInterface.td"

def MoeOp : FP8Gemm_Op<"moe", [Pure, AttrSizedOperandSegments,
    DestinationStyleOpInterface, IsolatedFromAbove, ResultIsLikeInit]> {
  let summary = "Mixture-of-experts layer";
  let description = [{
    Each of T tokens has k slots, and each slot names an expert and a weight:

    ```text
    e         = ids[t, s], or map[ids[t, s]] if there is a map
    gate, up  = the two halves of gate_up[e] * x[t] + gate_up_bias[e]
    result[t] = sum over s of weights[t, s] * (down[e] * activation(gate, up) + down_bias[e])
    ```

    A slot adds nothing if its id lies outside the map, or if e is no expert.
    The slots of a token are summed in order, in f32.

    | | Shape | Elements |
    |---|---|---|
    | `x` | T x H | `bf16` or `f16`; or 8 bits, with scales for each row or for all |
    | `gate_up` | E x 2I x H | 4 or 8 bits, or the 16-bit type of `x` |
    | `down` | E x H x I | The same |
    | Their biases | E x 2I and E x H | `f32`, `bf16` or `f16` |
    | `ids`, `weights` | T x k | `i32` or `i64`; `f32`, `bf16` or `f16` |
    | `map` | Any length but 0 | `i32` or `i64` |
    | Result | T x H | `f32`, `bf16` or `f16` |

    Scales and weights of 4 bits are as for `fp8gemm.matmul`.
    The sizes of `gate_up` and k are static.
    E is at most 1024, and k at most 32.

    The `activation` is like a gated epilogue, and gets each of the f32 `ins` after
    the gate and the up product.

    For few tokens the compiler keeps activations in 16 bits, and for many it
    quantizes them in blocks of 1 x 128. `activation_bits` fixes that choice at 16 or
    8. Tokens that it quantizes are either gathered by the first matmul, or copied for each
    slot beforehand, and `permute` fixes that choice. `gate_up_schedule` and `down_schedule`
    override the cost model.

    ```mlir
    %y = fp8gemm.moe %x, %gate_up scale(%s1, block = [128, 128]), %down scale(%s2, block = [128, 128])
         route(%ids, %weights) outs(%init)
       : tensor<?x2048xbf16>, tensor<128x1536x2048xf8E4M3FN>, tensor<128x12x16xf32>,
         tensor<128x2048x768xf8E4M3FN>, tensor<128x16x6xf32>, tensor<?x8xi64>, tensor<?x8xf32>
         -> tensor<?x2048xbf16>
      activation {
      ^bb0(%gate: f32, %up: f32):
        %product = arith.mulf %gate, %up : f32
        fp8gemm.yield %product : f32
      }
    ```
  }];

  let arguments = (ins
    AnyRankedTensor:$x, Optional<AnyRankedTensor>:$x_scale,
    AnyRankedTensor:$gate_up, Optional<AnyRankedTensor>:$gate_up_scale,
    Optional<AnyRankedTensor>:$gate_up_global_scale,
    Optional<AnyRankedTensor>:$gate_up_bias,
    AnyRankedTensor:$down, Optional<AnyRankedTensor>:$down_scale, Optional<AnyRankedTensor>:$down_global_scale,
    Optional<AnyRankedTensor>:$down_bias,
    AnyRankedTensor:$ids, AnyRankedTensor:$weights, Optional<AnyRankedTensor>:$map,
    Variadic<F32>:$numbers, AnyRankedTensor:$init,
    OptionalAttr<BlockAttr>:$x_block, OptionalAttr<ScaleLayout>:$x_scale_layout,
    OptionalAttr<BlockAttr>:$gate_up_block, OptionalAttr<ScaleLayout>:$gate_up_scale_layout,
    OptionalAttr<BlockAttr>:$down_block, OptionalAttr<ScaleLayout>:$down_scale_layout,
    OptionalAttr<BoundedAttr<8, 16>>:$activation_bits, OptionalAttr<BoolAttr>:$permute,
    OptionalAttr<ScheduleAttr>:$gate_up_schedule, OptionalAttr<ScheduleAttr>:$down_schedule,
    PackedElement:$gate_up_element, PackedElement:$down_element);
  let results = (outs AnyRankedTensor:$result);
  let regions = (region SizedRegion<1>:$activation);

  let assemblyFormat = [{
    $x (`scale` `(` $x_scale^ `,` `block` `=` $x_block (`,` $x_scale_layout^)? `)`)? `,`
    $gate_up (`as` $gate_up_element^)?
    (`scale` `(` $gate_up_scale^ `,` `block` `=` $gate_up_block (`,` $gate_up_scale_layout^)? `)`)?
    (`global` `(` $gate_up_global_scale^ `)`)? (`bias` `(` $gate_up_bias^ `)`)? `,`
    $down (`as` $down_element^)?
    (`scale` `(` $down_scale^ `,` `block` `=` $down_block (`,` $down_scale_layout^)? `)`)?
    (`global` `(` $down_global_scale^ `)`)? (`bias` `(` $down_bias^ `)`)?
    `route` `(` $ids `,` $weights `)` (`map` `(` $map^ `)`)? (`ins` `(` $numbers^ `)`)?
    `outs` `(` $init `)` attr-dict `:`
    type($x) `` custom<NextType>(ref($x_scale), type($x_scale)) `,`
    type($gate_up) `` custom<NextType>(ref($gate_up_scale), type($gate_up_scale))
    `` custom<NextType>(ref($gate_up_global_scale), type($gate_up_global_scale))
    `` custom<NextType>(ref($gate_up_bias), type($gate_up_bias)) `,`
    type($down) `` custom<NextType>(ref($down_scale), type($down_scale))
    `` custom<NextType>(ref($down_global_scale), type($down_global_scale))
    `` custom<NextType>(ref($down_bias), type($down_bias)) `,`
    type($ids) `,` type($weights) `` custom<NextType>(ref($map), type($map))
    `->` custom<ResultType>(type($result), type($init))
    `activation` $activation
  }];

  let extraClassDeclaration = [{
    MatmulOperand getTokensOperand();
    MatmulOperand getGateUpOperand();
    MatmulOperand getDownOperand();
    /// E, H, I and k.
    int64_t countExperts() { return getGateUp().getType().getDimSize(0); }
    int64_t getHiddenSize() { return getGateUpOperand().getK(); }
    int64_t getWidth() { return getGateUp().getType().getDimSize(1) / 2; }
    int64_t getTopK() { return getIds().getType().getDimSize(1); }
    /// The type of activations that are not quantized.
    Type getWideElement();
    SmallVector<SizeRelation> getSizeRelations();
    MutableOperandRange getDpsInitsMutable() { return getInitMutable(); }
  }];
  let hasRegionVerifier = 1;
  let hasVerifier = 1;
}

#endif // FP8GEMM_IR_MOEOPS_TD
