// Where each target applies scales.

// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_120a -o %t.mlir
// DEFINE: %{place} = fp8-opt %t.mlir --fp8gemm-normalize --fp8gemm-select-schedule \
// DEFINE:   --fp8gemm-tile --fp8gemm-place-scales
// RUN: %{place} 2>%t.remarks | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK --input-file %t.remarks
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_89 -o %t.mlir
// RUN: %{place} 2>&1 | FileCheck %s --check-prefix=ADA --implicit-check-not=block_mma --implicit-check-not=remark

// REMARK: remark: these scales are applied exactly, by promotion; sm_120a would apply them in the MMA
// REMARK-NOT: remark

#schedule = #fp8gemm.schedule<tile = [128, 64]>
!data = tensor<256x512xf8E4M3FN>
!result = tensor<256x256xbf16>

// Packed words are aligned already; plain bytes may need a copy.
// CHECK-LABEL: @e8m0
//       CHECK: fp8gemm.align %{{.*}} : tensor<2x4xf8E8M0FNU>
//       CHECK: %[[VIEW:.*]] = fp8gemm.matrix.unpack %{{.*}} packed every 1
//       CHECK: %[[A:.*]] = fp8gemm.tile.load_scales %[[VIEW]]{{.*}} -> <128xi32, shared>
//       CHECK: %[[B:.*]] = fp8gemm.tile.load_scales {{.*}} -> <64xi32, shared>
//       CHECK: fp8gemm.tile.block_mma %{{.*}} scale(%[[A]]{{.*}}, 32), %{{.*}} scale(%[[B]]{{.*}}, 128)
//   CHECK-NOT: promote
// ADA-LABEL: @e8m0
// ADA-COUNT-4: fp8gemm.tile.promote
func.func @e8m0(%a: !data, %sa: tensor<256x4xi32>, %b: !data, %sb: tensor<2x4xf8E8M0FNU>, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 32], packed), %b scale(%sb, block = [128, 128])
       outs(%init) schedule(#schedule)
     : !data, tensor<256x4xi32>, !data, tensor<2x4xf8E8M0FNU> -> !result
  return %d : !result
}

// CHECK-LABEL: @one_is_f32
//   CHECK-NOT: block_mma
//       CHECK: fp8gemm.tile.promote
// ADA-LABEL: @one_is_f32
func.func @one_is_f32(%a: !data, %sa: tensor<256x4xf32>, %b: !data, %sb: tensor<2x4xf8E8M0FNU>, %init: !result) -> !result {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [128, 128])
       outs(%init) schedule(#schedule)
     : !data, tensor<256x4xf32>, !data, tensor<2x4xf8E8M0FNU> -> !result
  return %d : !result
}

// Only a narrow accumulator needs promotion for its own sake.
// CHECK-LABEL: @unscaled
//   CHECK-NOT: promote
// ADA-LABEL: @unscaled
//       ADA: fp8gemm.tile.promote
func.func @unscaled(%a: !data, %b: !data, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#schedule) : !data, !data -> !result
  return %d : !result
}
