// RUN: fp8-opt %s --fp8gemm-cse | FileCheck %s

// The two tensors will be different arguments.
// CHECK-COUNT-2: tensor.empty
// CHECK: %[[ADDRESS:.*]] = fp8gemm.matrix.address
// CHECK-NEXT: llvm.store %[[ADDRESS]], %[[ADDRESS]]
func.func @kernels() -> tensor<8x8xf32> {
  %x = tensor.empty() : tensor<8x8xf32>
  %y = tensor.empty() : tensor<8x8xf32>
  %result = fp8gemm.kernel "k" ins(%x : tensor<8x8xf32>) outs(%y : tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%in: !fp8gemm.matrix<8x8xf32>, %out: !fp8gemm.matrix<8x8xf32>):
    %first = fp8gemm.matrix.address %out : <8x8xf32>
    %second = fp8gemm.matrix.address %out : <8x8xf32>
    llvm.store %first, %second : !llvm.ptr<1>, !llvm.ptr<1>
  }
  return %result : tensor<8x8xf32>
}
