// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<4x?x?xf32>) {
  // expected-error @below {{illegal schedule: groups along K cannot split it: set `split_k = 1`}}
  %d = fp8gemm.matmul %a, %a groups(along_k %g) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 2>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<4xi32> -> tensor<4x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<?xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: row ids may change every 128 rows, but a cluster would span 256}}
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64], cluster = [2, 1]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<?xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<?xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: row ids may change every 128 rows, but a cluster would span 48}}
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 48], swap = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<?xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: `pivot` needs `cluster = [1, 2]` and a multiple of 16 columns}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 72], cluster = [1, 2], pivot = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

// The two CTAs must stay side by side to exchange a row's maximum.
func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<4x128x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x128xf32>) {
  // expected-error @below {{and not for a softmax that the cluster shares}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init) softmax
       schedule(#fp8gemm.schedule<tile = [64, 64], cluster = [1, 2], pivot = true>)
     : tensor<?x?xf8E4M3FN>, tensor<4x128x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x128xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: `pivot` is for wgmma with dense rows of tokens}}
  %d = fp8gemm.matmul %a, %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], swap = true, cluster = [1, 2], pivot = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}
