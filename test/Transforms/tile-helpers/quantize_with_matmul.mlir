// RUN: fp8-opt %s --fp8gemm-lower-to-nvvm | FileCheck %s

// One function may quantize and then multiply.
// CHECK: symbol = "fp8_linear_quantize"{{.*}}symbol = "fp8gemm_linear_matmul"
func.func @linear(%x: tensor<8x256xbf16>, %w: tensor<64x256xf8E4M3FN>)
    -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<8x64xbf16>) {
  %data = tensor.empty() : tensor<8x256xf8E4M3FN>
  %scales = tensor.empty() : tensor<8x2xf32>
  %init = tensor.empty() : tensor<8x64xbf16>
  %q, %s = fp8gemm.quantize %x outs(%data scale(%scales, block = [1, 128]))
     : tensor<8x256xbf16> -> tensor<8x256xf8E4M3FN>, tensor<8x2xf32>
  %y = fp8gemm.matmul %q scale(%s, block = [1, 128]), %w outs(%init)
     : tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<64x256xf8E4M3FN> -> tensor<8x64xbf16>
  return %q, %s, %y : tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<8x64xbf16>
}
