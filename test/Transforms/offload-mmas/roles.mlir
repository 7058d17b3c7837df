// RUN: fp8-opt %s --fp8gemm-offload-mmas | FileCheck %s

!floats = tensor<?x?xf32>
!matrix = !fp8gemm.matrix<?x?xf32>
!a = !fp8gemm.tile<128x128xf8E4M3FN>
!b = !fp8gemm.tile<192x128xf8E4M3FN>
!operands = !fp8gemm.channel<!a, !b>
!sum = vector<128x192xf32>

// Two slots of 192 columns fit, so the epilogue of one tile overlaps the MMAs of the next.
// CHECK-LABEL: @whole
//       CHECK: %[[OPERANDS:.*]] = fp8gemm.channel.create stages 1
//       CHECK: %[[SUMS:.*]] = fp8gemm.channel.create stages 2 : <<128x192xf32>>
//       CHECK: math(2)
//   CHECK-NOT:   scf.for
//       CHECK:   %[[SLOT:.*]], %[[TILE:.*]] = fp8gemm.channel.wait %[[SUMS]]
//       CHECK:   %[[ANY:.*]] = arith.cmpi ult
//       CHECK:   %[[SUM:.*]] = fp8gemm.tile.read_accumulator %[[TILE]]{{.*}} if %[[ANY]]
//       CHECK:   fp8gemm.tile.store %[[SUM]]
//  CHECK-NEXT:   fp8gemm.channel.release %[[SLOT]]
//       CHECK: } mma {
//       CHECK:   %[[OUT:.*]], %[[INTO:.*]] = fp8gemm.channel.acquire %[[SUMS]]
//       CHECK:   scf.for %[[K:.*]] = %[[BEGIN:.*]] to
//       CHECK:     %[[IN:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.wait %[[OPERANDS]]
//       CHECK:     %[[KEEP:.*]] = arith.cmpi ne, %[[K]], %[[BEGIN]]
//       CHECK:     fp8gemm.async.accumulate %[[TILES]]#0, %[[TILES]]#1 into %[[INTO]] keep %[[KEEP]]
//  CHECK-NEXT:     fp8gemm.channel.release %[[IN]]
//  CHECK-NEXT:   }
//  CHECK-NEXT:   fp8gemm.channel.commit %[[OUT]]
func.func @whole(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {mma = 2 : i32} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      fp8gemm.for_each_tile in [%c128, %c128, %c128] {
      ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
        %zero = arith.constant dense<0.0> : !sum
        %total = scf.for %k = %begin to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
          %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
          %next = fp8gemm.tile.mma %tiles#0, %tiles#1, %sum : !a, !b -> !sum
          fp8gemm.channel.release %slot
          scf.yield %next : !sum
        }
        fp8gemm.tile.store %total, %out[%row, %column] : !sum, !matrix
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}

// CHECK-LABEL: @promoted
//       CHECK: %[[SUMS:.*]] = fp8gemm.channel.create stages 2
//       CHECK: math(2)
//       CHECK:   scf.for
//  CHECK-NEXT:     %[[SLOT:.*]], %[[TILE:.*]] = fp8gemm.channel.wait %[[SUMS]]
//       CHECK:     %[[PARTIAL:.*]] = fp8gemm.tile.read_accumulator %[[TILE]]
//  CHECK-NEXT:     fp8gemm.tile.promote %{{.*}}, %[[PARTIAL]]
//  CHECK-NEXT:     fp8gemm.channel.release %[[SLOT]]
//  CHECK-NEXT:     scf.yield
//       CHECK: } mma {
//       CHECK:   scf.for
//       CHECK:     %[[OUT:.*]], %[[INTO:.*]] = fp8gemm.channel.acquire %[[SUMS]]
//       CHECK:     fp8gemm.async.accumulate {{.*}} into %[[INTO]] keep %false
//  CHECK-NEXT:     fp8gemm.channel.commit %[[OUT]]
func.func @promoted(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {mma = 2 : i32} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_groups math(2) {
    ^bb0(%group: i32):
      fp8gemm.for_each_tile in [%c128, %c128, %c128] {
      ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
        %zero = arith.constant dense<0.0> : !sum
        %total = scf.for %k = %begin to %end step %c128 iter_args(%sum = %zero) -> !sum : i32 {
          %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
          %partial = fp8gemm.tile.mma %tiles#0, %tiles#1 : !a, !b -> !sum
          %next = fp8gemm.tile.promote %sum, %partial : !sum
          fp8gemm.channel.release %slot
          scf.yield %next : !sum
        }
        fp8gemm.tile.store %total, %out[%row, %column] : !sum, !matrix
      }
    } operands {
    ^bb0:
    } scales {
    ^bb0:
    }
  }
  return
}
