// Which schedule wins is the cost model's business, and is not checked here.

// RUN: fp8-opt %s --fp8gemm-select-schedule | FileCheck %s --check-prefixes=CHECK,ALL
// RUN: fp8-opt %s --fp8gemm-select-schedule=only-m=100 | FileCheck %s --check-prefixes=CHECK,ONE

// What is picked is complete and legal, so a second run changes nothing.
// RUN: fp8-opt %s --fp8gemm-select-schedule -o %t
// RUN: fp8-opt %t --fp8gemm-select-schedule | diff - %t

!weight = tensor<4096x4096xf8E4M3FN>

// CHECK-LABEL: @static
// CHECK-NEXT: fp8gemm.matmul {{.*}} schedule(#fp8gemm.schedule<tile = [
func.func @static(%a: !weight, %init: tensor<4096x4096xbf16>) {
  %d = fp8gemm.matmul %a, %a outs(%init) : !weight, !weight -> tensor<4096x4096xbf16>
  return
}

// The variants start at M = 0 and reach past a billion.
// CHECK-LABEL: @dynamic
// CHECK: %[[M:.*]] = tensor.dim %arg0, %c0
// ALL-NEXT: fp8gemm.dispatch %[[M]] among [array<i64: 0, {{.*, [0-9]{10}>}}
// ONE-NEXT: fp8gemm.dispatch %[[M]] among [array<i64: {{[0-9][0-9]?, [0-9]{3}[0-9, ]*>\]}}
// CHECK-NEXT: %[[D:.*]] = fp8gemm.matmul %arg0, %arg1 outs(%arg2) schedule(
// CHECK-NEXT: fp8gemm.yield %[[D]]
// ALL-NEXT: }, {
// ALL-NEXT: fp8gemm.matmul %arg0, %arg1 outs(%arg2) schedule(
// ONE-NOT: fp8gemm.matmul
func.func @dynamic(%a: tensor<?x4096xf8E4M3FN>, %b: !weight, %init: tensor<?x4096xbf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<?x4096xf8E4M3FN>, !weight -> tensor<?x4096xbf16>
  return
}
