// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK-LABEL: @tokens
// CHECK: fp8gemm.quantize %arg0 outs(%arg1 scale(%arg2, block = [1, 128]))
// CHECK-SAME: : tensor<?x130xbf16> -> tensor<?x130xf8E4M3FN>, tensor<?x2xf32>
func.func @tokens(%x: tensor<?x130xbf16>, %d: tensor<?x130xf8E4M3FN>, %s: tensor<?x2xf32>) {
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<?x130xbf16> -> tensor<?x130xf8E4M3FN>, tensor<?x2xf32>
  return
}

// CHECK-LABEL: @again
// CHECK: fp8gemm.quantize %arg0 layout(columns) scale(%arg1, block = [1, 32], swizzled) transpose
// CHECK-SAME: outs(%arg2 scale(%arg3, block = [*, *]))
// CHECK-SAME: : tensor<3x129x160xf8E5M2>, tensor<3x2x1024xf8E8M0FNU> -> tensor<3x160x129xi8>, tensor<3x1x1xf8E8M0FNU>
func.func @again(%x: tensor<3x129x160xf8E5M2>, %sx: tensor<3x2x1024xf8E8M0FNU>,
                 %d: tensor<3x160x129xi8>, %s: tensor<3x1x1xf8E8M0FNU>) {
  %r:2 = fp8gemm.quantize %x layout(columns) scale(%sx, block = [1, 32], swizzled) transpose
       outs(%d scale(%s, block = [*, *]))
     : tensor<3x129x160xf8E5M2>, tensor<3x2x1024xf8E8M0FNU> -> tensor<3x160x129xi8>, tensor<3x1x1xf8E8M0FNU>
  return
}

// CHECK-LABEL: @stack
// CHECK: fp8gemm.quantize %arg0, %arg1 outs(%arg2 scale(%arg3, block = [128, 128], packed))
// CHECK-SAME: : tensor<8x513xf32> -> tensor<2x8x513xf8E4M3FN>, tensor<2x8x2xi32>
func.func @stack(%x: tensor<8x513xf32>, %y: tensor<8x513xf32>, %d: tensor<2x8x513xf8E4M3FN>,
                 %s: tensor<2x8x2xi32>) {
  %r:2 = fp8gemm.quantize %x, %y outs(%d scale(%s, block = [128, 128], packed))
     : tensor<8x513xf32> -> tensor<2x8x513xf8E4M3FN>, tensor<2x8x2xi32>
  return
}

// CHECK-LABEL: @groups
// CHECK: fp8gemm.quantize %arg0 transpose groups(ends %arg1) outs(%arg2 scale(%arg3, block = [1, 128]), %arg4)
// CHECK-SAME: : tensor<129x8xf16>, tensor<2xi64> -> tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<2xi32>
func.func @groups(%x: tensor<129x8xf16>, %g: tensor<2xi64>, %d: tensor<8x256xf8E4M3FN>,
                  %s: tensor<8x2xf32>, %p: tensor<2xi32>) {
  %r:3 = fp8gemm.quantize %x transpose groups(ends %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<129x8xf16>, tensor<2xi64> -> tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<2xi32>
  return
}

// CHECK-LABEL: @pack
// CHECK: fp8gemm.pack_scales %arg0 scale(%arg1, block = [*, 128]) outs(%arg2, block = [64, 32], packed)
// CHECK-SAME: : tensor<?x256xi8>, tensor<1x2xbf16> -> tensor<?x2xi32>
func.func @pack(%d: tensor<?x256xi8>, %s: tensor<1x2xbf16>, %init: tensor<?x2xi32>) {
  %r = fp8gemm.pack_scales %d scale(%s, block = [*, 128]) outs(%init, block = [64, 32], packed)
     : tensor<?x256xi8>, tensor<1x2xbf16> -> tensor<?x2xi32>
  return
}
