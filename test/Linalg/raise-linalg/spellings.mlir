// RUN: fp8-opt %s --fp8gemm-raise-linalg --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=linalg.
// test_linalg_raising.py also runs each function, with upstream's tools and with ours. There a `?` is 37
// unless the function's `sizes` list them.

!a = tensor<?x160xf8E4M3FN>
!b = tensor<24x160xf8E5M2>
!d = tensor<?x24xf32>
!wide_a = tensor<?x160xf32>
!wide_b = tensor<24x160xf32>
#mk = affine_map<(m, n, k) -> (m, k)>
#km = affine_map<(m, n, k) -> (k, m)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#matrix = affine_map<(m, n) -> (m, n)>

// CHECK-LABEL: @named(
// CHECK-SAME: %[[A:[a-z0-9]+]]: {{[^,]*}}, %[[B:[a-z0-9]+]]: {{[^,]*}}, %[[D:[a-z0-9]+]]:
// CHECK: %[[T:.*]] = linalg.transpose ins(%[[B]] {{.*}} permutation = [1, 0]
// CHECK: fp8gemm.matmul %[[A]], %[[T]] layout(columns) outs(%[[D]]) :
func.func @named(%a: !a, %b: tensor<160x24xf8E5M2>, %d: !d) -> !d {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%d : !d) -> !d
  %r = linalg.matmul ins(%a, %b : !a, tensor<160x24xf8E5M2>) outs(%zeros : !d) -> !d
  return %r : !d
}

// CHECK-LABEL: @nonzero_start(
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) accumulate fast_accumulation :
func.func @nonzero_start(%a: !a, %b: !b, %d: !d) -> !d {
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] {fp8gemm.fast_accumulation}
      ins(%a, %b : !a, !b) outs(%d : !d) -> !d
  return %r : !d
}

