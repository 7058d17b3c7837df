// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-lower-tiles | FileCheck %s --implicit-check-not=nvvm.cp.async.bulk.tensor

// The box lies as the memory does, so stmatrix transposes.
// CHECK-LABEL: @transposed
// CHECK-COUNT-2: nvvm.stmatrix {{.*}}layout<col>
// CHECK: fp8gemm.matrix.tensor_map %arg1 box[32, 16]
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
func.func @transposed(%t: tensor<?x?xbf16>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  ^bb0(%out: !fp8gemm.matrix<?x?xbf16>):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x32xbf16, #fragment>
    %turned = fp8gemm.matrix.transpose %out : <?x?xbf16>
    fp8gemm.async.store %value, %turned[%c0, %c0] via %buffer : tensor<64x32xbf16, #fragment>, <?x?xbf16>
  }
  return
}

// TMA knows nothing of the clip, so a warp whose rows cross it copies them itself, 16 bytes at a time.
// CHECK-LABEL: @clipped_rows
// CHECK: %[[LAST:.*]] = arith.addi %{{.*}}, %c15_i32
// CHECK-NEXT: %[[ALL_INSIDE:.*]] = arith.cmpi ult, %[[LAST]], %c21_i32
// CHECK-NEXT: scf.if %[[ALL_INSIDE]]
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: } else {
// CHECK: scf.for
// CHECK: arith.cmpi ult, %{{.*}}, %c21_i32
// CHECK: llvm.store {{.*}} : vector<8xbf16>, !llvm.ptr<1>
func.func @clipped_rows(%t: tensor<?x?xbf16>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  ^bb0(%out: !fp8gemm.matrix<?x?xbf16>):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x32xbf16, #fragment>
    %end = arith.constant 21 : i32
    %clipped = fp8gemm.matrix.clip %out rows to %end : <?x?xbf16>
    fp8gemm.async.store %value, %clipped[%c0, %c0] via %buffer : tensor<64x32xbf16, #fragment>, <?x?xbf16>
  }
  return
}

// A clip may cut a row's 16-byte pieces, so there TMA is never used.
// CHECK-LABEL: @clipped_columns
// CHECK: arith.cmpi ult, %{{.*}}, %c21_i32
// CHECK: llvm.store {{.*}} : bf16, !llvm.ptr<1>
func.func @clipped_columns(%t: tensor<?x?xbf16>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  ^bb0(%out: !fp8gemm.matrix<?x?xbf16>):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x32xbf16, #fragment>
    %end = arith.constant 21 : i32
    %clipped = fp8gemm.matrix.clip %out columns to %end : <?x?xbf16>
    fp8gemm.async.store %value, %clipped[%c0, %c0] via %buffer : tensor<64x32xbf16, #fragment>, <?x?xbf16>
  }
  return
}

// The group is the third coordinate.
// CHECK-LABEL: @group
// CHECK: fp8gemm.matrix.tensor_map %arg1 box[16, 32] : !fp8gemm.matrix<4x?x?xbf16>
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta {{.*}} box[%c0_i32, %{{.*}}, %c3_i32]
func.func @group(%t: tensor<4x?x?xbf16>) {
  %result = fp8gemm.kernel "k" outs(%t : tensor<4x?x?xbf16>) -> tensor<4x?x?xbf16> {
  ^bb0(%out: !fp8gemm.matrix<4x?x?xbf16>):
    %c0 = arith.constant 0 : i32
    %buffer = fp8gemm.shared.base
    %value = arith.constant dense<1.0> : tensor<64x32xbf16, #fragment>
    %group = arith.constant 3 : i32
    %one = fp8gemm.matrix.group %out[%group] : <4x?x?xbf16>
    fp8gemm.async.store %value, %one[%c0, %c0] via %buffer : tensor<64x32xbf16, #fragment>, <?x?xbf16>
  }
  return
}
