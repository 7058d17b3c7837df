// RUN: fp8-opt %s --fp8gemm-raise-linalg --fp8gemm-fuse-epilogue --verify-diagnostics | FileCheck %s \
// RUN:   --implicit-check-not=linalg.
// test_linalg_raising.py also runs each function, with upstream's tools and with ours.

!a = tensor<?x32xf8E4M3FN>
!b = tensor<24x32xf8E4M3FN>
!d = tensor<?x24xf32>
!narrow = tensor<?x24xbf16>
#mk = affine_map<(m, n, k) -> (m, k)>
#nk = affine_map<(m, n, k) -> (n, k)>
#mn = affine_map<(m, n, k) -> (m, n)>
#matrix = affine_map<(m, n) -> (m, n)>

// One value has two users, and one tensor takes its size from the product.
// CHECK-LABEL: @bias_and_gate(
// CHECK: %[[BIAS:.*]] = tensor.expand_shape %arg2 {{.*}} into tensor<1x24xf32>
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%[[BIAS]]) outs(%arg3) :
// CHECK-NEXT: ^bb0(%[[P:.*]]: f32, %[[B:.*]]: f32):
// CHECK-NEXT: %[[X:.*]] = arith.addf %[[P]], %[[B]]
// CHECK-NEXT: %[[T:.*]] = math.tanh %[[X]]
// CHECK-NEXT: %[[Y:.*]] = arith.mulf %[[X]], %[[T]]
// CHECK-NEXT: fp8gemm.yield %[[Y]]
func.func @bias_and_gate(%a: !a, %b: !b, %bias: tensor<24xf32>, %d: !d) -> !d {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%d : !d) -> !d
  %p = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%zeros : !d) -> !d
  %m = tensor.dim %p, %c0 : !d
  %empty = tensor.empty(%m) : !d
  %biases = linalg.broadcast ins(%bias : tensor<24xf32>) outs(%empty : !d) dimensions = [0]
  %x = linalg.add ins(%p, %biases : !d, !d) outs(%empty : !d) -> !d
  %t = linalg.tanh ins(%x : !d) outs(%empty : !d) -> !d
  %y = linalg.map { arith.mulf } ins(%x, %t : !d, !d) outs(%p : !d)
  return %y : !d
}

// CHECK-LABEL: @bias_as_start(
// CHECK: %[[BIAS:.*]] = tensor.expand_shape %arg2
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%[[BIAS]]) outs(%arg3) :
func.func @bias_as_start(%a: !a, %b: !b, %bias: tensor<24xf32>, %d: !d) -> !d {
  %biases = linalg.broadcast ins(%bias : tensor<24xf32>) outs(%d : !d) dimensions = [0]
  %p = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%biases : !d) -> !d
  return %p : !d
}

// CHECK-LABEL: @constant_start(
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) :
// CHECK: arith.constant 2.5
func.func @constant_start(%a: !a, %b: !b, %d: !d) -> !d {
  %start = arith.constant 2.5 : f32
  %filled = linalg.fill ins(%start : f32) outs(%d : !d) -> !d
  %p = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%filled : !d) -> !d
  return %p : !d
}

// The start comes before the absolute value, so it is an input, and the result goes elsewhere.
// CHECK-LABEL: @start_then_users(
// CHECK: %[[D:.*]] = tensor.empty
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%arg2) outs(%[[D]]) :
// CHECK: arith.addf
// CHECK-NEXT: math.absf
func.func @start_then_users(%a: !a, %b: !b, %d: !d) -> !d {
  %p = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%d : !d) -> !d
  %y = linalg.abs ins(%p : !d) outs(%p : !d) -> !d
  return %y : !d
}

// The result is the error of rounding, which would be zero if a rounding were dropped.
// CHECK-LABEL: @roundings_stay(
// CHECK: epilogue
// CHECK: arith.truncf {{.*}} to bf16
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.addf {{.*}} : f32
// CHECK-NEXT: arith.truncf {{.*}} to bf16
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.subf
func.func @roundings_stay(%a: !a, %b: !b, %d: !d) -> !d {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%d : !d) -> !d
  %p = linalg.matmul indexing_maps = [#mk, #nk, #mn] ins(%a, %b : !a, !b) outs(%zeros : !d) -> !d
  %x = arith.truncf %p : !d to !narrow
  %sum = arith.addf %x, %x : !narrow
  %wide = arith.extf %sum : !narrow to !d
  %once = arith.subf %wide, %p : !d
  %error = arith.subf %once, %p : !d
  return %error : !d
}

