// RUN: fp8-opt %s --split-input-file --fp8gemm-select-schedule --verify-diagnostics

module attributes {fp8gemm.target = "sm_120a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{sm_120a has no multicast}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 64], cluster = [2, 1]>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_89"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{sm_89 has no clusters}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], split_k = 2>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_89"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{only wgmma can be told to overlap, and this target uses mma_sync}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64], overlap = true>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_120a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{but has 101376 on sm_120a}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 128], stages = 4>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_100a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{a tile in tensor memory has 128 rows and a multiple of 16 columns}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64]>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_100a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{a multiple of 32 columns}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 48], cluster = [2, 1]>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_100a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{can use multicast}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 64], cluster = [2, 2]>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_100a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{tensor memory serves one CTA}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 64], ctas_per_sm = 2>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}

// -----

module attributes {fp8gemm.target = "sm_100a"} {
  func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
    // expected-error @below {{only a loop of wgmma starts deferred stores}}
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 64], hold_stores = true>)
       : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    return
  }
}
