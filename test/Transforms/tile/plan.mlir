// RUN: fp8-opt %s --split-input-file %{to-tiles} | FileCheck %s

!operand = tensor<?x?xf8E4M3FN>
!floats = tensor<?x?xf32>

// A large tile takes the producers' registers. A stage has 2 x 16384 of operands, 512 + 16 of scales and two barriers.
// CHECK: #plan = #fp8gemm.plan<roles = [<"math", warps = 8, registers = 232>,
// CHECK-SAME: <"operands", warps = 1, registers = 40, elected = true>, <"scales", warps = 1, registers = 40>,
// CHECK-SAME: <"block_scales", warps = 1, registers = 40>],
// CHECK-SAME: channels = [<"math.step", count = 4, bytes = 33312>, <"math.tile", count = 2, bytes = 16>],
// CHECK-SAME: buffers = [<"stores", count = 2, bytes = 16384>]>
// CHECK: fp8gemm.kernel "matmul" {{.*}}plan = #plan
func.func @blocks(%a: !operand, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a scale(%s, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128], stages = 4, store_buffers = 2>)
     : !operand, !floats, !operand, !floats -> !floats
  return
}

// -----

// A small tile shares the registers evenly. Two warps each receive 16 x 8 floats, and have a barrier.
// CHECK: roles = [<"math", warps = 4>, <"operands", warps = 1, elected = true>, <"scales", warps = 1>],
// CHECK-SAME: <"split_k", count = 1, bytes = 1040>], buffers = []>
func.func @split_k(%a: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 8], split_k = 2, store_buffers = 0>)
     : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

// Without TMA, a whole warp copies the operands.
// CHECK: roles = [<"math", warps = 4>, <"operands", warps = 1>, <"scales", warps = 1>],
module attributes {fp8gemm.target = "sm_89"} {
  func.func @cp_async(%a: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 64]>)
       : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
    return
  }
}

// -----

// The MMAs have a role that reads the operands. Two accumulators of 192 columns fit into tensor memory.
// CHECK: <"mma", warps = 1, {{.*}}elected = true>],
// CHECK-SAME: channels = [<"mma.step", count = 3, bytes = 40976>, <"math.accumulator", count = 2, bytes = 16>,
module attributes {fp8gemm.target = "sm_100a"} {
  func.func @tensor_memory(%a: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
    %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [128, 192], stages = 3>)
       : tensor<?x?xi8>, tensor<?x?xi8> -> tensor<?x?xf32>
    return
  }
}
