// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-to-runtime --allow-unregistered-dialect

func.func @illegal(%a: tensor<16x128xi8>, %b: tensor<64x128xi8>, %init: tensor<16x64xi32>) {
  // expected-error @+1 {{illegal schedule}}
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [128, 256], stages = 16>)
     : tensor<16x128xi8>, tensor<64x128xi8> -> tensor<16x64xi32>
  return
}

// -----

// expected-error @+1 {{the name @fp8gemmRunEmbeddedV2 is the runtime's}}
func.func @fp8gemmRunEmbeddedV2(%a: tensor<16x128xi8>, %b: tensor<64x128xi8>, %init: tensor<16x64xi32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<16x128xi8>, tensor<64x128xi8> -> tensor<16x64xi32>
  return
}

// -----

"test.kernels"() ({
  func.func @in_a_kernel(%a: tensor<16x128xi8>, %b: tensor<64x128xi8>, %init: tensor<16x64xi32>) {
    // expected-error @+1 {{launches kernels, so it must be in host code}}
    %d = fp8gemm.matmul %a, %b outs(%init) : tensor<16x128xi8>, tensor<64x128xi8> -> tensor<16x64xi32>
    return
  }
}) : () -> ()
