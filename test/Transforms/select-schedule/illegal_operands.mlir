// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

func.func @f(%a: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: an int8 MMA has 8, 16, 24 or a multiple of 16 columns, not 40: use 32 or 48}}
  %d = fp8gemm.matmul %a, %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 80], mma_n = 40>)
     : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

// Below 32 columns, any multiple of 8 will do.
func.func @f(%a: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 48], mma_n = 24>)
     : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: only an MMA's first operand may be sparse: set `swap = true`}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], swap = false>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: only an MMA's first operand may be sparse: set `swap = false`}}
  %d = fp8gemm.matmul %a sparse(%m), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], swap = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a cluster shares a sparse tile in parts of 64 rows}}
  %d = fp8gemm.matmul %a sparse(%m), %b outs(%init)
       schedule(#fp8gemm.schedule<tile = [64, 64], cluster = [1, 2]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{is swapped, which only the compiler does}}
  %d = fp8gemm.matmul %a, %a outs(%init) swapped
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xbf16>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: only an MMA's first operand may be converted to 16 bits: set `swap = true`}}
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], swap = false>)
     : tensor<?x?xbf16>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xbf16>, %b: tensor<?x?xbf16>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a batch-invariant softmax needs a tile that spans 128 of N, and `swap` only for sparse or converted weights}}
  %d = fp8gemm.matmul %a, %b outs(%init) softmax batch_invariant schedule(#fp8gemm.schedule<tile = [128, 64], swap = true>)
     : tensor<?x?xbf16>, tensor<?x?xbf16> -> tensor<?x?xf32>
  return
}
