// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile --verify-diagnostics

func.func @not_elementwise(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64]>)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      // expected-error @below {{cannot be applied to each element of a tile}}
      %warp = fp8gemm.warp_id
      fp8gemm.yield %x : f32
    }
  return
}
