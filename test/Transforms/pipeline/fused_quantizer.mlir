// RUN: fp8-opt %s %{to-roles} --fp8gemm-split-fragments --fp8gemm-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=fp8gemm.quantize

!source = tensor<4096x4096xbf16>
!data = tensor<4096x4096xf8E4M3FN>
!scales = tensor<32x32xf32>
!a = tensor<?x4096xf8E4M3FN>
!result = tensor<?x4096xbf16>

// The 16-bit block's slot is free as soon as the block is in registers.
//      CHECK: fp8gemm.role <"convert", warps = 4
//      CHECK:   %[[BLOCK:.*]] = fp8gemm.tile.to_registers
// CHECK-NEXT:   fp8gemm.channel.release
// CHECK-NEXT:   %[[AMAX:.*]] = fp8gemm.tile.amax %[[BLOCK]]
//      CHECK:   fp8gemm.channel.acquire
//      CHECK:   %[[DATA:.*]] = fp8gemm.tile.narrow %[[BLOCK]], %[[AMAX]]
// CHECK-NEXT:   fp8gemm.async.write %[[DATA]]
// CHECK-NEXT:   fp8gemm.channel.commit

// The weights are loaded first.
//      CHECK: fp8gemm.role <"operands"
//      CHECK:   fp8gemm.async.load {{.*}}bf16
//      CHECK:   fp8gemm.async.load {{.*}}f8E4M3FN
func.func @f(%a: !a, %w: !source, %init: !result) -> (!result) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %b, %sb = fp8gemm.quantize %w outs(%data scale(%scales, block = [128, 128])) : !source -> !data, !scales
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [256, 128], fuse_quantizer = true>)
     : !a, !data, !scales -> !result
  return %d : !result
}
