// RUN: %{with-preamble} %s | fp8-opt --fp8gemm-offload-mmas | FileCheck %s

#plan = #fp8gemm.plan<roles = [<"math", warps = 8>, <"mma", warps = 1, elected = true>],
  channels = [<"math.accumulator", count = 2, bytes = 16>], buffers = []>
!b = !fp8gemm.tile<192x128xf8E4M3FN, shared<swizzle = 128>>
!operands = !fp8gemm.channel<!fp8_128x128, !b>
!accumulator = tensor<128x192xf32>

// The plan has two slots, so the epilogue of one tile overlaps the MMAs of the next.
// CHECK-LABEL: @whole
//       CHECK: %[[OPERANDS:.*]] = fp8gemm.channel.create stages 1
//       CHECK: %[[ACCUMULATORS:.*]] = fp8gemm.channel.create stages 2 : <<128x192xf32, tmem>>
//       CHECK: fp8gemm.role <"math", warps = 8
//   CHECK-NOT:   scf.for
//       CHECK:   %[[SLOT:.*]], %[[TILE:.*]] = fp8gemm.channel.wait %[[ACCUMULATORS]]
//       CHECK:   %[[ANY:.*]] = arith.cmpi ult
//       CHECK:   %[[ACCUMULATOR:.*]] = fp8gemm.tile.read_accumulator %[[TILE]]{{.*}} if %[[ANY]]
//       CHECK:   fp8gemm.tile.store %[[ACCUMULATOR]]
//  CHECK-NEXT:   fp8gemm.channel.release %[[SLOT]]
//       CHECK: fp8gemm.role <"mma"
//       CHECK:   %[[OUT:.*]], %[[INTO:.*]] = fp8gemm.channel.acquire %[[ACCUMULATORS]]
//       CHECK:   scf.for %[[K:.*]] = %[[BEGIN:.*]] to
//       CHECK:     %[[IN:.*]], %[[TILES:.*]]:2 = fp8gemm.channel.wait %[[OPERANDS]]
//       CHECK:     %[[KEEP:.*]] = arith.cmpi ne, %[[K]], %[[BEGIN]]
//       CHECK:     fp8gemm.async.accumulate %[[TILES]]#0, %[[TILES]]#1 into %[[INTO]] keep %[[KEEP]]
//  CHECK-NEXT:     fp8gemm.channel.release %[[IN]]
//  CHECK-NEXT:   }
//  CHECK-NEXT:   fp8gemm.channel.commit %[[OUT]]
func.func @whole(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        fp8gemm.for_each_tile in [%c128, %c128, %c128] {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
          %zero = arith.constant dense<0.0> : !accumulator
          %total = scf.for %k = %begin to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
            %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
            %next = fp8gemm.tile.mma %tiles#0, %tiles#1, %accumulator using(#tcgen05) : !fp8_128x128, !b -> !accumulator
            fp8gemm.channel.release %slot
            scf.yield %next : !accumulator
          }
          fp8gemm.tile.store %total, %out[%row, %column] : !accumulator, !matrix
        }
      }
    }
  }
  return
}

// CHECK-LABEL: @promoted
//       CHECK: %[[ACCUMULATORS:.*]] = fp8gemm.channel.create stages 2
//       CHECK: fp8gemm.role <"math", warps = 8
//       CHECK:   scf.for
//  CHECK-NEXT:     %[[SLOT:.*]], %[[TILE:.*]] = fp8gemm.channel.wait %[[ACCUMULATORS]]
//       CHECK:     %[[PARTIAL:.*]] = fp8gemm.tile.read_accumulator %[[TILE]]
//  CHECK-NEXT:     fp8gemm.tile.promote %{{.*}}, %[[PARTIAL]]
//  CHECK-NEXT:     fp8gemm.channel.release %[[SLOT]]
//  CHECK-NEXT:     scf.yield
//       CHECK: fp8gemm.role <"mma"
//       CHECK:   scf.for
//       CHECK:     %[[OUT:.*]], %[[INTO:.*]] = fp8gemm.channel.acquire %[[ACCUMULATORS]]
//       CHECK:     fp8gemm.async.accumulate {{.*}} into %[[INTO]] keep %false
//  CHECK-NEXT:     fp8gemm.channel.commit %[[OUT]]
func.func @promoted(%t: !floats) {
  %result = fp8gemm.kernel "k" outs(%t : !floats) -> !floats attributes {plan = #plan} {
  ^bb0(%out: !matrix):
    %c128 = arith.constant 128 : i32
    %channel = fp8gemm.channel.create stages 1 : !operands
    fp8gemm.warp_specialize {
      fp8gemm.role <"math", warps = 8> {
        fp8gemm.for_each_tile in [%c128, %c128, %c128] {
        ^bb0(%row: i32, %column: i32, %begin: i32, %end: i32):
          %zero = arith.constant dense<0.0> : !accumulator
          %total = scf.for %k = %begin to %end step %c128 iter_args(%accumulator = %zero) -> !accumulator : i32 {
            %slot, %tiles:2 = fp8gemm.channel.wait %channel : !operands
            %partial = fp8gemm.tile.mma %tiles#0, %tiles#1 using(#tcgen05) : !fp8_128x128, !b -> !accumulator
            %next = fp8gemm.tile.promote %accumulator, %partial : !accumulator
            fp8gemm.channel.release %slot
            scf.yield %next : !accumulator
          }
          fp8gemm.tile.store %total, %out[%row, %column] : !accumulator, !matrix
        }
      }
    }
  }
  return
}
