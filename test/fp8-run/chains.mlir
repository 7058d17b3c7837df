// RUN: fp8-run %s --device=sim | FileCheck %s
// RUN: %if gpu %{ fp8-run %s --device=gpu | grep "agrees with its ops" | count 2 %}

// RUN: fp8-run %{root}/examples/mlp/on_stream.mlir --functions=mlp --device=sim --m=3 | FileCheck %s --check-prefix=MLP
// MLP: mlp, op 3 of 3: M=3 N=1024 K=4096
// MLP: the whole function agrees with its ops

// RUN: find %{root}/test/python/front_ends -name "*.mlir" | xargs -n 1 fp8-run --device=sim \
// RUN:   | FileCheck %s --check-prefix=FRONT
// FRONT-COUNT-9: the whole function agrees with its ops

!x = tensor<?x256xbf16>
!w = tensor<64x256xf8E4M3FN>
!y = tensor<?x64xf32>

// CHECK:      every_kind, op 1 of 4: quantize to 83x256
// CHECK-NEXT:   correct in every element
// CHECK-NEXT: every_kind, op 2 of 4: pack_scales to 83x1
// CHECK-NEXT:   correct in every element
// CHECK-NEXT: every_kind, op 3 of 4: compress to 64x128
// CHECK-NEXT:   correct in every element
// CHECK-NEXT: every_kind, op 4 of 4: M=83 N=64 K=256
// CHECK-NEXT:   correct: relative error
// CHECK-NEXT:   the whole function agrees with its ops: relative difference 0.00e+00
func.func @every_kind(%x: !x, %w: !w) -> !y {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : !x
  %data = tensor.empty(%m) : tensor<?x256xf8E4M3FN>
  %scales = tensor.empty(%m) : tensor<?x2xf8E8M0FNU>
  %q, %s = fp8gemm.quantize %x outs(%data scale(%scales, block = [1, 128]))
     : !x -> tensor<?x256xf8E4M3FN>, tensor<?x2xf8E8M0FNU>
  %words = tensor.empty(%m) : tensor<?x1xi32>
  %p = fp8gemm.pack_scales %q scale(%s, block = [1, 128]) outs(%words, block = [1, 128], packed)
     : tensor<?x256xf8E4M3FN>, tensor<?x2xf8E8M0FNU> -> tensor<?x1xi32>
  %kept = tensor.empty() : tensor<64x128xf8E4M3FN>
  %positions = tensor.empty() : tensor<8x256xi8>
  %d, %metadata = fp8gemm.compress %w prune outs(%kept, %positions)
     : !w -> tensor<64x128xf8E4M3FN>, tensor<8x256xi8>
  %init = tensor.empty(%m) : !y
  %y = fp8gemm.matmul %q scale(%p, block = [1, 128], packed), %d sparse(%metadata) outs(%init)
     : tensor<?x256xf8E4M3FN>, tensor<?x1xi32>, tensor<64x128xf8E4M3FN>, tensor<8x256xi8> -> !y
  return %y : !y
}

// The rows are a multiple of 4, and the weights are slices of one argument and a constant.
// CHECK: views, op 1 of 3: M=84 N=64 K=256
// CHECK: views, op 2 of 3: M=84 N=64 K=256
// CHECK: views, op 3 of 3: M=84 N=8 K=64
// CHECK: the whole function agrees with its ops
func.func @views(%x: tensor<?x4x256xbf16>, %both: tensor<128x256xf8E4M3FN>) -> (tensor<?x8xi8>, !y) {
  %c0 = arith.constant 0 : index
  %rows = tensor.collapse_shape %x [[0, 1], [2]] : tensor<?x4x256xbf16> into !x
  %m = tensor.dim %rows, %c0 : !x
  %top = tensor.extract_slice %both[0, 0] [64, 256] [1, 1] : tensor<128x256xf8E4M3FN> to !w
  %bottom = tensor.extract_slice %both[64, 0] [64, 256] [1, 1] : tensor<128x256xf8E4M3FN> to !w
  %wide = tensor.empty(%m) : !y
  %y = fp8gemm.matmul %rows, %top outs(%wide) : !x, !w -> !y
  %narrow = tensor.empty(%m) : tensor<?x64xbf16>
  %h = fp8gemm.matmul %rows, %bottom outs(%narrow) : !x, !w -> tensor<?x64xbf16>
  %gains = arith.constant dense<12.0> : tensor<8x64xbf16>
  %bytes = tensor.empty(%m) : tensor<?x8xi8>
  %z = fp8gemm.matmul %h, %gains outs(%bytes) : tensor<?x64xbf16>, tensor<8x64xbf16> -> tensor<?x8xi8>
  return %z, %y : tensor<?x8xi8>, !y
}
