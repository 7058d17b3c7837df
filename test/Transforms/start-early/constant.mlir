// RUN: fp8-opt %s %{to-async} | FileCheck %s

// The weights, and nothing else, are loaded for at most one phase of the channel.
// CHECK-LABEL: @swapped
//       CHECK: ^bb0(%[[B:[^:]*]]: !fp8gemm.matrix<256x1024xf8E4M3FN>,
//       CHECK: fp8gemm.role <"operands"
//       CHECK: fp8gemm.for_each_tile first
//       CHECK:   arith.constant 640
//       CHECK:   scf.for
//  CHECK-NEXT:     fp8gemm.channel.acquire early
//  CHECK-NEXT:     fp8gemm.async.load %[[B]][{{.*}} {constant, evict_first}
//  CHECK-NEXT:   }
//  CHECK-NEXT: }
//  CHECK-NEXT: fp8gemm.await_previous_kernel
func.func @swapped(%a: tensor<16x1024xf8E4M3FN>, %b: tensor<256x1024xf8E4M3FN>,
                   %init: tensor<16x256xbf16>) -> tensor<16x256xbf16> {
  %d = fp8gemm.matmul %a, %b outs(%init) constant_weights
       schedule(#fp8gemm.schedule<tile = [64, 16], swap = true, stages = 5>)
     : tensor<16x1024xf8E4M3FN>, tensor<256x1024xf8E4M3FN> -> tensor<16x256xbf16>
  return %d : tensor<16x256xbf16>
}

// Which weights a tile needs depends on ids that the previous kernel may write.
// CHECK-LABEL: @row_ids
//   CHECK-NOT: {{for_each_tile first|acquire early}}
func.func @row_ids(%a: tensor<16x1024xf8E4M3FN>, %b: tensor<4x256x1024xf8E4M3FN>, %ids: tensor<16xi32>,
                   %init: tensor<16x256xbf16>) -> tensor<16x256xbf16> {
  %d = fp8gemm.matmul %a, %b groups(row_ids %ids) outs(%init) constant_weights
     : tensor<16x1024xf8E4M3FN>, tensor<4x256x1024xf8E4M3FN>, tensor<16xi32> -> tensor<16x256xbf16>
  return %d : tensor<16x256xbf16>
}

// Counts are in a table by then.
// CHECK-LABEL: @groups
//       CHECK: for_each_tile first {{.*}} counts
//       CHECK: acquire early
func.func @groups(%a: tensor<16x1024xf8E4M3FN>, %b: tensor<4x256x1024xf8E4M3FN>, %counts: tensor<4xi32>,
                  %init: tensor<16x256xbf16>) -> tensor<16x256xbf16> {
  %d = fp8gemm.matmul %a, %b groups(counts %counts) outs(%init) constant_weights
     : tensor<16x1024xf8E4M3FN>, tensor<4x256x1024xf8E4M3FN>, tensor<4xi32> -> tensor<16x256xbf16>
  return %d : tensor<16x256xbf16>
}
