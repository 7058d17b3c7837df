// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-select-copies | FileCheck %s

// CHECK: fp8gemm.tile.load {{.*}} by cp_async :
// CHECK-NEXT: fp8gemm.tile.load {{.*}} by tma :
func.func @operands(%a: !fp8gemm.matrix<?x?xf8E4M3FN>, %i: i32) {
  %written = fp8gemm.tile.load %a[%i, %i] by cp_async : <?x?xf8E4M3FN> -> !fp8_64x128
  %open = fp8gemm.tile.load %a[%i, %i] : <?x?xf8E4M3FN> -> !fp8_64x128
  return
}
