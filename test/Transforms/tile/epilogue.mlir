// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-tile \
// RUN:   | FileCheck %s --implicit-check-not=tile.load_scales --implicit-check-not=tile.read

#schedule = #fp8gemm.schedule<tile = [64, 32]>
!a = tensor<?x?xf8E4M3FN>
!result = tensor<?x?xf32>

// Vectors and scalars are loaded ahead of the main loop, as scales are. A matrix is read after it.
// CHECK-LABEL: @inputs
// CHECK: %[[TURNED:.*]] = fp8gemm.matrix.transpose %{{.*}} : <1x?xbf16>
// CHECK: %[[COLUMNS:.*]] = fp8gemm.tile.load_scales %[[TURNED]]{{.*}} block [1, *] step 1 : <?x1xbf16> -> <32xf32, shared>
// CHECK: %[[ROWS:.*]] = fp8gemm.tile.load_scales {{.*}} block [1, *] step 1 : <?x1xf32> -> <64xf32, shared>
// CHECK: %[[ONE:.*]] = fp8gemm.tile.load_scales {{.*}} block [*, *] {{.*}} : <1x1xf32> -> <1xf32, shared>
// CHECK: %[[X:.*]] = scf.for
// CHECK: %[[BIAS:.*]] = fp8gemm.tile.broadcast %[[COLUMNS]]{{.*}} over columns
// CHECK: %[[GAIN:.*]] = fp8gemm.tile.broadcast %[[ROWS]]{{.*}} over rows
// CHECK: %[[BETA:.*]] = fp8gemm.tile.broadcast %[[ONE]]
// CHECK: %[[HALF:.*]] = fp8gemm.tile.read {{.*}} -> tensor<64x32xf16>
// CHECK-NEXT: %[[OLD:.*]] = arith.extf %[[HALF]]
// CHECK-NEXT: %[[NEW:.*]] = math.fma %[[X]], %[[GAIN]], %[[BIAS]] : tensor<64x32xf32>
// CHECK-NEXT: %[[Y:.*]] = math.fma %[[OLD]], %[[BETA]], %[[NEW]]
// CHECK-NEXT: fp8gemm.tile.store %[[Y]]
func.func @inputs(%a: !a, %columns: tensor<1x?xbf16>, %rows: tensor<?x1xf32>, %one: tensor<1x1xf32>,
                  %matrix: tensor<?x?xf16>, %init: !result) {
  %d = fp8gemm.matmul %a, %a ins(%columns, %rows, %one, %matrix) outs(%init) schedule(#schedule)
     : !a, !a, tensor<1x?xbf16>, tensor<?x1xf32>, tensor<1x1xf32>, tensor<?x?xf16> -> !result
    epilogue {
    ^bb0(%x: f32, %bias: f32, %gain: f32, %beta: f32, %old: f32):
      %new = math.fma %x, %gain, %bias : f32
      %y = math.fma %old, %beta, %new : f32
      fp8gemm.yield %y : f32
    }
  return
}

// An input that the region does not use is not read.
// CHECK-LABEL: @constant
// CHECK: %[[X:.*]] = scf.for
// CHECK: %[[SIX:.*]] = arith.constant dense<6.000000e+00> : tensor<64x32xf32>
// CHECK-NEXT: arith.minimumf %[[X]], %[[SIX]]
func.func @constant(%a: !a, %c: !result, %init: !result) {
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init) schedule(#schedule) : !a, !a, !result -> !result
    epilogue {
    ^bb0(%x: f32, %unused: f32):
      %six = arith.constant 6.0 : f32
      %y = arith.minimumf %x, %six : f32
      fp8gemm.yield %y : f32
    }
  return
}

// One tile of A meets two of B, which lie N rows apart.
// CHECK-LABEL: @gated
// CHECK: fp8gemm.for_each_tile in[%{{.*}}, %[[N:c100_i32[_0-9]*]], %
// CHECK-NEXT: ^bb0(%[[ROW:[^:]*]]: i32, %[[COLUMN:[^:]*]]: i32
// CHECK: %[[UP_COLUMN:.*]] = arith.addi %[[COLUMN]], %[[N]]
// CHECK: %[[ACCUMULATORS:.*]]:2 = scf.for
// CHECK-NEXT: %[[A:.*]] = fp8gemm.tile.load %{{.*}}[%[[ROW]],
// CHECK-NEXT: %[[GATE:.*]] = fp8gemm.tile.load %[[B:.*]][%[[COLUMN]],
// CHECK-NEXT: %[[UP:.*]] = fp8gemm.tile.load %[[B]][%[[UP_COLUMN]],
// CHECK-NEXT: fp8gemm.tile.scaled_mma %[[A]], %[[GATE]], {{.*}} at[%[[ROW]], %[[COLUMN]],
// CHECK-NEXT: fp8gemm.tile.scaled_mma %[[A]], %[[UP]], {{.*}} at[%[[ROW]], %[[UP_COLUMN]],
// CHECK: arith.divf %[[ACCUMULATORS]]#0, %[[ACCUMULATORS]]#1
func.func @gated(%a: !a, %b: tensor<200x?xf8E4M3FN>, %init: !result) {
  %d = fp8gemm.matmul %a, %b outs(%init) gated schedule(#schedule) : !a, tensor<200x?xf8E4M3FN> -> !result
    epilogue {
    ^bb0(%gate: f32, %up: f32):
      %y = arith.divf %gate, %up : f32
      fp8gemm.yield %y : f32
    }
  return
}
