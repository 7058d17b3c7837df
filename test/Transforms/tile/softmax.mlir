// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile \
// RUN:   | FileCheck %s --implicit-check-not=fp8gemm.kernel --implicit-check-not=tile.iota

#schedule = #fp8gemm.schedule<tile = [64, 32]>
!a = tensor<8x128xf8E4M3FN>

// A row that fits a tile takes one kernel. The columns past N must not count.
// CHECK-LABEL: @one_tile
// CHECK: fp8gemm.kernel "matmul"
// CHECK: %[[X:.*]] = scf.for
// CHECK: %[[MINUS_INFINITY:.*]] = arith.constant dense<0xFF800000>
// CHECK: %[[FIRST:.*]] = arith.subi %{{.*}}, %c20_i32
// CHECK: %[[FROM_END:.*]] = fp8gemm.tile.iota %[[FIRST]] over columns
// CHECK: %[[INSIDE:.*]] = arith.cmpi slt, %[[FROM_END]],
// CHECK: %[[LOGITS:.*]] = arith.select %[[INSIDE]], %[[X]], %[[MINUS_INFINITY]]
// CHECK: %[[MAXIMUM:.*]] = fp8gemm.tile.reduce max %[[LOGITS]] block [1, 32]
// CHECK: arith.subf %[[LOGITS]], %[[MAXIMUM]]
// CHECK: %[[POWERS:.*]] = math.exp2
// CHECK: %[[SUM:.*]] = fp8gemm.tile.reduce sum %[[POWERS]] block [1, 32]
// CHECK: %[[FACTOR:.*]] = arith.divf %{{.*}}, %[[SUM]]
// CHECK: %[[Y:.*]] = arith.mulf %[[POWERS]], %[[FACTOR]]
// CHECK: fp8gemm.tile.store %[[Y]]
func.func @one_tile(%a: !a, %b: tensor<20x128xf8E4M3FN>, %init: tensor<8x20xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax schedule(#schedule) : !a, tensor<20x128xf8E4M3FN> -> tensor<8x20xf32>
  return
}

// A longer row takes two, between which the statistics of its 3 tiles are merged.
// CHECK-LABEL: @three_tiles
// CHECK-COUNT-2: fp8gemm.workspace() : tensor<3x8xf32>
// CHECK: fp8gemm.kernel "statistics"
// CHECK: fp8gemm.tile.reduce max
// CHECK: %[[MAXIMUM:.*]] = arith.maximumf
// CHECK: %[[SUM:.*]] = fp8gemm.tile.reduce sum
// CHECK: fp8gemm.tile.store_blocks %[[MAXIMUM]], {{.*}} block [1, 32]
// CHECK: fp8gemm.tile.store_blocks %[[SUM]], {{.*}} block [1, 32]
// CHECK: %[[MERGED:.*]]:2 = fp8gemm.kernel "merge" {{.*}} -> tensor<1x8xf32>, tensor<1x8xf32>
// CHECK-COUNT-2: fp8gemm.tile.iota
// CHECK: fp8gemm.kernel "matmul" ins(%arg0, %arg1, %[[MERGED]]#0, %[[MERGED]]#1 :
// CHECK: %[[X:.*]] = scf.for
// CHECK: %[[MAXIMUM:.*]] = fp8gemm.tile.broadcast {{.*}} over rows
// CHECK: arith.subf %[[X]], %[[MAXIMUM]]
// CHECK: %[[POWERS:.*]] = math.exp2
// CHECK: %[[FACTOR:.*]] = fp8gemm.tile.broadcast {{.*}} over rows
// CHECK: arith.mulf %[[POWERS]], %[[FACTOR]]
func.func @three_tiles(%a: !a, %b: tensor<96x128xf8E4M3FN>, %init: tensor<8x96xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax schedule(#schedule) : !a, tensor<96x128xf8E4M3FN> -> tensor<8x96xf32>
  return
}

// A dynamic N may not fit. Swapped, it runs down the tile's rows.
// CHECK-LABEL: @dynamic
// CHECK: fp8gemm.workspace(%{{.*}}) : tensor<?x8xf32>
// CHECK: fp8gemm.kernel "statistics"
// CHECK: fp8gemm.tile.iota %{{.*}} over rows
// CHECK: fp8gemm.tile.reduce max %{{.*}} block [64, 1]
// CHECK: fp8gemm.kernel "merge"
// CHECK-COUNT-2: fp8gemm.tile.iota
// CHECK: fp8gemm.kernel "matmul"
// CHECK-COUNT-2: fp8gemm.tile.broadcast {{.*}} over columns
func.func @dynamic(%a: !a, %b: tensor<?x128xf8E4M3FN>, %init: tensor<8x?xf32>) {
  %d = fp8gemm.matmul %a, %b outs(%init) softmax schedule(#fp8gemm.schedule<tile = [64, 8], swap = true>)
     : !a, tensor<?x128xf8E4M3FN> -> tensor<8x?xf32>
  return
}
