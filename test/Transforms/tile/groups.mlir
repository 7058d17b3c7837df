// RUN: fp8-opt %s --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile \
// RUN:   | FileCheck %s --implicit-check-not=fp8gemm.matrix.clip --implicit-check-not=fp8gemm.matrix.group

#schedule = #fp8gemm.schedule<tile = [64, 64]>
!a = tensor<100x128xf8E4M3FN>
!b = tensor<4x100x128xf8E4M3FN>
!values = tensor<?xi32>
!flat = tensor<100x100xf32>
!stacked = tensor<4x100x100xf32>

// B and its scales are the group's. A is read on past the group's end, where the result is clipped.
// CHECK-LABEL: @counts
// CHECK: ^bb0(%[[A:[^:]*]]: {{[^%]*}}%[[B:[^:]*]]: {{[^%]*}}%[[S:[^:]*]]: {{[^%]*}}%[[G:[^:]*]]: {{[^%]*}}%[[D:[^:]*]]:
// CHECK: fp8gemm.for_each_tile {{.*}} groups(%c4_i32, counts %[[G]] : !fp8gemm.matrix<?xi32>)
// CHECK-NEXT: ^bb0({{.*}}, %[[GROUP:[^:]*]]: i32, %[[END:[^:]*]]: i32):
// CHECK: %[[SCALES:.*]] = fp8gemm.matrix.group %[[S]][%[[GROUP]]]
// CHECK: fp8gemm.tile.load %[[A]][
// CHECK: %[[WEIGHTS:.*]] = fp8gemm.matrix.group %[[B]][%[[GROUP]]]
// CHECK: fp8gemm.tile.load %[[WEIGHTS]][
// CHECK: fp8gemm.tile.scaled_mma {{.*}} scale(%[[SCALES]] :
// CHECK: %[[CLIPPED:.*]] = fp8gemm.matrix.clip %[[D]] rows to %[[END]]
// CHECK: fp8gemm.tile.store %{{.*}}, %[[CLIPPED]][
func.func @counts(%a: !a, %b: !b, %s: tensor<4x1x1xf32>, %g: !values, %init: !flat) {
  %d = fp8gemm.matmul %a, %b scale(%s, block = [*, *]) groups(counts %g) outs(%init) schedule(#schedule)
     : !a, !b, tensor<4x1x1xf32>, !values -> !flat
  return
}

// There is an id for each row, so it is B that counts the groups.
// CHECK-LABEL: @row_ids
// CHECK: groups(%c4_i32, row_ids %
// CHECK: fp8gemm.matrix.group
// CHECK: fp8gemm.matrix.clip %{{.*}} rows to
func.func @row_ids(%a: !a, %b: !b, %g: !values, %init: !flat) {
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init) schedule(#schedule) : !a, !b, !values -> !flat
  return
}

// The kernel takes the result as it lies in memory, and turns it itself.
// CHECK-LABEL: @swapped
// CHECK: fp8gemm.kernel {{.*}} outs(%arg3 :
// CHECK: groups(%c4_i32, ends %{{.*}} over columns)
// CHECK: fp8gemm.matrix.group
// CHECK: %[[TURNED:.*]] = fp8gemm.matrix.transpose
// CHECK-NEXT: fp8gemm.matrix.clip %[[TURNED]] columns to
func.func @swapped(%a: !a, %b: !b, %g: !values, %init: !flat) {
  %d = fp8gemm.matmul %a, %b groups(ends %g) outs(%init) schedule(#fp8gemm.schedule<tile = [64, 8], swap = true>)
     : !a, !b, !values -> !flat
  return
}

// CHECK-LABEL: @masked
// CHECK: groups(%c4_i32, masked %
// CHECK-COUNT-2: fp8gemm.matrix.group {{.*}} <4x100x128xf8E4M3FN>
// CHECK: %[[D:.*]] = fp8gemm.matrix.group {{.*}} <4x100x100xf32>
// CHECK-NEXT: fp8gemm.matrix.clip %[[D]] rows to
func.func @masked(%b: !b, %g: !values, %init: !stacked) {
  %d = fp8gemm.matmul %b, %b groups(masked %g) outs(%init) schedule(#schedule) : !b, !b, !values -> !stacked
  return
}

// A batch is masked groups that are full, and so needs no clipping.
// CHECK-LABEL: @batch
// CHECK: groups(%c4_i32, masked)
// CHECK-COUNT-3: fp8gemm.matrix.group
func.func @batch(%b: !b, %init: !stacked) {
  %d = fp8gemm.matmul %b, %b outs(%init) schedule(#schedule) : !b, !b -> !stacked
  return
}

// Only the result has groups. The loop's range of K picks the group's part of the operands.
// CHECK-LABEL: @along_k
// CHECK: groups(%{{.*}}, along_k %
// CHECK-NEXT: ^bb0({{.*}}, %[[BEGIN:[^:]*]]: i32, %[[END:[^:]*]]: i32, %[[GROUP:[^:]*]]: i32, %{{[^:]*}}: i32):
// CHECK: scf.for %{{.*}} = %[[BEGIN]] to %[[END]]
// CHECK: fp8gemm.matrix.group %{{.*}}[%[[GROUP]]] : <4x100x100xf32>
func.func @along_k(%a: !a, %g: !values, %init: !stacked) {
  %d = fp8gemm.matmul %a, %a groups(along_k %g) outs(%init) schedule(#schedule) : !a, !a, !values -> !stacked
  return
}
