// RUN: %{with-preamble} %s | fp8-opt | FileCheck %s
// RUN: %{with-preamble} %s | fp8-opt --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

!accumulator = tensor<64x64xf32>

// CHECK-LABEL: @loop
func.func @loop(%m: i32, %n: i32, %k: i32) {
  // CHECK-NEXT: fp8gemm.for_each_tile in[%arg0, %arg1, %arg2] {
  fp8gemm.for_each_tile in [%m, %n, %k] {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
  }
  return
}

// CHECK-LABEL: @loads
func.func @loads(%a: !fp8gemm.matrix<?x?xf8E4M3FN>, %s: !fp8gemm.matrix<?x?xbf16>, %row: i32, %k: i32) {
  // CHECK-NEXT: %[[T:.*]] = fp8gemm.tile.load %arg0[%arg2, %arg3] {evict_first, multicast = 2 : i64} : <?x?xf8E4M3FN> -> <64x128xf8E4M3FN, shared<swizzle = 128>>
  %tile = fp8gemm.tile.load %a[%row, %k] {evict_first, multicast = 2} : <?x?xf8E4M3FN> -> !fp8_64x128
  // CHECK-NEXT: fp8gemm.tile.slice %[[T]][%arg2, 96] : <64x128xf8E4M3FN, shared<swizzle = 128>> -> <8x32xf8E4M3FN, shared<swizzle = 128>>
  %slice = fp8gemm.tile.slice %tile[%row, 96] : !fp8_64x128 -> <8x32xf8E4M3FN, shared<swizzle = 128>>
  // CHECK-NEXT: %[[S:.*]] = fp8gemm.tile.load_scales %arg1[%arg2, %arg3] block [32, *] step 32 : <?x?xbf16> -> <2xf32, shared>
  %scales = fp8gemm.tile.load_scales %s[%row, %k] block [32, *] step 32 : <?x?xbf16> -> <2xf32, shared>
  // CHECK-NEXT: fp8gemm.tile.broadcast %[[S]][%arg2] over columns step 32 : <2xf32, shared> -> tensor<64x64xf32>
  %spread = fp8gemm.tile.broadcast %scales[%row] over columns step 32 : <2xf32, shared> -> !accumulator
  return
}

