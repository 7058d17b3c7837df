// WGMMA's M is 64. A tile that high gets one math warp group of 128 threads, a taller one gets two,
// and a schedule may ask for three. The producers are two more warps, since tiles this small need
// none of their registers.

// RUN: fp8-opt %s %{to-roles} | FileCheck %s --check-prefix=IR
// RUN: fp8-opt %s --emit=ptx | FileCheck %s --check-prefix=PTX

!operand = tensor<?x?xf8E4M3FN>
!result = tensor<?x?xbf16>

// IR-LABEL: @one(
// IR: fp8gemm.role <"math", warps = 4>
// PTX-LABEL: .entry fp8gemm_one_matmul(
// PTX: .reqntid [[#128 + 64]]
func.func @one(%a: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 16]>)
     : !operand, !operand -> !result
  return %d : !result
}

// IR-LABEL: @two(
// IR: fp8gemm.role <"math", warps = 8>
// PTX-LABEL: .entry fp8gemm_two_matmul(
// PTX: .reqntid [[#256 + 64]]
func.func @two(%a: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 16]>)
     : !operand, !operand -> !result
  return %d : !result
}

// IR-LABEL: @two_for_256_rows(
// IR: fp8gemm.role <"math", warps = 8>
// PTX-LABEL: .entry fp8gemm_two_for_256_rows_matmul(
// PTX: .reqntid [[#256 + 64]]
func.func @two_for_256_rows(%a: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [256, 16]>)
     : !operand, !operand -> !result
  return %d : !result
}

// IR-LABEL: @three(
// IR: fp8gemm.role <"math", warps = 12>
// PTX-LABEL: .entry fp8gemm_three_matmul(
// PTX: .reqntid [[#384 + 64]]
func.func @three(%a: !operand, %init: !result) -> !result {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [192, 16], math_groups = 3>)
     : !operand, !operand -> !result
  return %d : !result
}
