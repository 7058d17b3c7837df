// RUN: fp8-run %s --device=sim --sm-count=2 | FileCheck %s

// The gate and the up halves share B's dynamic size, and each group has its own bias.
// CHECK: gated: M=83 N=200 K=400 G=4
// CHECK: correct: relative error
func.func @gated(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E5M2>, %ends: tensor<?xi64>,
                 %bias: tensor<?x1x?xf16>, %init: tensor<?x?xi8>, %scale: tensor<?x?xf8E8M0FNU>)
    -> (tensor<?x?xi8>, tensor<?x?xf8E8M0FNU>) {
  %d, %ds = fp8gemm.matmul %a, %b groups(ends %ends) ins(%bias)
       outs(%init scale(%scale, block = [1, 32])) gated
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E5M2>, tensor<?xi64>, tensor<?x1x?xf16>
       -> tensor<?x?xi8>, tensor<?x?xf8E8M0FNU>
     epilogue {
     ^bb0(%gate: f32, %up: f32, %offset: f32):
       %t = math.tanh %gate : f32
       %y = math.fma %t, %up, %offset : f32
       fp8gemm.yield %y : f32
     }
  return %d, %ds : tensor<?x?xi8>, tensor<?x?xf8E8M0FNU>
}

// Integers, a step, a narrow type, and NaN wherever the product is negative.
// CHECK: mixed: M=83 N=72 K=400
// CHECK-NEXT: correct: relative error
func.func @mixed(%a: tensor<?x?xf8E4M3FN>, %b: tensor<72x?xf8E4M3FN>, %factor: tensor<1x1xf32>,
                 %init: tensor<?x72xf32>) -> tensor<?x72xf32> {
  %d = fp8gemm.matmul %a, %b ins(%factor) outs(%init) accumulate
     : tensor<?x?xf8E4M3FN>, tensor<72x?xf8E4M3FN>, tensor<1x1xf32> -> tensor<?x72xf32>
     epilogue {
     ^bb0(%x: f32, %f: f32):
       %one = arith.constant 1 : i32
       %whole = arith.fptosi %x : f32 to i32
       %bit = arith.andi %whole, %one : i32
       %odd = arith.cmpi eq, %bit, %one : i32
       %narrow = arith.truncf %x : f32 to bf16
       %wide = arith.extf %narrow : bf16 to f32
       %chosen = arith.select %odd, %wide, %f : f32
       %root = math.sqrt %x : f32
       %y = arith.addf %chosen, %root : f32
       fp8gemm.yield %y : f32
     }
  return %d : tensor<?x72xf32>
}

// CHECK: quantized_softmax: M=83 N=300 K=400
// CHECK-NEXT: correct: relative error
func.func @quantized_softmax(%a: tensor<?x?xi8>, %sa: tensor<?x?xf32>, %b: tensor<300x?xi8>,
                             %init: tensor<?x300xf8E4M3FN>, %scale: tensor<?x3xf32>)
    -> (tensor<?x300xf8E4M3FN>, tensor<?x3xf32>) {
  %d, %ds = fp8gemm.matmul %a scale(%sa, block = [1, 64]), %b
       outs(%init scale(%scale, block = [1, 128])) softmax
     : tensor<?x?xi8>, tensor<?x?xf32>, tensor<300x?xi8> -> tensor<?x300xf8E4M3FN>, tensor<?x3xf32>
  return %d, %ds : tensor<?x300xf8E4M3FN>, tensor<?x3xf32>
}
