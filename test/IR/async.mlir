// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!tile = !fp8gemm.tile<64x128xf8E4M3FN>
!channel = !fp8gemm.channel<!tile, <64xf32>>

// CHECK-LABEL: @roles
func.func @roles(%a: !fp8gemm.matrix<?x?xf8E4M3FN>, %s: !fp8gemm.matrix<?x?xf32>, %row: i32, %k: i32) {
  // CHECK-NEXT: %[[C:.*]] = fp8gemm.channel.create stages 4 : <<64x128xf8E4M3FN>, <64xf32>>
  %channel = fp8gemm.channel.create stages 4 : !channel
  // CHECK-NEXT: fp8gemm.warp_groups attributes {math_registers = 232 : i64, producer_registers = 40 : i64} math(2) {
  fp8gemm.warp_groups attributes {math_registers = 232, producer_registers = 40} math(2) {
  ^bb0(%group: i32):
    // CHECK: %[[SLOT:.*]], %{{.*}}:2 = fp8gemm.channel.wait %[[C]]
    %slot, %tiles:2 = fp8gemm.channel.wait %channel : !channel
    // CHECK-NEXT: fp8gemm.channel.release %[[SLOT]]
    fp8gemm.channel.release %slot
  // CHECK-NEXT: } operands {
  } operands {
    // CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[C]]
    %slot, %tiles:2 = fp8gemm.channel.acquire %channel : !channel
    // CHECK-NEXT: fp8gemm.async.load %arg0[%arg2, %arg3] into %[[TILES]]#0 signal %[[SLOT]]
    fp8gemm.async.load %a[%row, %k] into %tiles#0 signal %slot : <?x?xf8E4M3FN>, !tile, !fp8gemm.slot
    // CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]
    fp8gemm.channel.commit %slot
  // CHECK-NEXT: } scales {
  } scales {
    %slot, %tiles:2 = fp8gemm.channel.acquire %channel : !channel
    // CHECK: fp8gemm.async.load_scales %arg1[%arg2, %arg3] block [1, 128] step 1 into %{{.*}}#1 signal %{{.*}} : <?x?xf32>, <64xf32>, !fp8gemm.slot
    fp8gemm.async.load_scales %s[%row, %k] block [1, 128] step 1 into %tiles#1 signal %slot
      : <?x?xf32>, <64xf32>, !fp8gemm.slot
    fp8gemm.channel.commit %slot
  }
  return
}

// CHECK-LABEL: @mma
func.func @mma(%a: !tile, %sum: vector<64x64xf32>) {
  // CHECK-NEXT: %[[P:.*]] = fp8gemm.async.mma %arg0, %arg0, %arg1 overwrite : {{.*}} -> <vector<64x64xf32>>
  %pending = fp8gemm.async.mma %a, %a, %sum overwrite : !tile, !tile -> <vector<64x64xf32>>
  // CHECK-NEXT: fp8gemm.async.await_mma %[[P]] younger 1
  %product = fp8gemm.async.await_mma %pending younger 1 : <vector<64x64xf32>>
  return
}

// CHECK-LABEL: @store
func.func @store(%value: vector<64x32xf32>, %d: !fp8gemm.matrix<?x?xf32>, %i: i32, %buffer: !llvm.ptr<3>) {
  // CHECK-NEXT: fp8gemm.async.store add %arg0, %arg1[%arg2, %arg2] via %arg3 : vector<64x32xf32>, <?x?xf32>
  fp8gemm.async.store add %value, %d[%i, %i] via %buffer : vector<64x32xf32>, <?x?xf32>
  // CHECK-NEXT: fp8gemm.async.await_stores younger 3
  fp8gemm.async.await_stores younger 3
  return
}

// CHECK-LABEL: @sparse
func.func @sparse(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %a: !fp8gemm.tile<64x128xi8, sparse>, %slot: !fp8gemm.slot) {
  // CHECK-NEXT: fp8gemm.async.load %arg0[%arg1, %arg1] sparse(%arg0 : !fp8gemm.matrix<?x?xi8>) into %arg2 signal %arg3
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %a signal %slot
    : <?x?xi8>, <64x128xi8, sparse>, !fp8gemm.slot
  return
}
