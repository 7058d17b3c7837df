// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s
// RUN: fp8-opt %s --canonicalize | FileCheck %s --check-prefix=FOLD

// CHECK-LABEL: @shared
func.func @shared() {
  // CHECK-NEXT: %[[BUFFER:.*]] = fp8gemm.shared.alloc 256 align 16
  %buffer = fp8gemm.shared.alloc 256 align 16
  // CHECK-NEXT: fp8gemm.shared.view %[[BUFFER]] : <64xf32, shared>
  %tile = fp8gemm.shared.view %buffer : <64xf32, shared>
  // CHECK-NEXT: fp8gemm.shared.base
  %base = fp8gemm.shared.base
  // CHECK-NEXT: fp8gemm.warp_id
  %warp = fp8gemm.warp_id
  return
}

// CHECK-LABEL: @matrix
func.func @matrix(%m: !fp8gemm.matrix<?x56xf32>) {
  // CHECK-NEXT: fp8gemm.matrix.stride %arg0[1] : <?x56xf32>
  %stride = fp8gemm.matrix.stride %m[1] : <?x56xf32>
  // CHECK-NEXT: fp8gemm.matrix.address %arg0 : <?x56xf32>
  %address = fp8gemm.matrix.address %m : <?x56xf32>
  // CHECK-NEXT: fp8gemm.matrix.tensor_map %arg0 box[16, 32] : !fp8gemm.matrix<?x56xf32>
  %map = fp8gemm.matrix.tensor_map %m box [16, 32] : !fp8gemm.matrix<?x56xf32>
  return
}

// Only a static size folds.
// FOLD-LABEL: @sizes
// FOLD-DAG: %[[ROWS:.*]] = fp8gemm.matrix.size %arg0[0]
// FOLD-DAG: %[[COLUMNS:.*]] = arith.constant 56 : i32
// FOLD: return %[[ROWS]], %[[COLUMNS]]
func.func @sizes(%m: !fp8gemm.matrix<?x56xf32>) -> (i32, i32) {
  %rows = fp8gemm.matrix.size %m[0] : <?x56xf32>
  %columns = fp8gemm.matrix.size %m[1] : <?x56xf32>
  return %rows, %columns : i32, i32
}
