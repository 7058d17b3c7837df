// RUN: fp8-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{a scale block must have 1, 32, 64, 128 or * rows, but has 16}}
#bad = #fp8gemm<block[16, 128]>

// -----

// expected-error @below {{a scale block must span 32, 64, 128 or * of K, or 16 in NVFP4, but spans 1}}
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

// -----

// expected-error @below {{tile_k must be from 64 to 256, but is 512}}
#bad = #fp8gemm.schedule<tile = [64, 64], tile_k = 512>

// -----

// expected-error @below {{no MMA multiplies 'bf16' by 'f8E4M3FN'}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in shared, b = f8E4M3FN in shared, accumulator = f32 in registers>

// -----

// expected-error @below {{no MMA multiplies 'f32' by 'f32'}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 16, a = f32 in shared, b = f32 in shared, accumulator = f32 in registers>

// -----

// expected-error @below {{an MMA of 'i8' accumulates in i32}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 32, a = i8 in shared, b = i8 in shared, accumulator = f32 in registers>

// -----

// expected-error @below {{an MMA of 'bf16' accumulates in f32}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 16, a = bf16 in shared, b = bf16 in shared, accumulator = bf16 in registers>

// -----

// expected-error @below {{only an 8-bit MMA is sparse}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 32, a = bf16 in shared, b = bf16 in shared, accumulator = f32 in registers, sparse = true>

// -----

// expected-error @below {{only one of FP8 takes scales, which are f8E8M0FNU}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 32, a = i8 in shared, b = i8 in shared, accumulator = i32 in registers, scales = f8E8M0FNU>

// -----

// expected-error @below {{this MMA has an m of 16, 64, 128 or 256, and a k of 16}}
#bad = #fp8gemm.mma<wgmma, m = 64, k = 32, a = bf16 in shared, b = bf16 in shared, accumulator = f32 in registers>

// -----

// expected-error @below {{this MMA has an m of 16, 64, 128 or 256}}
#bad = #fp8gemm.mma<wgmma, m = 32, k = 16, a = bf16 in shared, b = bf16 in shared, accumulator = f32 in registers>

// -----

// expected-error @below {{a swizzle has 16, 32, 64 or 128 bytes}}
#bad = #fp8gemm.shared_layout<swizzle = 8>

// -----

// expected-error @below {{and that of metadata 128}}
#bad = #fp8gemm.shared_layout<swizzle = 64, sparse = true, metadata_swizzle = 64>

// -----

// expected-error @below {{a panel has a multiple of 8 rows, up to 256}}
#bad = #fp8gemm.shared_layout<swizzle = 128, panel_rows = 12>

// -----

// expected-error @below {{a sparse tile has one panel, and no pair shares it}}
#bad = #fp8gemm.shared_layout<swizzle = 64, sparse = true, paired = true>

// -----

// expected-error @below {{a layout has 5 bits for the lanes}}
#bad = #fp8gemm.register_layout<elements = [], lanes = [[0, 1]], warps = []>

// -----

// expected-error @below {{each bit of a layout must move by its own power of two along one axis}}
#bad = #fp8gemm.register_layout<elements = [[0, 3]], lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>

// -----

// expected-error @below {{each bit of a layout must move by its own power of two along one axis}}
#bad = #fp8gemm.register_layout<elements = [[32, 1]], lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>

// -----

// expected-error @below {{each bit of a layout must move by its own power of two along one axis}}
#bad = #fp8gemm.register_layout<elements = [[1, 0]], lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = []>

// -----

// expected-error @below {{a role has 1 to 16 warps}}
#bad = #fp8gemm.role<"math", warps = 20>

// -----

// expected-error @below {{and an elected one has 1}}
#bad = #fp8gemm.role<"operands", warps = 2, elected = true>

// -----

// expected-error @below {{a thread's registers are a multiple of 8 from 24 to 256}}
#bad = #fp8gemm.role<"math", warps = 4, registers = 100>

// -----

// expected-error @below {{an allocation has a count from 1 to 32}}
#bad = #fp8gemm.allocation<"stores", count = 0, bytes = 16>

// -----

// expected-error @below {{and at most 1073741824 bytes}}
#bad = #fp8gemm.allocation<"stores", count = 1, bytes = 1073741825>

// -----

// expected-error @below {{only a sparse tile has metadata}}
#bad = #fp8gemm.shared_layout<swizzle = 128, metadata_swizzle = 128>

// -----

// expected-error @below {{the layout leaves a gap before [0, 2]}}
#bad = #fp8gemm.register_layout<elements = [], lanes = [[0, 2], [0, 4], [0, 8], [0, 16], [0, 32]], warps = []>

// -----

// expected-error @below {{lanes or warps must move by 1, 2 and 4 times the skew}}
#bad = #fp8gemm.register_layout<elements = [], lanes = [[1, 0], [2, 0], [4, 0], [8, 0], [16, 0]], warps = [], skew = 8>
