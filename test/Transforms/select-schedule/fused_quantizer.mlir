// RUN: fp8-opt %s --fp8gemm-select-schedule=only-m=16 | FileCheck %s --check-prefixes=CHECK,FEW
// RUN: fp8-opt %s --fp8gemm-select-schedule=only-m=16384 | FileCheck %s --implicit-check-not=fuse_quantizer
// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s --check-prefix=ALL

!source = tensor<4096x4096xbf16>
!data = tensor<4096x4096xf8E4M3FN>
!scales = tensor<32x32xf32>
!a = tensor<?x4096xf8E4M3FN>
!result = tensor<?x4096xbf16>

// Fusing pays with few rows. Each variant has a quantizer of its own, which it may absorb.
// CHECK-LABEL: @alone
// FEW: fuse_quantizer = true
// ALL-LABEL: @alone
// ALL-NOT: fp8gemm.quantize
// ALL: fp8gemm.dispatch
// ALL: fp8gemm.quantize
// ALL-NEXT: fp8gemm.matmul
// ALL: fp8gemm.quantize
// ALL-NEXT: fp8gemm.matmul
func.func @alone(%a: !a, %w: !source, %init: !result) -> (!result) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128])) : !source -> !data, !scales
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : !a, !data, !scales -> !result
  return %d : !result
}

// CHECK-LABEL: @scales_are_returned
// CHECK-NOT: fuse_quantizer
func.func @scales_are_returned(%a: !a, %w: !source, %init: !result) -> (!result, !scales) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128])) : !source -> !data, !scales
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : !a, !data, !scales -> !result
  return %d, %sb : !result, !scales
}

// The matmul would read the new values.
// CHECK-LABEL: @source_is_overwritten
// CHECK-NOT: fuse_quantizer
func.func @source_is_overwritten(%a: !a, %w: !source, %init: !result, %x: !data) -> (!result, !source) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128])) : !source -> !data, !scales
  %new = fp8gemm.matmul %x, %x outs(%w) : !data, !data -> !source
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
     : !a, !data, !scales -> !result
  return %d, %new : !result, !source
}
