// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: 128 elements share a scale of the result, but the tile spans 64}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 128]))
       schedule(#fp8gemm.schedule<tile = [128, 64]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: 128 elements share a scale of the result, but the tile spans 64}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 128]))
       schedule(#fp8gemm.schedule<tile = [64, 128], swap = true>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: an 8-bit result needs an mma_n that is a multiple of 16}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
       schedule(#fp8gemm.schedule<tile = [64, 96], mma_n = 24>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: with swapped operands, a softmax or a result with a scale cannot split K}}
  %d = fp8gemm.matmul %a, %a outs(%init) softmax
       schedule(#fp8gemm.schedule<tile = [64, 8], swap = true, split_k = 2>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: with swapped operands, a softmax or a result with a scale cannot split K}}
  %d:2 = fp8gemm.matmul %a, %a outs(%init scale(%s, block = [1, 32]))
       schedule(#fp8gemm.schedule<tile = [64, 8], swap = true, split_k = 2>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf8E4M3FN>, tensor<?x?xf32>
  return
}

// -----

// Gating keeps two sums.
func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a math thread would need about}}
  %d = fp8gemm.matmul %a, %a outs(%init) gated
       schedule(#fp8gemm.schedule<tile = [128, 256]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<64x128xf8E4M3FN>, %init: tensor<64x64xbf16>) {
  // expected-error @below {{illegal schedule: only a softmax whose rows span several clusters}}
  %d = fp8gemm.matmul %a, %a outs(%init) softmax schedule(#fp8gemm.schedule<tile = [64, 64], keep_logits = true>)
     : tensor<64x128xf8E4M3FN>, tensor<64x128xf8E4M3FN> -> tensor<64x64xbf16>
  return
}

// -----

func.func @f(%a: tensor<64x128xf8E4M3FN>, %init: tensor<64x64xbf16>) {
  // expected-error @below {{illegal schedule: a cluster has 1 or 2 CTAs down, a power of two across}}
  %d = fp8gemm.matmul %a, %a outs(%init) softmax schedule(#fp8gemm.schedule<tile = [64, 32], cluster = [1, 3]>)
     : tensor<64x128xf8E4M3FN>, tensor<64x128xf8E4M3FN> -> tensor<64x64xbf16>
  return
}
