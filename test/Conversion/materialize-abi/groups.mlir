// RUN: fp8-opt %s --fp8gemm-materialize-abi | FileCheck %s

!b = tensor<4x?x128xi8>
!result = tensor<8x8xf32>

// A tensor map lists the innermost dimension first, and its box lies in one group.
// CHECK: arguments = [{constant = false, layout = "rows", shape = [4, unit, 128], type = "i8", written = false},
// CHECK-SAME: {constant = false, layout = "rows", shape = [4], type = "i64", written = false},
// CHECK-SAME: parameters = [{address = "arg0.address", box = [128, 64, 1], {{.*}} sizes = ["128", "arg0.size1", "4"]
// CHECK-SAME: {type = "i64", value = "arg1.stride0"}
func.func @groups(%b: !b, %g: tensor<4xi64>, %init: !result) -> !result {
  %c1 = arith.constant 1 : index
  %d = fp8gemm.kernel "k" ins(%b, %g : !b, tensor<4xi64>) outs(%init : !result) grid(%c1) -> !result
       attributes {threads = 32} {
  ^bb0(%in: !fp8gemm.matrix<4x?x128xi8>, %values: !fp8gemm.matrix<4xi64>, %out: !fp8gemm.matrix<8x8xf32>):
    %map = fp8gemm.matrix.tensor_map %in box [64, 128] : !fp8gemm.matrix<4x?x128xi8>
    %stride = fp8gemm.matrix.stride %values[0] : <4xi64>
  }
  return %d : !result
}

// Each row of a workspace starts on 128 bytes: 4 x 3 x 128.
// CHECK-SAME: name = "workspace"
// CHECK-SAME: {type = "i64", value = "96"}
// CHECK-SAME: workspace_bytes = "1536"
func.func @workspace(%init: !result) -> !result {
  %c1 = arith.constant 1 : index
  %scratch = fp8gemm.workspace() : tensor<4x3x5xf32>
  %d = fp8gemm.kernel "k" ins(%scratch : tensor<4x3x5xf32>) outs(%init : !result) grid(%c1) -> !result
       attributes {threads = 32} {
  ^bb0(%in: !fp8gemm.matrix<4x3x5xf32>, %out: !fp8gemm.matrix<8x8xf32>):
    %stride = fp8gemm.matrix.stride %in[0] : <4x3x5xf32>
  }
  return %d : !result
}
