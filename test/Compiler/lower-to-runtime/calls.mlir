// RUN: fp8-opt %s --split-input-file --fp8gemm-lower-to-runtime > %t
// RUN: FileCheck %s --implicit-check-not='= fp8gemm.' --implicit-check-not=fp8gemm_kernels < %t
// RUN: fp8-opt %t --split-input-file --fp8gemm-lower-to-runtime | diff %t -

// Equal ops share their kernels, and what is around them is not even folded.
// CHECK-LABEL: func.func @layers(
// CHECK-SAME:    %[[A:[^:]*]]: {{[^,]*}}, %[[B:[^:]*]]: {{[^,]*}}, %[[INIT:[^:]*]]:
// CHECK-NEXT:    %[[ONE:.*]] = arith.constant 1 : index
// CHECK-NEXT:    arith.addi %[[ONE]], %[[ONE]]
// CHECK-NEXT:    %[[FIRST:.*]] = call @fp8gemm_matmul(%[[A]], %[[B]], %[[INIT]])
// CHECK-NEXT:    scf.for {{.*}} iter_args(%[[SUM:.*]] = %[[FIRST]])
// CHECK-NEXT:      call @[[SECOND:fp8gemm_matmul_[0-9]+]](%[[A]], %[[B]], %[[SUM]])
// CHECK:       llvm.mlir.global private constant @fp8gemm_ptx("{{.*}}.target sm_90a
// CHECK-NEXT:  @fp8gemm_ptx_description("{{.*}}fp8gemm-launch
// CHECK-NEXT:  @fp8gemm_cubin("\00")
// CHECK:       func.func private @fp8gemm_matmul({{.*}}no_inline
// CHECK-NEXT:    to_buffer %arg0 read_only
// CHECK-NEXT:    to_buffer %arg1 read_only
// CHECK-NEXT:    to_buffer %arg2 :
// CHECK:         llvm.call @fp8gemmRunEmbedded
// CHECK:         materialize_in_destination %{{.*}} in %arg2
// CHECK:       @fp8gemm_matmul_name("matmul\00")
// CHECK:       @[[SECOND]]_name("matmul\00")
func.func @layers(%a: tensor<16x128xi8>, %b: tensor<64x128xi8>, %init: tensor<16x64xi32>,
                  %count: index) -> tensor<16x64xi32> {
  %c1 = arith.constant 1 : index
  %unused = arith.addi %c1, %c1 : index
  %first = fp8gemm.matmul %a, %b outs(%init) accumulate
     : tensor<16x128xi8>, tensor<64x128xi8> -> tensor<16x64xi32>
  %last = scf.for %i = %c1 to %count step %c1 iter_args(%sum = %first) -> tensor<16x64xi32> {
    %next = fp8gemm.matmul %a, %b outs(%sum) accumulate
       : tensor<16x128xi8>, tensor<64x128xi8> -> tensor<16x64xi32>
    scf.yield %next : tensor<16x64xi32>
  }
  return %last : tensor<16x64xi32>
}

// -----

// A nested module gets a program of its own, for its own target, under names that are free.
// CHECK-LABEL: module @inner
// CHECK:       func.func @fp8gemm_pack_scales(
// CHECK:         call @fp8gemm_pack_scales_{{[0-9]+}}(
// CHECK:         :2 = call @fp8gemm_compress(
// CHECK:       @fp8gemm_ptx("{{.*}}.target sm_100a
// CHECK:       llvm.mlir.constant(100 : i32)
module {
  module @inner attributes {fp8gemm.target = "sm_100a"} {
    func.func @fp8gemm_pack_scales(%w: tensor<8x512xf8E4M3FN>, %s: tensor<8x4xf32>, %words: tensor<8x1xi32>,
                                   %data: tensor<8x256xf8E4M3FN>, %metadata: tensor<1x512xi8>) {
      %p = fp8gemm.pack_scales %w scale(%s, block = [1, 128]) outs(%words, block = [1, 128], packed)
         : tensor<8x512xf8E4M3FN>, tensor<8x4xf32> -> tensor<8x1xi32>
      %d, %m = fp8gemm.compress %w prune outs(%data, %metadata)
         : tensor<8x512xf8E4M3FN> -> tensor<8x256xf8E4M3FN>, tensor<1x512xi8>
      return
    }
  }
}

// -----

// CHECK-LABEL: func.func @nothing_to_do
// CHECK-NEXT:    return
// CHECK-NOT:   fp8gemm
func.func @nothing_to_do() {
  return
}
