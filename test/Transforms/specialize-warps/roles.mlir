// RUN: fp8-opt %s %{to-roles} | FileCheck %s --implicit-check-not=fp8gemm.tile.load --implicit-check-not=fp8gemm.role

!operand = tensor<512x1024xf8E4M3FN>

// One channel for the loads of each block. The loop's has the schedule's stages.
// CHECK: %[[OUTER:.*]] = fp8gemm.channel.create stages 2 : <<1xf32, shared>>
// CHECK: %[[INNER:.*]] = fp8gemm.channel.create stages 5 : <<128x128xf8E4M3FN, {{.*}}>, <128x128xf8E4M3FN, {{.*}}>, <128xf32, shared>>

// CHECK: fp8gemm.warp_specialize
// CHECK: fp8gemm.role <"math", warps = 8, registers = 232>
// CHECK-NEXT: fp8gemm.await_previous_kernel
// CHECK-NEXT: fp8gemm.for_each_tile
// CHECK: %[[ONCE:.*]], %{{.*}} = fp8gemm.channel.wait %[[OUTER]]
// CHECK: scf.for
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:3 = fp8gemm.channel.wait %[[INNER]]
// CHECK: fp8gemm.tile.mma %[[TILES]]#0, %[[TILES]]#1
// CHECK: fp8gemm.channel.release %[[SLOT]]
// CHECK-NEXT: scf.yield
// CHECK: fp8gemm.channel.release %[[ONCE]]

// CHECK: fp8gemm.role <"operands", warps = 1, registers = 40, elected = true>
// CHECK-NEXT: fp8gemm.await_previous_kernel
// CHECK-NEXT: fp8gemm.for_each_tile
// CHECK-NOT: fp8gemm.channel
// CHECK: scf.for %[[K:.*]] = %
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:3 = fp8gemm.channel.acquire %[[INNER]]
// CHECK-NEXT: fp8gemm.async.load {{.*}}, %[[K]]] into %[[TILES]]#0 signal %[[SLOT]] by tma {evict_first}
// CHECK-NEXT: fp8gemm.async.load {{.*}}, %[[K]]] into %[[TILES]]#1 signal %[[SLOT]] by tma :
// CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]

// CHECK: fp8gemm.role <"scales", warps = 1, registers = 40>
// CHECK-NEXT: fp8gemm.await_previous_kernel
// CHECK-NEXT: fp8gemm.for_each_tile
// CHECK: fp8gemm.channel.acquire %[[OUTER]]
// CHECK-NEXT: fp8gemm.async.load_scales {{.*}} block [*, *]
// CHECK-NEXT: fp8gemm.channel.commit
// CHECK-NEXT: scf.for %[[K:.*]] = %
// CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:3 = fp8gemm.channel.acquire %[[INNER]]
// CHECK-NEXT: fp8gemm.async.load_scales {{.*}}, %[[K]]] block [1, 128] step 1 into %[[TILES]]#2
// CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]
func.func @roles(%a: !operand, %rows: tensor<512x8xf32>, %one: tensor<1x1xf32>, %init: tensor<512x512xf32>) {
  %d = fp8gemm.matmul %a scale(%rows, block = [1, 128]), %a scale(%one, block = [*, *]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 128], stages = 5, evict_first = [true, false]>)
     : !operand, tensor<512x8xf32>, !operand, tensor<1x1xf32> -> tensor<512x512xf32>
  return
}
