// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_90a | FileCheck %s
// RUN: fp8-run %s --device=sim --sm-count=4 --target=sm_100a | FileCheck %s

// An f32 result shows that no weight was rounded.
// CHECK: nvfp4: M=83 N=72 K=80
// CHECK-NEXT: correct: {{.*}} (bound 1.00e-05)
func.func @nvfp4(%a: tensor<?x80xbf16>, %b: tensor<72x40xi8>, %sb: tensor<72x5xf8E4M3FN>, %g: tensor<1x1xf32>,
                 %init: tensor<?x72xf32>) -> tensor<?x72xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 16]) global(%g) outs(%init)
     : tensor<?x80xbf16>, tensor<72x40xi8>, tensor<72x5xf8E4M3FN>, tensor<1x1xf32> -> tensor<?x72xf32>
  return %d : tensor<?x72xf32>
}

// CHECK: repacked: M=83 N=72 K=192
// CHECK-NEXT: correct: {{.*}} (bound 1.00e-05)
func.func @repacked(%a: tensor<?x192xf16>, %b: tensor<72x96xi8>, %sb: tensor<72x3xi32>, %init: tensor<?x72xf32>)
    -> tensor<?x72xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 16], repacked) outs(%init)
     : tensor<?x192xf16>, tensor<72x96xi8>, tensor<72x3xi32> -> tensor<?x72xf32>
  return %d : tensor<?x72xf32>
}

// CHECK: dynamic_int4:
// CHECK-NEXT: correct:
func.func @dynamic_int4(%a: tensor<?x?xbf16>, %b: tensor<?x?xi8>, %sb: tensor<?x?xbf16>,
                        %init: tensor<?x?xbf16>) -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a, %b as i4 scale(%sb, block = [1, 64]) outs(%init)
     : tensor<?x?xbf16>, tensor<?x?xi8>, tensor<?x?xbf16> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}

// CHECK: bounded: M=16 N=64 K=256
// CHECK-NEXT: correct:
func.func @bounded(%a: tensor<16x256xf8E4M3FN>, %sa: tensor<16x2xf32>, %b: tensor<64x128xi8>,
                   %sb: tensor<64x8xf8E8M0FNU>, %g: tensor<64x1xf32>, %init: tensor<16x64xbf16>)
    -> tensor<16x64xbf16> {
  %d = fp8gemm.matmul %a scale(%sa, block = [1, 128]),
                      %b as f4E2M1FN scale(%sb, block = [1, 32], bounded) global(%g) outs(%init)
     : tensor<16x256xf8E4M3FN>, tensor<16x2xf32>, tensor<64x128xi8>, tensor<64x8xf8E8M0FNU>, tensor<64x1xf32>
       -> tensor<16x64xbf16>
  return %d : tensor<16x64xbf16>
}

// CHECK: to_mxfp4:
// CHECK-NEXT: correct
func.func @to_mxfp4(%x: tensor<?x96xbf16>, %data: tensor<?x48xi8>, %scales: tensor<?x3xf8E8M0FNU>)
    -> (tensor<?x48xi8>, tensor<?x3xf8E8M0FNU>) {
  %q, %s = fp8gemm.quantize %x outs(%data as f4E2M1FN scale(%scales, block = [1, 32]))
     : tensor<?x96xbf16> -> tensor<?x48xi8>, tensor<?x3xf8E8M0FNU>
  return %q, %s : tensor<?x48xi8>, tensor<?x3xf8E8M0FNU>
}

// CHECK: to_nvfp4:
// CHECK-NEXT: correct
func.func @to_nvfp4(%x: tensor<?x?xf32>, %data: tensor<?x?xi8>, %scales: tensor<?x?xf8E4M3FN>, %g: tensor<1x1xf32>)
    -> (tensor<?x?xi8>, tensor<?x?xf8E4M3FN>, tensor<1x1xf32>) {
  %r:3 = fp8gemm.quantize %x outs(%data as f4E2M1FN scale(%scales, block = [1, 16]) global(%g))
     : tensor<?x?xf32> -> tensor<?x?xi8>, tensor<?x?xf8E4M3FN>, tensor<1x1xf32>
  return %r#0, %r#1, %r#2 : tensor<?x?xi8>, tensor<?x?xf8E4M3FN>, tensor<1x1xf32>
}

// CHECK: layer: T={{.*}} E=3 H=128 I=64 k=2
// CHECK-NEXT: correct:
func.func @layer(%x: tensor<?x128xbf16>, %gate_up: tensor<3x128x64xi8>, %s1: tensor<3x128x4xf8E8M0FNU>,
                 %down: tensor<3x128x32xi8>, %s2: tensor<3x128x4xf8E4M3FN>, %g2: tensor<3x1x1xf32>,
                 %ids: tensor<?x2xi32>, %weights: tensor<?x2xf32>, %init: tensor<?x128xbf16>) -> tensor<?x128xbf16> {
  %y = fp8gemm.moe %x, %gate_up as f4E2M1FN scale(%s1, block = [1, 32]),
                   %down as f4E2M1FN scale(%s2, block = [1, 16]) global(%g2) route(%ids, %weights) outs(%init)
     : tensor<?x128xbf16>, tensor<3x128x64xi8>, tensor<3x128x4xf8E8M0FNU>, tensor<3x128x32xi8>,
       tensor<3x128x4xf8E4M3FN>, tensor<3x1x1xf32>, tensor<?x2xi32>, tensor<?x2xf32> -> tensor<?x128xbf16>
    activation {
    ^bb0(%gate: f32, %up: f32):
      %product = arith.mulf %gate, %up : f32
      fp8gemm.yield %product : f32
    }
  return %y : tensor<?x128xbf16>
}
