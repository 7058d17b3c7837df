// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s

!a = tensor<512x128xi8>
!b = tensor<512x64xi8>
!metadata = tensor<64x128xi8>
!result = tensor<512x512xf32>

// Whatever the cost model prefers, the sparse operand must come first.
// CHECK-LABEL: @sparse
func.func @sparse(%a: !a, %b: !b, %m: !metadata, %init: !result) {
  // CHECK-NEXT: swap = true
  %picked = fp8gemm.matmul %a, %b sparse(%m) outs(%init) : !a, !b, !metadata -> !result
  // CHECK-NEXT: swap = true
  %given = fp8gemm.matmul %a, %b sparse(%m) outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64]>)
         : !a, !b, !metadata -> !result
  // CHECK-NEXT: swap = false
  %first = fp8gemm.matmul %b sparse(%m), %a outs(%init) : !b, !metadata, !a -> !result
  return
}

// int8 has no MMA of 40 columns, and 8 is the only other width that divides them.
// CHECK-LABEL: @int8
// CHECK-NEXT: mma_n = 8,
func.func @int8(%a: !a, %init: !result) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 40]>) : !a, !a -> !result
  return
}
