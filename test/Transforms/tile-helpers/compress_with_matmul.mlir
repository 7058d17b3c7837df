// RUN: fp8-opt %s --fp8gemm-lower-to-nvvm | FileCheck %s

// One function may compress and then multiply.
// CHECK: symbol = "fp8_linear_compress"{{.*}}symbol = "fp8gemm_linear_matmul"
func.func @linear(%x: tensor<8x256xf8E4M3FN>, %w: tensor<64x256xf8E4M3FN>)
    -> (tensor<64x128xf8E4M3FN>, tensor<8x256xi8>, tensor<8x64xbf16>) {
  %data = tensor.empty() : tensor<64x128xf8E4M3FN>
  %metadata = tensor.empty() : tensor<8x256xi8>
  %init = tensor.empty() : tensor<8x64xbf16>
  %d, %m = fp8gemm.compress %w prune outs(%data, %metadata)
     : tensor<64x256xf8E4M3FN> -> tensor<64x128xf8E4M3FN>, tensor<8x256xi8>
  %y = fp8gemm.matmul %x, %d sparse(%m) outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<64x128xf8E4M3FN>, tensor<8x256xi8> -> tensor<8x64xbf16>
  return %d, %m, %y : tensor<64x128xf8E4M3FN>, tensor<8x256xi8>, tensor<8x64xbf16>
}
