// RUN: fp8-opt %s | FileCheck %s
// RUN: fp8-opt %s --mlir-print-op-generic | fp8-opt | fp8-opt | FileCheck %s

// CHECK: @memory(!fp8gemm.matrix<?x56xf8E8M0FNU>, !fp8gemm.tile<8x96xf8E5M2>, !fp8gemm.tile<1xf32>)
func.func private @memory(!fp8gemm.matrix<?x56xf8E8M0FNU>, !fp8gemm.tile<8x96xf8E5M2>, !fp8gemm.tile<1xf32>)

// CHECK: @channel(!fp8gemm.channel<<64x128xf8E4M3FN>, <64xf32>>, !fp8gemm.slot)
func.func private @channel(!fp8gemm.channel<<64x128xf8E4M3FN>, <64xf32>>, !fp8gemm.slot)

// CHECK: @pending(!fp8gemm.pending<vector<64x8xf32>>)
func.func private @pending(!fp8gemm.pending<vector<64x8xf32>>)

// CHECK: @operands(!fp8gemm.matrix<4x?x128xi8>, !fp8gemm.matrix<?xi64>, !fp8gemm.tile<64x128xi8, sparse>)
func.func private @operands(!fp8gemm.matrix<4x?x128xi8>, !fp8gemm.matrix<?xi64>, !fp8gemm.tile<64x128xi8, sparse>)
