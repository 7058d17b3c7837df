// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s

#tile = #fp8gemm.schedule<tile = [128, 256]>
!weights = tensor<32768x512xf8E4M3FN>

// A CTA with a single tile has nothing to hide its stores behind.
// CHECK-LABEL: @one_wave
// CHECK: stages = 4, {{.*}}store_buffers = 2, hold_stores = false, {{.*}}evict_result = false
func.func @one_wave(%a: tensor<128x512xf8E4M3FN>, %b: !weights, %init: tensor<128x32768xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#tile)
     : tensor<128x512xf8E4M3FN>, !weights -> tensor<128x32768xbf16>
  return
}

// Weights that come from memory need the fourth stage.
// CHECK-LABEL: @few_rows
// CHECK: stages = 4, {{.*}}store_buffers = 2, hold_stores = true, {{.*}}evict_result = false
func.func @few_rows(%a: tensor<512x512xf8E4M3FN>, %b: !weights, %init: tensor<512x32768xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#tile)
     : tensor<512x512xf8E4M3FN>, !weights -> tensor<512x32768xbf16>
  return
}

// CHECK-LABEL: @many_rows
// CHECK: stages = 3, {{.*}}store_buffers = 4, hold_stores = true, {{.*}}evict_result = true
func.func @many_rows(%a: tensor<4096x512xf8E4M3FN>, %b: !weights, %init: tensor<4096x32768xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#tile)
     : tensor<4096x512xf8E4M3FN>, !weights -> tensor<4096x32768xbf16>
  return
}

// What is added to needs all buffers too, to be read ahead.
// CHECK-LABEL: @read_ahead
// CHECK: stages = 3, {{.*}}store_buffers = 4, hold_stores = false
func.func @read_ahead(%a: tensor<4096x512xf8E4M3FN>, %b: !weights, %init: tensor<4096x32768xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate schedule(#tile)
     : tensor<4096x512xf8E4M3FN>, !weights -> tensor<4096x32768xbf16>
  return
}
