// RUN: fp8-opt %s --fp8gemm-materialize-abi | FileCheck %s

!t = tensor<?x32xf32>
!matrix = !fp8gemm.matrix<?x32xf32>

// A launch in front of the dispatch, and its workspace, belong to every variant.
// CHECK: variants = [
// CHECK-SAME: symbol = "fp8_f_copy"
// CHECK-SAME: symbol = "fp8_f_small"
// CHECK-SAME: when = "{{[^"]*}}lt(arg0.size0, 9){{[^"]*}}", workspace_bytes = "mul({{[^"]*}}arg0.size0
// CHECK-SAME: symbol = "fp8_f_copy"
// CHECK-SAME: symbol = "fp8_f_large"
// CHECK-SAME: when = "and(le(9, arg0.size0), lt(arg0.size0, 100))", workspace_bytes = "mul({{[^"]*}}arg0.size0
// CHECK-COUNT-3: llvm.func @fp8_f_
// CHECK-NOT: llvm.func
func.func @f(%a: !t, %init: !t) -> !t {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !t
  %scratch = fp8gemm.workspace(%m) : !t
  %copy = fp8gemm.kernel "copy" ins(%a : !t) outs(%scratch : !t) grid(%m) -> !t attributes {threads = 32} {
  ^bb0(%in: !matrix, %out: !matrix):
  }
  %d = fp8gemm.dispatch %m among [array<i64: 0, 9>, array<i64: 9, 100>] -> !t {
    %small = fp8gemm.kernel "small" ins(%copy : !t) outs(%init : !t) grid(%m) -> !t attributes {threads = 32} {
    ^bb0(%in: !matrix, %out: !matrix):
    }
    fp8gemm.yield %small : !t
  }, {
    %large = fp8gemm.kernel "large" ins(%copy : !t) outs(%init : !t) grid(%m) -> !t attributes {threads = 32} {
    ^bb0(%in: !matrix, %out: !matrix):
    }
    fp8gemm.yield %large : !t
  }
  return %d : !t
}
