// RUN: fp8-opt %s %{to-roles} --fp8gemm-start-early | FileCheck %s
// RUN: fp8-opt %s --emit=ptx -o - | FileCheck %s --check-prefix=PTX

// Only the operand that is read once is prefetched, and for no more than the tile's K.
// CHECK-LABEL: @weights
//       CHECK: ^bb0(%{{.*}}: !fp8gemm.matrix<16x1024xf8E4M3FN>, %[[B:.*]]: !fp8gemm.matrix<256x1024xf8E4M3FN>,
//       CHECK: fp8gemm.role <"operands"
//       CHECK: fp8gemm.for_each_tile first
//  CHECK-NEXT: ^bb0(%{{.*}}: i32, %[[COLUMN:.*]]: i32, %[[BEGIN:.*]]: i32, %[[END:.*]]: i32):
//       CHECK:   %[[STEPS:.*]] = arith.constant 384
//       CHECK:   %[[LAST:.*]] = arith.addi %[[BEGIN]], %[[STEPS]]
//       CHECK:   %[[STOP:.*]] = arith.minui %[[LAST]], %[[END]]
//       CHECK:   scf.for %[[K:.*]] = %[[BEGIN]] to %[[STOP]]
//  CHECK-NEXT:     fp8gemm.async.prefetch %[[B]][%[[COLUMN]], %[[K]]] as !fp8gemm.tile<32x128xf8E4M3FN, shared<swizzle = 128>>
//  CHECK-NEXT:   }
//  CHECK-NEXT: }
// The operands need no wait if an earlier kernel of the call has waited for both.
// CHECK-COUNT-2: fp8gemm.matrix.is_settled
//       CHECK: scf.if
//  CHECK-NEXT:   fp8gemm.await_previous_kernel

// It comes before the wait for the previous kernel, and every real load after.
// PTX-LABEL: .entry fp8gemm_weights_matmul
//       PTX: cp.async.bulk.prefetch.tensor
//   PTX-NOT: cp.async.bulk.tensor
//       PTX: griddepcontrol.wait
func.func @weights(%a: tensor<16x1024xf8E4M3FN>, %b: tensor<256x1024xf8E4M3FN>,
                   %init: tensor<16x256xbf16>) -> tensor<16x256xbf16> {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 32], prefetch = 3>)
     : tensor<16x1024xf8E4M3FN>, tensor<256x1024xf8E4M3FN> -> tensor<16x256xbf16>
  return %d : tensor<16x256xbf16>
}
