// RUN: fp8-opt %s %{to-roles} --fp8gemm-split-fragments | FileCheck %s --implicit-check-not=fp8gemm.tile.broadcast

!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>

// The two fragments lie above each other, so they share the columns' scales but not the rows'.
// CHECK: scf.for
// CHECK: %[[ROWS:.*]] = fp8gemm.tile.broadcast %{{.*}}[%c0_i32{{.*}}] over rows
// CHECK: %[[COLUMNS:.*]] = fp8gemm.tile.broadcast {{.*}} over columns
// CHECK: fp8gemm.tile.promote {{.*}} scale(%[[ROWS]], %[[COLUMNS]])
// CHECK: %[[ROWS:.*]] = fp8gemm.tile.broadcast %{{.*}}[%c64_i32{{.*}}] over rows
// CHECK: fp8gemm.tile.promote {{.*}} scale(%[[ROWS]], %[[COLUMNS]])
func.func @column_scales(%a: !operand, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a scale(%s, block = [1, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 16], math_groups = 1>) : !operand, !floats, !operand, !floats -> !floats
  return
}
