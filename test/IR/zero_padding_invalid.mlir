// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @no_groups(%a: tensor<8x128xf8E4M3FN>, %init: tensor<8x8xf32>) {
  // expected-error @below {{has zero_padding, which needs groups of rows}}
  %d = fp8gemm.matmul %a, %a outs(%init) zero_padding
     : tensor<8x128xf8E4M3FN>, tensor<8x128xf8E4M3FN> -> tensor<8x8xf32>
  return
}

// -----

func.func @accumulates(%a: tensor<8x128xf8E4M3FN>, %b: tensor<2x8x128xf8E4M3FN>, %counts: tensor<2xi32>,
                       %init: tensor<8x8xf32>) {
  // expected-error @below {{neither a scatter nor accumulate}}
  %d = fp8gemm.matmul %a, %b groups(counts %counts) outs(%init) accumulate zero_padding
     : tensor<8x128xf8E4M3FN>, tensor<2x8x128xf8E4M3FN>, tensor<2xi32> -> tensor<8x8xf32>
  return
}
