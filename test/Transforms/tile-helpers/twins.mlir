// RUN: fp8-opt %s --fp8gemm-tile-helpers | FileCheck %s
// RUN: fp8-run %s --device=sim | FileCheck %s --check-prefix=RESULT

// RESULT-COUNT-2: correct

!x = tensor<200x256xbf16>
!data = tensor<200x256xf8E4M3FN>
!scales = tensor<200x2xf32>
!turned = tensor<256x200xf8E4M3FN>
!turned_scales = tensor<256x2xf32>

// CHECK-LABEL: @one_pass
// CHECK: fp8gemm.tile.read
// CHECK-NOT: fp8gemm.tile.read
// CHECK: fp8gemm.tile.store {{.*}} run 8 {turned}
// CHECK-NOT: fp8gemm.kernel
func.func @one_pass(%x: !x, %q: !data, %s: !scales, %tq: !turned, %ts: !turned_scales)
    -> (!data, !scales, !turned, !turned_scales) {
  %a:2 = fp8gemm.quantize %x outs(%q scale(%s, block = [1, 128])) : !x -> !data, !scales
  %b:2 = fp8gemm.quantize %x transpose outs(%tq scale(%ts, block = [1, 128])) : !x -> !turned, !turned_scales
  return %a#0, %a#1, %b#0, %b#1 : !data, !scales, !turned, !turned_scales
}

// CHECK-LABEL: @used_in_between
// CHECK-COUNT-3: fp8gemm.kernel "quantize"
func.func @used_in_between(%x: !x, %q: !data, %s: !scales, %tq: !turned, %ts: !turned_scales)
    -> (!data, !scales, !turned, !turned_scales) {
  %data = tensor.empty() : !data
  %scales = tensor.empty() : !scales
  %a:2 = fp8gemm.quantize %x outs(%data scale(%scales, block = [1, 128])) : !x -> !data, !scales
  %c:2 = fp8gemm.quantize %a#0 scale(%a#1, block = [1, 128]) outs(%q scale(%s, block = [1, 128]))
       : !data, !scales -> !data, !scales
  %b:2 = fp8gemm.quantize %x transpose outs(%tq scale(%ts, block = [1, 128])) : !x -> !turned, !turned_scales
  return %c#0, %c#1, %b#0, %b#1 : !data, !scales, !turned, !turned_scales
}