// CHECK-LABEL: @products
func.func @products(%a: !fp8_64x128, %accumulator: !accumulator, %s: !matrix, %i: i32) {
  // CHECK-NEXT: fp8gemm.tile.scaled_mma %arg0, %arg0 scale(%arg2 : !fp8gemm.matrix<?x?xf32>, [1, 128]), %arg1 at[%arg3, %arg3, %arg3]
  %scaled = fp8gemm.tile.scaled_mma %a, %a scale(%s : !matrix, [1, 128]), %accumulator
            at [%i, %i, %i] using(#wgmma) : !fp8_64x128, !fp8_64x128 -> !accumulator
  // CHECK-NEXT: %[[P:.*]] = fp8gemm.tile.mma %arg0, %arg0 using(#mma) : !fp8gemm.tile<64x128xf8E4M3FN, shared<swizzle = 128>>, <64x128xf8E4M3FN, shared<swizzle = 128>> -> tensor<64x64xf32>
  %partial = fp8gemm.tile.mma %a, %a using(#wgmma) : !fp8_64x128, !fp8_64x128 -> !accumulator
  // CHECK-NEXT: %[[Q:.*]] = fp8gemm.tile.mma %arg0, %arg0, %arg1 using(#mma) :
  %added = fp8gemm.tile.mma %a, %a, %accumulator using(#wgmma) : !fp8_64x128, !fp8_64x128 -> !accumulator
  // CHECK-NEXT: fp8gemm.tile.promote %arg1, %[[P]] scale(%[[Q]]) : tensor<64x64xf32>
  %promoted = fp8gemm.tile.promote %accumulator, %partial scale(%added) : !accumulator
  // CHECK-NEXT: fp8gemm.tile.reduce_split_k %arg1 over 4 : (tensor<64x64xf32>) -> tensor<64x64xf32>
  %total = fp8gemm.tile.reduce_split_k %accumulator over 4 : (!accumulator) -> !accumulator
  return
}

// CHECK-LABEL: @results
func.func @results(%d: !matrix, %row: i32, %column: i32) {
  // CHECK-NEXT: %[[OLD:.*]] = fp8gemm.tile.read %arg0[%arg1, %arg2] : <?x?xf32> -> tensor<64x64xf32>
  %old = fp8gemm.tile.read %d[%row, %column] : <?x?xf32> -> !accumulator
  // CHECK-NEXT: %[[PART:.*]] = fp8gemm.tile.extract %[[OLD]][56] : tensor<64x64xf32> -> tensor<64x8xf32>
  %part = fp8gemm.tile.extract %old[56] : !accumulator -> tensor<64x8xf32>
  // CHECK-NEXT: fp8gemm.tile.store add %[[PART]], %arg0[%arg1, %arg2] : tensor<64x8xf32>, <?x?xf32>
  fp8gemm.tile.store add %part, %d[%row, %column] : tensor<64x8xf32>, <?x?xf32>
  return
}

// CHECK-LABEL: @groups
func.func @groups(%d: !fp8gemm.matrix<4x8x?xf32>, %ends: !fp8gemm.matrix<4xi32>, %i: i32) {
  // CHECK-NEXT: fp8gemm.for_each_tile in[%arg2, %arg2, %arg2] groups(%arg2, ends %arg1 : !fp8gemm.matrix<4xi32> over columns) {
  fp8gemm.for_each_tile in [%i, %i, %i] groups(%i, ends %ends : !fp8gemm.matrix<4xi32> over columns) {
  ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32, %group: i32, %group_end: i32):
    // CHECK: %[[ONE:.*]] = fp8gemm.matrix.group %arg0[%arg7] : <4x8x?xf32>
    %one = fp8gemm.matrix.group %d[%group] : <4x8x?xf32>
    // CHECK-NEXT: %[[TURNED:.*]] = fp8gemm.matrix.transpose %[[ONE]] : <8x?xf32>
    %turned = fp8gemm.matrix.transpose %one : <8x?xf32>
    // CHECK-NEXT: fp8gemm.matrix.clip %[[TURNED]] columns to %arg8 : <?x8xf32>
    %clipped = fp8gemm.matrix.clip %turned columns to %group_end : <?x8xf32>
  }
  return
}

// CHECK-LABEL: @sparse
func.func @sparse(%m: !fp8gemm.matrix<?x?xi8>, %b: !fp8gemm.tile<8x128xi8, shared<swizzle = 128>>, %i: i32) {
  // CHECK-NEXT: %[[A:.*]] = fp8gemm.tile.load %arg0[%arg2, %arg2] sparse(%arg0 : !fp8gemm.matrix<?x?xi8>)
  %a = fp8gemm.tile.load %m[%i, %i] sparse(%m : !fp8gemm.matrix<?x?xi8>) : <?x?xi8> -> !sparse_64x128
  // CHECK-NEXT: fp8gemm.tile.mma %[[A]], %arg1 using(#mma1) : !fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>, <8x128xi8, shared<swizzle = 128>> -> tensor<64x8xi32>
  %accumulator = fp8gemm.tile.mma %a, %b using(#wgmma_sparse) : !sparse_64x128, <8x128xi8, shared<swizzle = 128>> -> tensor<64x8xi32>
  return
}

// CHECK-LABEL: @epilogue
func.func @epilogue(%v: !accumulator, %s: !fp8gemm.matrix<?x?xf8E8M0FNU>, %i: i32) {
  // CHECK-NEXT: fp8gemm.tile.iota %arg2 over columns : tensor<64x64xi32>
  %index = fp8gemm.tile.iota %i over columns : tensor<64x64xi32>
  // CHECK-NEXT: %[[AMAX:.*]] = fp8gemm.tile.reduce max %arg0 block [1, 32] :
  %amax = fp8gemm.tile.reduce max %v block [1, 32] : (!accumulator) -> !accumulator
  // CHECK-NEXT: %[[SCALE:.*]] = fp8gemm.tile.fit_scale %[[AMAX]] for i8 : {{.*}} -> tensor<64x64xf8E8M0FNU>
  %scale = fp8gemm.tile.fit_scale %amax for i8 : !accumulator -> tensor<64x64xf8E8M0FNU>
  // CHECK-NEXT: fp8gemm.tile.narrow %arg0, %[[AMAX]] power_of_two : {{.*}} -> tensor<64x64xi8>
  %narrow = fp8gemm.tile.narrow %v, %amax power_of_two : !accumulator -> tensor<64x64xi8>
  // CHECK-NEXT: fp8gemm.tile.store_blocks %[[SCALE]], %arg1[%arg2, %arg2] block [1, 32] :
  fp8gemm.tile.store_blocks %scale, %s[%i, %i] block [1, 32] : tensor<64x64xf8E8M0FNU>, <?x?xf8E8M0FNU>
  return
}
