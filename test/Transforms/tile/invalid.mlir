// RUN: fp8-opt %s --fp8gemm-tile --verify-diagnostics

func.func @unscheduled(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs fp8gemm-select-schedule, fp8gemm-prepare-operands and fp8gemm-swap-operands to run first}}
  %d = fp8gemm.matmul %a, %a outs(%init) : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}
