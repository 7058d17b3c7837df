// RUN: %{with-preamble} %s | fp8-opt | FileCheck %s
// RUN: %{with-preamble} %s | fp8-opt --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!channel = !fp8gemm.channel<!fp8_64x128, <64xf32, shared>>

// CHECK-LABEL: @roles
func.func @roles(%a: !fp8gemm.matrix<?x?xf8E4M3FN>, %s: !matrix, %row: i32, %k: i32) {
  // CHECK-NEXT: %[[C:.*]] = fp8gemm.channel.create stages 4 : <<64x128xf8E4M3FN, shared<swizzle = 128>>, <64xf32, shared>>
  %channel = fp8gemm.channel.create stages 4 : !channel
  // CHECK-NEXT: fp8gemm.warp_specialize {
  fp8gemm.warp_specialize {
    // CHECK-NEXT: fp8gemm.role <"math", warps = 8, registers = 232> {
    fp8gemm.role <"math", warps = 8, registers = 232> {
      // CHECK: %[[SLOT:.*]], %{{.*}}:2 = fp8gemm.channel.wait %[[C]]
      %slot, %tiles:2 = fp8gemm.channel.wait %channel : !channel
      // CHECK-NEXT: fp8gemm.channel.release %[[SLOT]]
      fp8gemm.channel.release %slot
    }
    // CHECK: fp8gemm.role <"operands", warps = 1, registers = 40, elected = true> {
    fp8gemm.role <"operands", warps = 1, registers = 40, elected = true> {
      // CHECK-NEXT: %[[SLOT:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.acquire %[[C]]
      %slot, %tiles:2 = fp8gemm.channel.acquire %channel : !channel
      // CHECK-NEXT: fp8gemm.async.load %arg0[%arg2, %arg3] into %[[TILES]]#0 signal %[[SLOT]]
      fp8gemm.async.load %a[%row, %k] into %tiles#0 signal %slot by tma : <?x?xf8E4M3FN>, !fp8_64x128, !fp8gemm.slot
      // CHECK-NEXT: fp8gemm.channel.commit %[[SLOT]]
      fp8gemm.channel.commit %slot
    }
    // CHECK: fp8gemm.role <"scales", warps = 1, registers = 40> {
    fp8gemm.role <"scales", warps = 1, registers = 40> {
      %slot, %tiles:2 = fp8gemm.channel.acquire %channel : !channel
      // CHECK: fp8gemm.async.load_scales %arg1[%arg2, %arg3] block [1, 128] step 1 into %{{.*}}#1 signal %{{.*}} by tma : <?x?xf32>, <64xf32, shared>, !fp8gemm.slot
      fp8gemm.async.load_scales %s[%row, %k] block [1, 128] step 1 into %tiles#1 signal %slot by tma
        : <?x?xf32>, <64xf32, shared>, !fp8gemm.slot
      fp8gemm.channel.commit %slot
    }
  }
  return
}

// CHECK-LABEL: @mma
func.func @mma(%a: !fp8_64x128, %accumulator: tensor<64x64xf32>) {
  // CHECK-NEXT: %[[P:.*]] = fp8gemm.async.mma %arg0, %arg0, %arg1 overwrite using(#mma) : {{.*}} -> <tensor<64x64xf32>>
  %pending = fp8gemm.async.mma %a, %a, %accumulator overwrite using(#wgmma) : !fp8_64x128, !fp8_64x128 -> <tensor<64x64xf32>>
  // CHECK-NEXT: fp8gemm.async.await_mma %[[P]] younger 1
  %product = fp8gemm.async.await_mma %pending younger 1 : <tensor<64x64xf32>>
  return
}

// CHECK-LABEL: @store
func.func @store(%value: tensor<64x32xf32>, %d: !matrix, %i: i32, %buffer: !llvm.ptr<3>) {
  // CHECK-NEXT: fp8gemm.async.store add %arg0, %arg1[%arg2, %arg2] via %arg3 : tensor<64x32xf32>, <?x?xf32>
  fp8gemm.async.store add %value, %d[%i, %i] via %buffer : tensor<64x32xf32>, <?x?xf32>
  // CHECK-NEXT: fp8gemm.async.await_stores younger 3
  fp8gemm.async.await_stores younger 3
  return
}

// CHECK-LABEL: @sparse
func.func @sparse(%m: !fp8gemm.matrix<?x?xi8>, %i: i32, %a: !sparse_64x128, %slot: !fp8gemm.slot) {
  // CHECK-NEXT: fp8gemm.async.load %arg0[%arg1, %arg1] sparse(%arg0 : !fp8gemm.matrix<?x?xi8>) into %arg2 signal %arg3
  fp8gemm.async.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) into %a signal %slot by tma
    : <?x?xi8>, !sparse_64x128, !fp8gemm.slot
  return
}
