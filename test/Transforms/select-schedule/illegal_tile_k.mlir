// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: tile_k is 96, but must be 64, 128 or 256}}
  %d = fp8gemm.matmul %a, %b outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 96>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: sparse metadata, and scales that the MMA applies, come in tiles of 128: set `tile_k = 128`}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 256>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<4x?x?xf32>) {
  // expected-error @below {{illegal schedule: a group along K may end after any 128: set `tile_k = 128`}}
  %d = fp8gemm.matmul %a, %b groups(along_k %g) outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 256>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<4xi32> -> tensor<4x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{illegal schedule: a batch-invariant matmul always promotes the same partial sums: set `tile_k = 128`}}
  %d = fp8gemm.matmul %a, %b outs(%init) batch_invariant schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 64>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

!data = tensor<?x?xf8E4M3FN>
!scales = tensor<?x?xf8E8M0FNU>

module attributes {fp8gemm.target = "sm_120a"} {
  func.func @f(%a: !data, %s: !scales, %init: tensor<?x?xf32>) {
    // expected-error @below {{scales that the MMA applies, come in tiles of 128}}
    %d = fp8gemm.matmul %a scale(%s, block = [1, 32]), %a scale(%s, block = [1, 32]) outs(%init)
         schedule(#fp8gemm.schedule<tile = [64, 64], tile_k = 64>) : !data, !scales, !data, !scales -> tensor<?x?xf32>
    return
  }
}
