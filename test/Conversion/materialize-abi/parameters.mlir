// RUN: fp8-opt %s --fp8gemm-materialize-abi -o %t
// RUN: FileCheck %s < %t --check-prefix=KERNEL --implicit-check-not=func.func
// RUN: FileCheck %s < %t --check-prefix=LAUNCH

!operand = tensor<?x128xf8E4M3FN>
!result = tensor<?x8xf32>

// Only what the kernel asks about becomes a parameter, and only once.
// KERNEL: module @fp8gemm_kernels
// KERNEL: llvm.func @fp8_layer_0_k(%arg0: i32, %arg1: !llvm.ptr<1>, %arg2: !llvm.ptr {{{.*}}nvvm.grid_constant})
// KERNEL-SAME: nvvm.kernel, nvvm.reqntid = array<i32: 96>
// KERNEL: llvm.store %arg0, %arg1
// KERNEL: llvm.store %arg0, %arg1

// LAUNCH: arguments = [{constant = false, layout = "rows", shape = [unit, 128], type = "f8E4M3FN", written = false},
// LAUNCH-SAME: {constant = false, layout = "rows", shape = [unit, 8], type = "f32", written = true}]
// LAUNCH-SAME: name = "layer.0"
// LAUNCH-SAME: preconditions = [{holds = "{{.*}}lt(arg0.size0, 100){{.*}}", message = "too many rows"}]
// LAUNCH-SAME: block = 96 : i64, cluster = 1 : i64, dependent = true, grid = "arg0.size0"
// LAUNCH-SAME: parameters = [{type = "i32", value = "arg0.size0"}, {type = "pointer", value = "arg1.address"},
// LAUNCH-SAME: {address = "arg0.address", box = [128, 64], {{.*}} sizes = ["128", "arg0.size0"], swizzle_bytes = 128
// LAUNCH-SAME: shared_bytes = 1024 : i64, symbol = "fp8_layer_0_k"
func.func @layer.0(%a: !operand, %init: !result) -> !result {
  %c0 = arith.constant 0 : index
  %c100 = arith.constant 100 : index
  %m = tensor.dim %a, %c0 : !operand
  %fits = arith.cmpi ult, %m, %c100 : index
  cf.assert %fits, "too many rows"
  %d = fp8gemm.kernel "k" ins(%a : !operand) outs(%init : !result) grid(%m) -> !result
       attributes {threads = 96, shared_bytes = 1024} {
  ^bb0(%in: !fp8gemm.matrix<?x128xf8E4M3FN>, %out: !fp8gemm.matrix<?x8xf32>):
    nvvm.griddepcontrol wait
    %rows = fp8gemm.matrix.size %in[0] : <?x128xf8E4M3FN>
    %again = fp8gemm.matrix.size %in[0] : <?x128xf8E4M3FN>
    %address = fp8gemm.matrix.address %out : <?x8xf32>
    %map = fp8gemm.matrix.tensor_map %in box [64, 128] : !fp8gemm.matrix<?x128xf8E4M3FN>
    llvm.store %rows, %address : i32, !llvm.ptr<1>
    llvm.store %again, %address : i32, !llvm.ptr<1>
  }
  return %d : !result
}
