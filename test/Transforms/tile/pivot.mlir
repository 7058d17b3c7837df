// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile | FileCheck %s

// An upright cluster shares the weights, and one that lies across shares the tokens.
//      CHECK: pivot = true
//      CHECK: fp8gemm.for_each_tile
// CHECK-NEXT: ^bb0({{.*}}, %[[IS_UPRIGHT:[a-z0-9]+]]: i1):
//      CHECK: %[[IS_ACROSS:.*]] = arith.xori %[[IS_UPRIGHT]], %true
//      CHECK: fp8gemm.tile.load {{.*}} shared(%[[IS_ACROSS]]) {multicast = 2 {{.*}} -> <64x128xf8E4M3FN, shared<swizzle = 128>>
//      CHECK: fp8gemm.tile.load {{.*}} shared(%[[IS_UPRIGHT]]) {multicast = 2 {{.*}} -> <128x128xf8E4M3FN, shared<swizzle = 128>>
func.func @experts(%a: tensor<?x256xf8E4M3FN>, %b: tensor<4x512x256xf8E4M3FN>, %g: tensor<4xi32>,
                   %init: tensor<?x512xf32>) -> tensor<?x512xf32> {
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 128], cluster = [1, 2]>)
     : tensor<?x256xf8E4M3FN>, tensor<4x512x256xf8E4M3FN>, tensor<4xi32> -> tensor<?x512xf32>
  return %d : tensor<?x512xf32>
}
