// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile | FileCheck %s --implicit-check-not=tile.read

!operand = tensor<?x?xf8E4M3FN>
#schedule = #fp8gemm.schedule<tile = [64, 64]>

// CHECK-LABEL: @in_memory
// CHECK: %[[ACCUMULATOR:.*]] = scf.for
// CHECK: fp8gemm.tile.prefetch {{.*}} size[64, 64]
// CHECK: fp8gemm.tile.store add %[[ACCUMULATOR]]
func.func @in_memory(%a: !operand, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#schedule) : !operand, !operand -> tensor<?x?xf32>
  return
}

// Adding bf16 in memory would round twice.
// CHECK-LABEL: @in_registers
// CHECK: %[[ACCUMULATOR:.*]] = scf.for
// CHECK: %[[OLD:.*]] = fp8gemm.tile.read
// CHECK-NEXT: %[[WIDE:.*]] = arith.extf %[[OLD]]
// CHECK-NEXT: %[[NEW:.*]] = arith.addf %[[ACCUMULATOR]], %[[WIDE]] : tensor<64x64xf32>
// CHECK-NEXT: %[[NARROW:.*]] = arith.truncf %[[NEW]]
// CHECK-NEXT: fp8gemm.tile.store %[[NARROW]]
func.func @in_registers(%a: !operand, %init: tensor<?x?xbf16>) {
  %d = fp8gemm.matmul %a, %a outs(%init) accumulate schedule(#schedule) : !operand, !operand -> tensor<?x?xbf16>
  return
}
