// RUN: fp8-opt %s --fp8gemm-raise-linalg --verify-diagnostics | FileCheck %s

!a = tensor<8x64xf8E4M3FN>
!wide = tensor<8x64xf32>
!d = tensor<8x8xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: @producer_with_other_users(
// CHECK: %[[WIDE:.*]] = arith.extf %arg0
// CHECK: %[[D:.*]] = fp8gemm.matmul %arg0, %arg0
// CHECK: return %[[D]], %[[WIDE]]
func.func @producer_with_other_users(%a: !a, %d: !d) -> (!d, !wide) {
  %wide = arith.extf %a : !a to !wide
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%wide, %wide : !wide, !wide) outs(%d : !d) -> !d
  return %r, %wide : !d, !wide
}

// CHECK-LABEL: @quantizing_producer(
// CHECK: %[[Q:.*]] = arith.truncf %arg0
// CHECK: fp8gemm.matmul %[[Q]], %[[Q]]
func.func @quantizing_producer(%x: !wide, %d: !d) -> !d {
  %q = arith.truncf %x : !wide to !a
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%q, %q : !a, !a) outs(%d : !d) -> !d
  return %r : !d
}

// The scale applies to the start too, so it is no operand's.
// CHECK-LABEL: @scaled_with_its_start(
// CHECK: %[[D:.*]] = fp8gemm.matmul %arg0, %arg0 outs(%arg2) accumulate
// CHECK: arith.mulf %[[D]]
func.func @scaled_with_its_start(%a: !a, %s: f32, %d: !d) -> !d {
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %a : !a, !a) outs(%d : !d) -> !d
  %scales = tensor.splat %s : !d
  %scaled = arith.mulf %r, %scales : !d
  return %scaled : !d
}

// Only the first half of each row is summed.
// CHECK-LABEL: @part_of_a_reshape(
// CHECK: %[[A:.*]] = linalg.generic
// CHECK: fp8gemm.matmul %[[A]], %[[A]] {{.*}} : tensor<8x64xf8E4M3FN>
func.func @part_of_a_reshape(%x: tensor<8x128xf8E4M3FN>, %a: !a, %d: !d) -> !d {
  %halves = tensor.expand_shape %x [[0], [1, 2]] output_shape [8, 2, 64]
      : tensor<8x128xf8E4M3FN> into tensor<8x2x64xf8E4M3FN>
  %half = linalg.generic {indexing_maps = [affine_map<(m, k) -> (m, 0, k)>, affine_map<(m, k) -> (m, k)>],
                          iterator_types = ["parallel", "parallel"]}
      ins(%halves : tensor<8x2x64xf8E4M3FN>) outs(%a : !a) {
  ^bb0(%element: f8E4M3FN, %unused: f8E4M3FN):
    linalg.yield %element : f8E4M3FN
  } -> !a
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%half, %half : !a, !a) outs(%d : !d) -> !d
  return %r : !d
}
