// A two-layer MLP on the caller's stream and in the caller's GPU memory. on_stream.py calls it.

!rows = tensor<?x1024xbf16>
!buffer = memref<?x1024xbf16>
!w1 = memref<4096x1024xf8E4M3FN>
!s1 = memref<32x8xf32>
!w2 = memref<1024x4096xf8E4M3FN>
!s2 = memref<8x32xf32>

// It is compiled whole, so its intermediates share one workspace.
func.func private @mlp(%x: !rows, %w1: tensor<4096x1024xf8E4M3FN>, %s1: tensor<32x8xf32>,
                       %w2: tensor<1024x4096xf8E4M3FN>, %s2: tensor<8x32xf32>) -> !rows {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : !rows
  %x_data = tensor.empty(%m) : tensor<?x1024xf8E4M3FN>
  %x_scales = tensor.empty(%m) : tensor<?x8xf32>
  %qx, %sx = fp8gemm.quantize %x outs(%x_data scale(%x_scales, block = [1, 128]))
     : !rows -> tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>

  %h_data = tensor.empty(%m) : tensor<?x4096xf8E4M3FN>
  %h_scales = tensor.empty(%m) : tensor<?x32xf32>
  %qh, %sh = fp8gemm.matmul %qx scale(%sx, block = [1, 128]), %w1 scale(%s1, block = [128, 128])
       outs(%h_data scale(%h_scales, block = [1, 128]))
     : tensor<?x1024xf8E4M3FN>, tensor<?x8xf32>, tensor<4096x1024xf8E4M3FN>, tensor<32x8xf32>
       -> tensor<?x4096xf8E4M3FN>, tensor<?x32xf32>
     epilogue {
     ^bb0(%product: f32):
       %zero = arith.constant 0.0 : f32
       %positive = arith.maximumf %product, %zero : f32
       fp8gemm.yield %positive : f32
     }

  %init = tensor.empty(%m) : !rows
  %y = fp8gemm.matmul %qh scale(%sh, block = [1, 128]), %w2 scale(%s2, block = [128, 128]) outs(%init)
     : tensor<?x4096xf8E4M3FN>, tensor<?x32xf32>, tensor<1024x4096xf8E4M3FN>, tensor<8x32xf32> -> !rows
  return %y : !rows
}

func.func @workspace_bytes(%x: !buffer, %w1: !w1, %s1: !s1, %w2: !w2, %s2: !s2, %y: !buffer) -> index
    attributes {llvm.emit_c_interface} {
  %bytes = fp8gemm.workspace_bytes @mlp(%x, %w1, %s1, %w2, %s2, %y : !buffer, !w1, !s1, !w2, !s2, !buffer)
  return %bytes : index
}

// To a caller in C, the token is a CUstream.
func.func @forward(%x: !buffer, %w1: !w1, %s1: !s1, %w2: !w2, %s2: !s2, %y: !buffer,
                   %workspace: memref<?xi8>, %stream: !gpu.async.token)
    attributes {llvm.emit_c_interface} {
  %done = fp8gemm.launch @mlp(%x, %w1, %s1, %w2, %s2, %y : !buffer, !w1, !s1, !w2, !s2, !buffer)
      workspace(%workspace : memref<?xi8>) after(%stream : !gpu.async.token)
  return
}
