// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a scale block must have 1, 32, 64, 128 or * rows, but has 16}}
#bad = #fp8gemm<block[16, 128]>

// -----

// expected-error @below {{a scale block must span 32, 64, 128 or * of K, but spans 1}}
#bad = #fp8gemm<block[1, 1]>

// -----

// expected-error @below {{expected a positive size, or `*` for all}}
#bad = #fp8gemm<block[0, 128]>

// -----

// expected-error @below {{a schedule needs `tile = [rows, columns]`}}
#bad = #fp8gemm.schedule<stages = 4>

// -----

// expected-error @below {{a schedule has no field 'warps'; it has tile, }}
#bad = #fp8gemm.schedule<tile = [64, 64], warps = 4>

// -----

// expected-error @below {{stages is given twice}}
#bad = #fp8gemm.schedule<tile = [64, 64], stages = 2, stages = 3>

// -----

// expected-error @below {{tile must be from 8 to 256, but is 512}}
#bad = #fp8gemm.schedule<tile = [64, 512]>

// -----

// expected-error @below {{math_groups must be from 1 to 3, but is 0}}
#bad = #fp8gemm.schedule<tile = [64, 64], math_groups = 0>

// -----

// expected-error @below {{swap must be true or false}}
#bad = #fp8gemm.schedule<tile = [64, 64], swap = 1>

// -----

// expected-error @below {{expected '['}}
#bad = #fp8gemm.schedule<tile = 64>
