// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK-LABEL: @blocks
// CHECK-SAME: [#fp8gemm<block[1, 32]>, #fp8gemm<block[128, *]>, #fp8gemm<block[*, 64]>]
func.func private @blocks() attributes {
  test = [#fp8gemm<block[1, 32]>, #fp8gemm<block[128, *]>, #fp8gemm<block[*, 64]>]}

// Fields that are left to the compiler stay out, and the others get one order.
// CHECK-LABEL: @schedule
// CHECK-SAME: #fp8gemm.schedule<tile = [64, 8], swap = true, stages = 3, cluster = [2, 1], evict_first = [true, false]>
func.func private @schedule() attributes {
  test = #fp8gemm.schedule<evict_first = [true, false], stages = 3, tile = [64, 8], cluster = [2, 1], swap = true>}
