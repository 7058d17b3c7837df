// RUN: fp8-run %s --device=sim | FileCheck %s
// RUN: fp8-run %s --device=sim --target=sm_100a | FileCheck %s

// Every clause, a static count of tokens, and sizes that only the launcher checks.
// CHECK: every_clause: T=70 E=3 H=160 I=96 k=2
// CHECK-NEXT: correct: relative error {{.*}} (bound 5.{{..}}e-02) over all rows
func.func @every_clause(%x: tensor<70x160xf8E4M3FN>, %sx: tensor<70x1xf32>,
                        %gate_up: tensor<3x192x160xf8E4M3FN>, %s1: tensor<?x?x?xi32>, %b1: tensor<?x?xbf16>,
                        %down: tensor<?x?x?xf16>, %b2: tensor<3x160xf32>,
                        %ids: tensor<70x2xi32>, %weights: tensor<?x?xf16>, %map: tensor<?xi64>, %shift: f32,
                        %init: tensor<70x160xf32>) -> tensor<70x160xf32> {
  %y = fp8gemm.moe %x scale(%sx, block = [1, *]), %gate_up scale(%s1, block = [1, 32], packed) bias(%b1), %down bias(%b2)
       route(%ids, %weights) map(%map) ins(%shift) outs(%init)
     : tensor<70x160xf8E4M3FN>, tensor<70x1xf32>, tensor<3x192x160xf8E4M3FN>, tensor<?x?x?xi32>, tensor<?x?xbf16>,
       tensor<?x?x?xf16>, tensor<3x160xf32>, tensor<70x2xi32>, tensor<?x?xf16>, tensor<?xi64> -> tensor<70x160xf32>
    activation {
    ^bb0(%gate: f32, %up: f32, %offset: f32):
      %bounded = math.tanh %gate : f32
      %result = math.fma %bounded, %up, %offset : f32
      fp8gemm.yield %result : f32
    }
  return %y : tensor<70x160xf32>
}
