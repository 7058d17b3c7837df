// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK: @memory(!fp8gemm.matrix<?x56xf8E8M0FNU>, !fp8gemm.tile<8x96xf8E5M2, shared<swizzle = 128>>, !fp8gemm.tile<1xf32, shared>)
func.func private @memory(!fp8gemm.matrix<?x56xf8E8M0FNU>, !fp8gemm.tile<8x96xf8E5M2, shared<swizzle = 128>>, !fp8gemm.tile<1xf32, shared>)

// CHECK: @channel(!fp8gemm.channel<<64x128xf8E4M3FN, shared<swizzle = 128>>, <64xf32, shared>>, !fp8gemm.slot)
func.func private @channel(!fp8gemm.channel<<64x128xf8E4M3FN, shared<swizzle = 128>>, <64xf32, shared>>, !fp8gemm.slot)

// CHECK: @pending(!fp8gemm.pending<tensor<64x8xf32>>)
func.func private @pending(!fp8gemm.pending<tensor<64x8xf32>>)

// CHECK: @operands(!fp8gemm.matrix<4x?x128xi8>, !fp8gemm.matrix<?xi64>, !fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>)
func.func private @operands(!fp8gemm.matrix<4x?x128xi8>, !fp8gemm.matrix<?xi64>, !fp8gemm.tile<64x128xi8, shared<swizzle = 64, sparse = true>>)

// CHECK: @widths(!fp8gemm.tile<8x64xi4, shared<swizzle = 32>>, !fp8gemm.tile<8x128xbf16, shared<swizzle = 128, panel_rows = 8>>)
func.func private @widths(!fp8gemm.tile<8x64xi4, shared<swizzle = 32>>,
                          !fp8gemm.tile<8x128xbf16, shared<swizzle = 128, panel_rows = 8>>)

// CHECK: @accumulator(!fp8gemm.tile<128x256xf32, tmem>)
func.func private @accumulator(!fp8gemm.tile<128x256xf32, tmem>)