// CHECK-LABEL: @adds_to_its_result(
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%arg2) outs(%arg3) accumulate :
// CHECK: arith.select
func.func @adds_to_its_result(%a: !a, %b: !b, %floor: tensor<?x1xf16>, %d: !narrow) -> !narrow {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !d
  %p = fp8gemm.matmul %a, %b outs(%empty) : !a, !b -> !d
  %y = linalg.generic {indexing_maps = [#matrix, affine_map<(m, n) -> (m, 0)>, #matrix],
                       iterator_types = ["parallel", "parallel"]}
      ins(%p, %floor : !d, tensor<?x1xf16>) outs(%d : !narrow) {
  ^bb0(%x: f32, %low: f16, %old: bf16):
    %0 = arith.extf %low : f16 to f32
    %1 = arith.cmpf olt, %x, %0 : f32
    %2 = arith.select %1, %0, %x : f32
    %3 = arith.extf %old : bf16 to f32
    %4 = arith.addf %3, %2 : f32
    %5 = arith.truncf %4 : f32 to bf16
    linalg.yield %5 : bf16
  } -> !narrow
  return %y : !narrow
}

// CHECK-LABEL: @after_an_epilogue(
// CHECK: fp8gemm.matmul %arg0, %arg1 ins(%arg2, %arg3) outs(%{{.*}}) softmax : {{.*}} -> tensor<?x24xf16>
// CHECK: arith.subf
// CHECK-NEXT: arith.truncf {{.*}} to bf16
// CHECK-NEXT: arith.extf
// CHECK-NEXT: arith.addf
// CHECK-NEXT: fp8gemm.yield
func.func @after_an_epilogue(%a: !a, %b: !b, %bias: tensor<1x24xf32>, %mask: !d, %d: !narrow) -> tensor<?x24xf16> {
  %p = fp8gemm.matmul %a, %b ins(%bias) outs(%d) : !a, !b, tensor<1x24xf32> -> !narrow epilogue {
  ^bb0(%x: f32, %offset: f32):
    %0 = arith.subf %x, %offset : f32
    fp8gemm.yield %0 : f32
  }
  %wide = arith.extf %p : !narrow to !d
  %logits = arith.addf %wide, %mask : !d
  %s = linalg.softmax dimension(1) ins(%logits : !d) outs(%logits : !d) -> !d
  %y = arith.truncf %s : !d to tensor<?x24xf16>
  return %y : tensor<?x24xf16>
}

// CHECK-LABEL: @gated(
// CHECK: fp8gemm.matmul %arg0, %arg1 outs(%arg2) gated :
// CHECK-NEXT: ^bb0(%[[GATE:.*]]: f32, %[[UP:.*]]: f32):
// CHECK-NEXT: arith.subf %[[UP]], %[[GATE]]
func.func @gated(%a: !a, %b: !b, %d: tensor<?x12xf32>) -> tensor<?x12xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : !a
  %empty = tensor.empty(%m) : !d
  %p = fp8gemm.matmul %a, %b outs(%empty) : !a, !b -> !d
  %gate = tensor.extract_slice %p[0, 0] [%m, 12] [1, 1] : !d to tensor<?x12xf32>
  %up = tensor.extract_slice %p[0, 12] [%m, 12] [1, 1] : !d to tensor<?x12xf32>
  %y = linalg.sub ins(%up, %gate : tensor<?x12xf32>, tensor<?x12xf32>) outs(%d : tensor<?x12xf32>) -> tensor<?x12xf32>
  return %y : tensor<?x12xf32>
}

// A factor for each matrix of a batch, a transposed matrix that all of them share, and a softmax.
// CHECK-LABEL: @batch(
// CHECK: linalg.transpose ins(%arg3
// CHECK: fp8gemm.matmul {{.*}} softmax : {{.*}}, tensor<2x1x1xf32>, tensor<?x24xf32> -> tensor<2x?x24xf32>
func.func @batch(%a: tensor<2x?x32xf8E4M3FN>, %b: tensor<2x24x32xf8E4M3FN>, %gain: tensor<2xf32>,
                 %mask: tensor<24x?xf32>, %d: tensor<2x?x24xf32>) -> tensor<2x?x24xf32> {
  %p = fp8gemm.matmul %a, %b outs(%d) : tensor<2x?x32xf8E4M3FN>, tensor<2x24x32xf8E4M3FN> -> tensor<2x?x24xf32>
  %logits = linalg.generic {
      indexing_maps = [affine_map<(g, m, n) -> (g)>, affine_map<(g, m, n) -> (n, m)>, affine_map<(g, m, n) -> (g, m, n)>],
      iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%gain, %mask : tensor<2xf32>, tensor<24x?xf32>) outs(%p : tensor<2x?x24xf32>) {
  ^bb0(%factor: f32, %offset: f32, %x: f32):
    %0 = math.fma %x, %factor, %offset : f32
    linalg.yield %0 : f32
  } -> tensor<2x?x24xf32>
  %y = linalg.softmax dimension(2) ins(%logits : tensor<2x?x24xf32>) outs(%d : tensor<2x?x24xf32>) -> tensor<2x?x24xf32>
  return %y : tensor<2x?x24xf32>
}
