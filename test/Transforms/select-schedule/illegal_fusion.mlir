// RUN: fp8-opt %s --fp8gemm-select-schedule --verify-diagnostics --split-input-file

!source = tensor<4096x4096xbf16>
!data = tensor<4096x4096xf8E4M3FN>
!scales = tensor<32x32xf32>
!a = tensor<8x4096xf8E4M3FN>
!result = tensor<8x4096xbf16>
func.func @f(%a: !a, %w: !source, %init: !result) -> (!result) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128])) : !source -> !data, !scales
  // expected-error @below {{a fused quantizer takes one block in each step: use a tile that spans 128 of N}}
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], fuse_quantizer = true>)
     : !a, !data, !scales -> !result
  return %d : !result
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{`fuse_quantizer` is for wgmma, dense FP8 activations, and 16-bit weights}}
  %d = fp8gemm.matmul %a, %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 128], fuse_quantizer = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}
