// RUN: fp8-opt %s --fp8gemm-raise-linalg --verify-diagnostics -o %t.raised
// RUN: fp8-opt %s | diff - %t.raised

!a = tensor<8x256xf8E4M3FN>
!bytes = tensor<8x256xi8>
!d = tensor<8x8xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#blocks = affine_map<(m, n, k) -> (m, k floordiv 128)>

func.func @sums_in_i16(%a: !bytes, %d: tensor<8x8xi16>) -> tensor<8x8xi16> {
  // expected-remark @below {{it sums in i16}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %a : !bytes, !bytes) outs(%d : tensor<8x8xi16>) -> tensor<8x8xi16>
  return %r : tensor<8x8xi16>
}

func.func @unsigned(%a: !bytes, %d: tensor<8x8xi32>) -> tensor<8x8xi32> {
  // expected-remark @below {{arith.extui reads an operand as unsigned}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %a : !bytes, !bytes) outs(%d : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}

func.func @floats_to_integers(%a: !a, %d: tensor<8x8xi32>) -> tensor<8x8xi32> {
  // expected-remark @below {{arith.fptosi is neither a product nor a cast}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %a : !a, !a) outs(%d : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}

func.func @wide_operands(%a: tensor<8x256xf32>, %d: !d) -> !d {
  // expected-remark @below {{an operand holds f32}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %a : tensor<8x256xf32>, tensor<8x256xf32>) outs(%d : !d) -> !d
  return %r : !d
}

func.func @another_fp8(%a: tensor<8x256xf8E4M3FNUZ>, %d: !d) -> !d {
  // expected-remark @below {{an operand holds f8E4M3FNUZ}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %a : tensor<8x256xf8E4M3FNUZ>, tensor<8x256xf8E4M3FNUZ>) outs(%d : !d) -> !d
  return %r : !d
}

func.func @may_overflow(%a: tensor<8x131072xi8>, %d: tensor<8x8xi32>) -> tensor<8x8xi32> {
  // expected-remark @below {{an i32 accumulator could overflow}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %a : tensor<8x131072xi8>, tensor<8x131072xi8>) outs(%d : tensor<8x8xi32>) -> tensor<8x8xi32>
  return %r : tensor<8x8xi32>
}

func.func @bad_hint(%a: !a, %d: !d) -> !d {
  // expected-remark @below {{its fp8gemm.schedule does not parse}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] {fp8gemm.schedule = "fast"}
      ins(%a, %a : !a, !a) outs(%d : !d) -> !d
  return %r : !d
}

func.func @truncated_scale(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{arith.scaling_extf cuts its f32 scale to a power of two}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %left = arith.scaling_extf %x, %s : f8E4M3FN, f32 to f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @overflows_f16(%a: !a, %scales: tensor<8x2xf8E8M0FNU>, %d: !d) -> !d {
  // expected-remark @below {{arith.scaling_extf rounds to f16 before the sum}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf8E8M0FNU>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f8E8M0FNU, %y: f8E4M3FN, %sum: f32):
    %0 = arith.scaling_extf %x, %s : f8E4M3FN, f8E8M0FNU to f16
    %left = arith.extf %0 : f16 to f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @zero_point(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{arith.subf is neither a product nor a cast}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.subf %0, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @small_blocks(%a: !a, %scales: tensor<8x16xf32>, %d: !d) -> !d {
  // expected-remark @below {{A does not hold 4 bits, so it can have neither a global scale nor blocks that span 16 of K}}
  %r = linalg.generic {indexing_maps = [#mk, affine_map<(m, n, k) -> (m, k floordiv 16)>, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x16xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %0, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @too_many_scales(%a: !a, %scales: tensor<8x3xf32>, %d: !d) -> !d {
  // expected-remark @below {{the scale of A must have a column for each 128}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x3xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %0, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @one_of_several_rows(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{a scale is not indexed by blocks of one operand}}
  %r = linalg.generic {indexing_maps = [#mk, affine_map<(m, n, k) -> (3, k floordiv 128)>, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %0, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @scaled_twice(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{an operand has two scales that change along K}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.mulf %0, %s : f32
    %left = arith.mulf %1, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @maximum(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{its body does not add a product to the result}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %0, %s : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.maximumf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @sum_as_a_factor(%a: !a, %scales: tensor<8x2xf32>, %d: !d) -> !d {
  // expected-remark @below {{its body does not add a product to the result}}
  %r = linalg.generic {indexing_maps = [#mk, #blocks, #nk, #mn],
                       iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %scales, %a : !a, tensor<8x2xf32>, !a) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %s: f32, %y: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %left = arith.mulf %0, %sum : f32
    %right = arith.extf %y : f8E4M3FN to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> !d
  return %r : !d
}

func.func @buffers(%a: memref<8x8xi8>, %d: memref<8x8xi32>) {
  // expected-remark @below {{it works on memory}}
  linalg.matmul ins(%a, %a : memref<8x8xi8>, memref<8x8xi8>) outs(%d : memref<8x8xi32>)
  return
}

func.func @vector(%a: !a, %x: tensor<256xf8E4M3FN>, %d: tensor<8xf32>) -> tensor<8xf32> {
  // expected-remark @below {{its result is not a matrix or a batch of matrices}}
  %r = linalg.matvec ins(%a, %x : !a, tensor<256xf8E4M3FN>) outs(%d : tensor<8xf32>) -> tensor<8xf32>
  return %r : tensor<8xf32>
}

// No contraction, so no remark.
func.func @row_sums(%d: !d, %sums: tensor<8xf32>) -> tensor<8xf32> {
  %r = linalg.reduce { arith.addf } ins(%d : !d) outs(%sums : tensor<8xf32>) dimensions = [1]
  return %r : tensor<8xf32>
}

func.func @hint_with_a_value(%a: !a, %d: !d) -> !d {
  // expected-remark @below {{its fp8gemm.batch_invariant takes no value}}
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] {fp8gemm.batch_invariant = true}
      ins(%a, %a : !a, !a) outs(%d : !d) -> !d
  return %r : !d
}

// expected-remark @below {{its body is not what its fp8gemm.lowered_from lowers to}}
func.func private @lowered_without_a_body(!bytes, tensor<8x8xi32>) -> tensor<8x8xi32> attributes {fp8gemm.lowered_from =
  "func.func @f(%a: tensor<8x256xi8>, %d: tensor<8x8xi32>) -> tensor<8x8xi32> { %r = fp8gemm.matmul %a, %a outs(%d) : tensor<8x256xi8>, tensor<8x256xi8> -> tensor<8x8xi32> return %r : tensor<8x8xi32> }"}
