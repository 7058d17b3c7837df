// RUN: fp8-run %s --device=sim --sm-count=3 --n=72 | FileCheck %s
// RUN: fp8-run %s --device=sim --sm-count=2 --n=8 --g=17 --seed=5 | FileCheck %s --check-prefix=MANY
// RUN: fp8-run %s --device=sim --n=8 --m=0 | FileCheck %s --check-prefix=EMPTY
// RUN: fp8-run %s --device=sim --n=8 --g=0 | FileCheck %s --check-prefix=EMPTY

// MANY: counts: M=83 N=8 K=400 G=17
// MANY-NEXT: rows of each group: {{([0-9]+ ){16}\.\.\.}}
// MANY-COUNT-6: correct
// EMPTY-COUNT-6: correct

// CHECK: counts: M=83 N=72 K=400 G=4, sm_90a on PTX simulator
// CHECK-NEXT: rows of each group: {{[0-9]+ [0-9]+ [0-9]+ [0-9]+$}}
// CHECK-NEXT: correct: {{.*}} over all rows
func.func @counts(%a: tensor<?x?xf8E4M3FN>, %sa: tensor<?x?xf32>, %b: tensor<?x?x?xf8E4M3FN>,
                  %sb: tensor<?x?x?xf32>, %g: tensor<?xi32>, %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b scale(%sb, block = [32, 128])
       groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf32>, tensor<?xi32>
       -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}

// The groups' vector fixes G.
// CHECK: ends: M=83 N=72 K=64 G=3
// CHECK: correct
func.func @ends(%g: tensor<3xi64>, %a: tensor<?x64xf8E4M3FN>, %b: tensor<?x?x64xf8E5M2>,
                %sum: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %d = fp8gemm.matmul %a, %b layout(columns) groups(ends %g) outs(%sum) accumulate
     : tensor<?x64xf8E4M3FN>, tensor<?x?x64xf8E5M2>, tensor<3xi64> -> tensor<?x?xf32>
  return %d : tensor<?x?xf32>
}

// The ids fix M.
// CHECK: row_ids: M=300 N=72 K=64 G=4
// CHECK: correct
func.func @row_ids(%a: tensor<?x64xf8E4M3FN>, %b: tensor<?x?x64xf8E4M3FN>, %g: tensor<300xi32>,
                   %init: tensor<?x?xf16>) -> tensor<?x?xf16> {
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init)
     : tensor<?x64xf8E4M3FN>, tensor<?x?x64xf8E4M3FN>, tensor<300xi32> -> tensor<?x?xf16>
  return %d : tensor<?x?xf16>
}

// CHECK: masked: M=83 N=72 K=64 G=4
// CHECK: correct
func.func @masked(%a: tensor<?x?x64xf8E4M3FN>, %sa: tensor<?x?x1xf32>, %b: tensor<?x?x64xf8E4M3FN>,
                  %g: tensor<?xi32>, %init: tensor<?x?x?xbf16>) -> tensor<?x?x?xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, *]), %b groups(masked %g, expected_m = 20) outs(%init)
     : tensor<?x?x64xf8E4M3FN>, tensor<?x?x1xf32>, tensor<?x?x64xf8E4M3FN>, tensor<?xi32>
       -> tensor<?x?x?xbf16>
  return %d : tensor<?x?x?xbf16>
}

// CHECK: batched: M=5 N=16 K=64 G=2
// CHECK-NEXT: correct
func.func @batched(%a: tensor<2x5x64xf8E4M3FN>, %b: tensor<2x16x64xf8E4M3FN>) -> tensor<2x5x16xf32> {
  %init = tensor.empty() : tensor<2x5x16xf32>
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<2x5x64xf8E4M3FN>, tensor<2x16x64xf8E4M3FN> -> tensor<2x5x16xf32>
  return %d : tensor<2x5x16xf32>
}

// CHECK: along_k: M=83 N=72 K=400 G=4
// CHECK-NEXT: K of each group:
// CHECK-NEXT: correct
func.func @along_k(%a: tensor<?x?xf8E4M3FN>, %sa: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>,
                   %g: tensor<?xi32>, %init: tensor<?x?x?xf32>) -> tensor<?x?x?xf32> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]), %b groups(along_k %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?xi32> -> tensor<?x?x?xf32>
  return %d : tensor<?x?x?xf32>
}
