// The keyword survives bytecode, and fp8-run checks that the rows of no group are cleared.

// RUN: fp8-opt %s --emit-bytecode | fp8-opt | FileCheck %s --check-prefix=TEXT
// RUN: fp8-run %s --device=sim --m=70 | FileCheck %s

// TEXT: fp8gemm.matmul {{.*}} zero_padding
// CHECK: correct
func.func @padded(%a: tensor<?x128xf8E4M3FN>, %b: tensor<3x40x128xf8E4M3FN>, %counts: tensor<3xi32>,
                  %init: tensor<?x40xbf16>) -> tensor<?x40xbf16> {
  %d = fp8gemm.matmul %a, %b groups(counts %counts) outs(%init) zero_padding
     : tensor<?x128xf8E4M3FN>, tensor<3x40x128xf8E4M3FN>, tensor<3xi32> -> tensor<?x40xbf16>
  return %d : tensor<?x40xbf16>
}