// CHECK-LABEL: @weights_first(
// CHECK: %[[T:.*]] = linalg.transpose ins(%arg0
// CHECK: fp8gemm.matmul %[[T]] layout(columns), %arg1 outs(%arg2) accumulate : tensor<?x160xi8>
func.func @weights_first(%a: tensor<160x?xi8>, %b: tensor<24x160xi8>, %d: tensor<?x24xi32>) -> tensor<?x24xi32> {
  %r = linalg.contract indexing_maps = [#nk, #km, #mn]
      ins(%b, %a : tensor<24x160xi8>, tensor<160x?xi8>) outs(%d : tensor<?x24xi32>) -> tensor<?x24xi32>
  return %r : tensor<?x24xi32>
}

// CHECK-LABEL: @transposed_result(
// CHECK: %[[D:.*]] = tensor.empty
// CHECK: fp8gemm.matmul %arg1, %arg0 outs(%[[D]]) :
func.func @transposed_result(%a: tensor<8x160xf8E4M3FN>, %b: !b) -> tensor<24x8xf32> {
  %zeros = arith.constant dense<0.0> : tensor<24x8xf32>
  %r = linalg.contract indexing_maps = [#mk, #nk, affine_map<(m, n, k) -> (n, m)>]
      ins(%a, %b : tensor<8x160xf8E4M3FN>, !b) outs(%zeros : tensor<24x8xf32>) -> tensor<24x8xf32>
  return %r : tensor<24x8xf32>
}

// The two transpositions cancel.
// CHECK-LABEL: @transposed_weights(
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) accumulate :
func.func @transposed_weights(%a: !a, %b: !b, %d: !d) -> !d {
  %empty = tensor.empty() : tensor<160x24xf8E5M2>
  %t = linalg.transpose ins(%b : !b) outs(%empty : tensor<160x24xf8E5M2>) permutation = [1, 0]
  %r = linalg.matmul ins(%a, %t : !a, tensor<160x24xf8E5M2>) outs(%d : !d) -> !d
  return %r : !d
}

// CHECK-LABEL: @batch(
// CHECK: %[[T:.*]] = linalg.transpose ins(%arg1 {{.*}} permutation = [0, 2, 1]
// CHECK: fp8gemm.matmul %arg0, %[[T]] layout(columns) outs(%arg2) accumulate :
func.func @batch(%a: tensor<3x?x48xi8>, %b: tensor<3x48x20xi8>, %d: tensor<3x?x20xi32>) -> tensor<3x?x20xi32> {
  %r = linalg.batch_matmul ins(%a, %b : tensor<3x?x48xi8>, tensor<3x48x20xi8>)
      outs(%d : tensor<3x?x20xi32>) -> tensor<3x?x20xi32>
  return %r : tensor<3x?x20xi32>
}

// Loops, inputs and factors in no usual order, dynamic sizes and partial blocks.
// CHECK-LABEL: @block_scales(
// CHECK: %[[T:.*]] = linalg.transpose ins(%arg1
// CHECK: fp8gemm.matmul %arg0 scale(%[[T]], block = [1, 64]), %arg2 scale(%arg3, block = [32, 128]) outs(%arg4) accumulate
func.func @block_scales(%a: tensor<?x?xf8E4M3FN>, %sa: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>,
                        %sb: tensor<?x?xbf16>, %d: tensor<?x?xf32>) -> tensor<?x?xf32>
    attributes {sizes = [9, 160, 3, 9, 40, 160, 2, 2, 9, 40]} {
  %r = linalg.generic {
      indexing_maps = [affine_map<(k, n, m) -> (n floordiv 32, k floordiv 128)>, affine_map<(k, n, m) -> (n, k)>,
                       affine_map<(k, n, m) -> (k floordiv 64, m)>, affine_map<(k, n, m) -> (m, k)>,
                       affine_map<(k, n, m) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%sb, %b, %sa, %a : tensor<?x?xbf16>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>)
      outs(%d : tensor<?x?xf32>) {
  ^bb0(%sy: bf16, %y: f8E4M3FN, %sx: f32, %x: f8E4M3FN, %sum: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %y : f8E4M3FN to f32
    %2 = arith.extf %sy : bf16 to f32
    %3 = arith.mulf %1, %0 : f32
    %4 = arith.mulf %sx, %2 : f32
    %5 = arith.mulf %4, %3 : f32
    %6 = arith.addf %5, %sum : f32
    linalg.yield %6 : f32
  } -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// A is split by a reshape and B from the start. The loop within a block comes first.
// CHECK-LABEL: @split_k(
// CHECK: %[[B:.*]] = tensor.collapse_shape %arg2 {{\[}}[0], [1, 2]]
// CHECK: fp8gemm.matmul %arg0 scale(%arg1, block = [1, 32]), %[[B]] scale(%arg3, block = [1, 32]) outs
func.func @split_k(%a: tensor<8x160xf8E4M3FN>, %sa: tensor<8x5xf8E8M0FNU>, %b: tensor<24x5x32xf8E5M2>,
                   %sb: tensor<24x5xf8E8M0FNU>, %d: tensor<8x24xf32>) -> tensor<8x24xf32> {
  %blocks = tensor.expand_shape %a [[0], [1, 2]] output_shape [8, 5, 32]
      : tensor<8x160xf8E4M3FN> into tensor<8x5x32xf8E4M3FN>
  %r = linalg.generic {
      indexing_maps = [affine_map<(m, n, k, c) -> (m, c, k)>, affine_map<(m, n, k, c) -> (n, c, k)>,
                       affine_map<(m, n, k, c) -> (m, c)>, affine_map<(m, n, k, c) -> (n, c)>,
                       affine_map<(m, n, k, c) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%blocks, %b, %sa, %sb : tensor<8x5x32xf8E4M3FN>, tensor<24x5x32xf8E5M2>, tensor<8x5xf8E8M0FNU>,
                                  tensor<24x5xf8E8M0FNU>) outs(%d : tensor<8x24xf32>) {
  ^bb0(%x: f8E4M3FN, %y: f8E5M2, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %0 = arith.scaling_extf %x, %sx : f8E4M3FN, f8E8M0FNU to f32
    %1 = arith.scaling_extf %y, %sy : f8E5M2, f8E8M0FNU to bf16
    %2 = arith.extf %1 : bf16 to f32
    %3 = arith.mulf %0, %2 : f32
    %4 = arith.addf %sum, %3 : f32
    linalg.yield %4 : f32
  } -> tensor<8x24xf32>
  return %r : tensor<8x24xf32>
}

// One producer is a generic. The other repeats its scales with a broadcast and a reshape.
// CHECK-LABEL: @dequantizing_producers(
// CHECK: fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 scale(%arg3, block = [1, 32]) outs(%arg4)
// CHECK-NEXT: return
func.func @dequantizing_producers(%a: !a, %sa: tensor<?x2xf32>, %b: !b, %sb: tensor<24x5xf32>, %d: !d) -> !d {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !wide_a
  %left = linalg.generic {indexing_maps = [#matrix, affine_map<(m, k) -> (m, k floordiv 128)>, #matrix],
                          iterator_types = ["parallel", "parallel"]}
      ins(%a, %sa : !a, tensor<?x2xf32>) outs(%empty : !wide_a) {
  ^bb0(%x: f8E4M3FN, %s: f32, %unused: f32):
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.mulf %0, %s : f32
    linalg.yield %1 : f32
  } -> !wide_a
  %blocks = tensor.empty() : tensor<24x5x32xf32>
  %repeated = linalg.broadcast ins(%sb : tensor<24x5xf32>) outs(%blocks : tensor<24x5x32xf32>) dimensions = [2]
  %scales = tensor.collapse_shape %repeated [[0], [1, 2]] : tensor<24x5x32xf32> into !wide_b
  %wide = arith.extf %b : !b to !wide_b
  %right = arith.mulf %wide, %scales : !wide_b
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%left, %right : !wide_a, !wide_b) outs(%d : !d) -> !d
  return %r : !d
}

// bf16 holds each i8, so this rounds nothing.
// CHECK-LABEL: @widened_integers(
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) accumulate : tensor<?x64xi8>
func.func @widened_integers(%a: tensor<?x64xi8>, %b: tensor<24x64xi8>, %d: !d) -> !d {
  %left = arith.sitofp %a : tensor<?x64xi8> to tensor<?x64xbf16>
  %right = arith.sitofp %b : tensor<24x64xi8> to tensor<24x64xbf16>
  %r = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%left, %right : tensor<?x64xbf16>, tensor<24x64xbf16>) outs(%d : !d) -> !d
  return %r : !d
}

// CHECK-LABEL: @scaled_afterwards(
// CHECK-DAG: %[[ROWS:.*]] = tensor.expand_shape %arg2 {{.*}} into tensor<?x1xf32>
// CHECK-DAG: %[[COLUMNS:.*]] = tensor.expand_shape %arg3 {{.*}} into tensor<24x1xbf16>
// CHECK: fp8gemm.matmul %arg0 scale(%[[ROWS]], block = [1, *]), %arg1 scale(%[[COLUMNS]], block = [1, *]) outs(%arg4) :
// CHECK-NEXT: return
func.func @scaled_afterwards(%a: tensor<?x64xi8>, %b: tensor<24x64xi8>, %rows: tensor<?xf32>,
                             %columns: tensor<24xbf16>, %d: tensor<?x24xbf16>) -> tensor<?x24xbf16> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %m = tensor.dim %a, %c0 : tensor<?x64xi8>
  %empty = tensor.empty(%m) : tensor<?x24xi32>
  %zeros = linalg.fill ins(%zero : i32) outs(%empty : tensor<?x24xi32>) -> tensor<?x24xi32>
  %sums = linalg.matmul indexing_maps = [#mk, #nk, #mn]
      ins(%a, %b : tensor<?x64xi8>, tensor<24x64xi8>) outs(%zeros : tensor<?x24xi32>) -> tensor<?x24xi32>
  %r = linalg.generic {indexing_maps = [affine_map<(m, n) -> (n)>, #matrix, affine_map<(m, n) -> (m)>, #matrix],
                       iterator_types = ["parallel", "parallel"]}
      ins(%columns, %sums, %rows : tensor<24xbf16>, tensor<?x24xi32>, tensor<?xf32>) outs(%d : tensor<?x24xbf16>) {
  ^bb0(%column: bf16, %sum: i32, %row: f32, %unused: bf16):
    %0 = arith.sitofp %sum : i32 to f32
    %1 = arith.extf %column : bf16 to f32
    %2 = arith.mulf %1, %0 : f32
    %3 = arith.mulf %2, %row : f32
    %4 = arith.truncf %3 : f32 to bf16
    linalg.yield %4 : bf16
  } -> tensor<?x24xbf16>
  return %r : tensor<?x24xbf16>
}

// A factor that is no operand's scale waits for fuse-epilogue, and so does the sum's start.
// CHECK-LABEL: @further_factors(
// CHECK: %[[S:.*]] = tensor.expand_shape %arg2 []
// CHECK: %[[P:.*]] = fp8gemm.matmul %arg0, %arg1 scale(%[[S]], block = [*, *]) outs(%{{[0-9]+}}) :
// CHECK: linalg.generic {{.*}} ins(%[[P]], {{.*}} outs(%arg3
// CHECK: arith.mulf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: linalg.yield
func.func @further_factors(%a: !a, %b: !b, %scale: tensor<f32>, %d: !d) -> !d {
  %s = tensor.extract %scale[] : tensor<f32>
  %r = linalg.generic {indexing_maps = [#mk, #nk, #mn], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%a, %b : !a, !b) outs(%d : !d) {
  ^bb0(%x: f8E4M3FN, %y: f8E5M2, %sum: f32):
    %third = arith.constant 0.333 : f32
    %0 = arith.extf %x : f8E4M3FN to f32
    %1 = arith.extf %y : f8E5M2 to f32
    %2 = arith.mulf %0, %1 : f32
    %3 = arith.mulf %2, %s : f32
    %4 = arith.mulf %3, %third : f32
    %5 = arith.addf %sum, %4 : f32
    linalg.yield %5 : f32
  } -> !d
  return %r : !d
}
