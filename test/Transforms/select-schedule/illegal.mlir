// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: the tile has 32 rows, but an MMA has 64}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [32, 64]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: 2 math groups cannot share 192 rows in MMAs of 64: set `math_groups = 3`}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [192, 64], math_groups = 2>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: the tile has 20 columns, but needs a multiple of 8}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 20]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: the tile has 24 columns, but needs a multiple of 16 for the cluster to share them}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 24], cluster = [2, 1]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: mma_n is 48, but must be a multiple of 8 that divides the tile's 64 columns}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], mma_n = 48>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a cluster either splits K or shares operands}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], cluster = [1, 2], split_k = 2>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a math thread would need about}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [256, 256]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a CTA would need}}
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 128], stages = 8>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}
