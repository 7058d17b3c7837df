// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK-LABEL: @unscaled
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) : tensor<3x5xf8E4M3FN>, tensor<7x5xf8E5M2> -> tensor<3x7xf16>
func.func @unscaled(%a: tensor<3x5xf8E4M3FN>, %b: tensor<7x5xf8E5M2>, %init: tensor<3x7xf16>) {
  %d = fp8gemm.matmul %a, %b outs(%init) : tensor<3x5xf8E4M3FN>, tensor<7x5xf8E5M2> -> tensor<3x7xf16>
  return
}

// A partial block has a scale of its own.
// CHECK-LABEL: @blocks
// CHECK: fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 scale(%arg3, block = [64, 32]) outs(%arg4)
// CHECK-SAME: : tensor<?x130xf8E4M3FN>, tensor<?x2xf32>, tensor<65x130xf8E4M3FN>, tensor<2x5xf8E8M0FNU> -> tensor<?x65xbf16>
func.func @blocks(%a: tensor<?x130xf8E4M3FN>, %sa: tensor<?x2xf32>, %b: tensor<65x130xf8E4M3FN>,
                  %sb: tensor<2x5xf8E8M0FNU>, %init: tensor<?x65xbf16>) {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [64, 32]) outs(%init)
     : tensor<?x130xf8E4M3FN>, tensor<?x2xf32>, tensor<65x130xf8E4M3FN>, tensor<2x5xf8E8M0FNU>
       -> tensor<?x65xbf16>
  return
}

// The clauses may come in any order.
// CHECK-LABEL: @clauses
// CHECK: fp8gemm.matmul %arg0, %arg0 layout(columns) scale(%arg1, block = [*, *]) outs(%arg2)
// CHECK-SAME: accumulate fast_accumulation schedule(#fp8gemm.schedule<tile = [128, 256]>)
func.func @clauses(%a: tensor<?x?xf8E4M3FN>, %s: tensor<1x1xbf16>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a layout(columns) scale(%s, block = [*, *]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 256]>) fast_accumulation accumulate
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<1x1xbf16> -> tensor<?x?xf32>
  return
}
