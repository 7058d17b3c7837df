// RUN: fp8-opt %s --split-input-file --verify-diagnostics --fp8gemm-lower-to-runtime | FileCheck %s

!a = memref<16x128xi8>
!d = memref<16x16xi32>

func.func private @square(%a: tensor<16x128xi8>) -> tensor<16x16xi32> {
  %init = tensor.empty() : tensor<16x16xi32>
  %d = fp8gemm.matmul %a, %a outs(%init) : tensor<16x128xi8>, tensor<16x128xi8> -> tensor<16x16xi32>
  return %d : tensor<16x16xi32>
}

// CHECK-NOT: @square(
// CHECK-LABEL: func.func @caller(
// CHECK-NOT:     memref.{{alloc|copy}}
// CHECK:         llvm.call @fp8gemmEmbeddedWorkspaceBytes
// CHECK-NOT:     memref.{{alloc|copy}}
// CHECK:         llvm.call @fp8gemmLaunchEmbedded
func.func @caller(%a: !a, %d: !d, %room: memref<?xi8>, %stream: !gpu.async.token) -> index {
  %bytes = fp8gemm.workspace_bytes @square(%a, %d : !a, !d)
  %done = fp8gemm.launch @square(%a, %d : !a, !d) workspace(%room : memref<?xi8>) after(%stream : !gpu.async.token)
  return %bytes : index
}

// -----

func.func @no_callee(%a: memref<16x128xi8>) {
  // expected-error @below {{needs @missing to be a func.func with a body}}
  %bytes = fp8gemm.workspace_bytes @missing(%a : memref<16x128xi8>)
  return
}
