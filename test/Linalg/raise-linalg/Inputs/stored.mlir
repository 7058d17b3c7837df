// Written by --fp8gemm-lower-to-linalg. Users keep such files, so this is never written again.
#map = affine_map<(d0) -> (d0)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d2 floordiv 128)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d3, d1, d2)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d3, d1 floordiv 128, d2 floordiv 128)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1)>
#map7 = affine_map<(d0, d1) -> (d0, d1)>
#map8 = affine_map<(d0, d1) -> (d0)>
#map9 = affine_map<(d0, d1, d2) -> (d0, d2)>
#map10 = affine_map<(d0, d1, d2) -> (d0, d2 floordiv 128)>
#map11 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map12 = affine_map<(d0, d1, d2) -> (d1 floordiv 128, d2 floordiv 128)>
#map13 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map14 = affine_map<(d0, d1) -> (d0, 0, d1)>
#map15 = affine_map<(d0, d1) -> (d0, 1, d1)>
module {
  func.func @grouped_counts(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x768x2048xf8E4M3FN>, %arg3: tensor<4x6x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xbf16>) -> tensor<?x768xbf16> {
    %0 = call @fp8gemm_matmul_0(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5) : (tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>, tensor<4xi32>, tensor<?x768xbf16>) -> tensor<?x768xbf16>
    return %0 : tensor<?x768xbf16>
  }
  func.func @sparse_e8m0(%arg0: tensor<?x4096xf8E4M3FN>, %arg1: tensor<?x32xf8E8M0FNU>, %arg2: tensor<1024x2048xf8E4M3FN>, %arg3: tensor<128x4096xi8>, %arg4: tensor<8x32xf8E8M0FNU>, %arg5: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> {
    %0 = call @fp8gemm_matmul_1(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5) : (tensor<?x4096xf8E4M3FN>, tensor<?x32xf8E8M0FNU>, tensor<1024x2048xf8E4M3FN>, tensor<128x4096xi8>, tensor<8x32xf8E8M0FNU>, tensor<?x1024xbf16>) -> tensor<?x1024xbf16>
    return %0 : tensor<?x1024xbf16>
  }
  func.func @swiglu(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x1536x2048xf8E4M3FN>, %arg3: tensor<4x12x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xf8E4M3FN>, %arg6: tensor<?x6xf32>) -> (tensor<?x768xf8E4M3FN>, tensor<?x6xf32>) {
    %0:2 = call @fp8gemm_matmul_2(%arg0, %arg1, %arg2, %arg3, %arg4, %arg5, %arg6) : (tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x1536x2048xf8E4M3FN>, tensor<4x12x16xf32>, tensor<4xi32>, tensor<?x768xf8E4M3FN>, tensor<?x6xf32>) -> (tensor<?x768xf8E4M3FN>, tensor<?x6xf32>)
    return %0#0, %0#1 : tensor<?x768xf8E4M3FN>, tensor<?x6xf32>
  }
  func.func @quantize(%arg0: tensor<?x7168xbf16>, %arg1: tensor<?x7168xf8E4M3FN>, %arg2: tensor<?x56xf32>) -> (tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>) {
    %0:2 = call @fp8gemm_quantize_3(%arg0, %arg1, %arg2) : (tensor<?x7168xbf16>, tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>) -> (tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>)
    return %0#0, %0#1 : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>
  }
  func.func @pack_scales(%arg0: tensor<576x7168xf8E4M3FN>, %arg1: tensor<5x56xf32>, %arg2: tensor<5x28672xf8E8M0FNU>) -> tensor<5x28672xf8E8M0FNU> {
    %0 = call @fp8gemm_pack_scales_4(%arg0, %arg1, %arg2) : (tensor<576x7168xf8E4M3FN>, tensor<5x56xf32>, tensor<5x28672xf8E8M0FNU>) -> tensor<5x28672xf8E8M0FNU>
    return %0 : tensor<5x28672xf8E8M0FNU>
  }
  func.func @compress(%arg0: tensor<?x7168xf8E4M3FN>, %arg1: tensor<?x3584xf8E4M3FN>, %arg2: tensor<?x7168xi8>, %arg3: tensor<?x1xi32>) -> (tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>) {
    %0:3 = call @fp8gemm_compress_5(%arg0, %arg1, %arg2, %arg3) : (tensor<?x7168xf8E4M3FN>, tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>) -> (tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>)
    return %0#0, %0#1, %0#2 : tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>
  }
  func.func private @fp8gemm_matmul_0(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x768x2048xf8E4M3FN>, %arg3: tensor<4x6x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xbf16>) -> tensor<?x768xbf16> attributes {fp8gemm.lowered_from = "func.func @matmul(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x768x2048xf8E4M3FN>, %arg3: tensor<4x6x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xbf16>) -> tensor<?x768xbf16> { %result = fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 scale(%arg3, block = [128, 128]) groups(counts %arg4) outs(%arg5) : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>, tensor<4xi32> -> tensor<?x768xbf16> return %result : tensor<?x768xbf16> }"} {
    %cst = arith.constant 0.000000e+00 : f32
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg5, %c0 : tensor<?x768xbf16>
    %0 = tensor.empty(%dim) : tensor<?xindex>
    %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<?xindex>) {
    ^bb0(%out: index):
      %7 = linalg.index 0 : index
      %8:2 = scf.for %arg6 = %c0 to %c4 step %c1 iter_args(%arg7 = %c0, %arg8 = %c0) -> (index, index) {
        %extracted = tensor.extract %arg4[%arg6] : tensor<4xi32>
        %9 = arith.index_cast %extracted : i32 to index
        %10 = arith.maxsi %9, %c0 : index
        %11 = arith.minui %10, %dim : index
        %12 = arith.addi %arg7, %11 : index
        %13 = arith.minui %12, %dim : index
        %14 = arith.cmpi ult, %7, %13 : index
        %15 = arith.addi %arg6, %c1 : index
        %16 = arith.select %14, %arg8, %15 : index
        scf.yield %13, %16 : index, index
      }
      linalg.yield %8#1 : index
    } -> tensor<?xindex>
    %2 = tensor.empty(%dim) : tensor<?x768xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<?x768xf32>) -> tensor<?x768xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%arg0, %arg1, %arg2, %arg3, %1 : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x768x2048xf8E4M3FN>, tensor<4x6x16xf32>, tensor<?xindex>) outs(%3 : tensor<?x768xf32>) {
    ^bb0(%in: f8E4M3FN, %in_0: f32, %in_1: f8E4M3FN, %in_2: f32, %in_3: index, %out: f32):
      %7 = arith.extf %in : f8E4M3FN to f32
      %8 = arith.mulf %7, %in_0 : f32
      %9 = arith.extf %in_1 : f8E4M3FN to f32
      %10 = arith.mulf %9, %in_2 : f32
      %11 = arith.mulf %8, %10 : f32
      %12 = arith.addf %out, %11 : f32
      %13 = linalg.index 3 : index
      %14 = arith.cmpi eq, %in_3, %13 : index
      %15 = arith.select %14, %12, %out : f32
      linalg.yield %15 : f32
    } -> tensor<?x768xf32>
    %5 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<?x768xf32>) outs(%arg5 : tensor<?x768xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %7 = arith.truncf %in : f32 to bf16
      linalg.yield %7 : bf16
    } -> tensor<?x768xbf16>
    %6 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%5, %1 : tensor<?x768xbf16>, tensor<?xindex>) outs(%arg5 : tensor<?x768xbf16>) {
    ^bb0(%in: bf16, %in_0: index, %out: bf16):
      %7 = arith.cmpi ult, %in_0, %c4 : index
      %8 = arith.select %7, %in, %out : bf16
      linalg.yield %8 : bf16
    } -> tensor<?x768xbf16>
    return %6 : tensor<?x768xbf16>
  }
  func.func private @fp8gemm_matmul_1(%arg0: tensor<?x4096xf8E4M3FN>, %arg1: tensor<?x32xf8E8M0FNU>, %arg2: tensor<1024x2048xf8E4M3FN>, %arg3: tensor<128x4096xi8>, %arg4: tensor<8x32xf8E8M0FNU>, %arg5: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> attributes {fp8gemm.lowered_from = "func.func @matmul(%arg0: tensor<?x4096xf8E4M3FN>, %arg1: tensor<?x32xf8E8M0FNU>, %arg2: tensor<1024x2048xf8E4M3FN>, %arg3: tensor<128x4096xi8>, %arg4: tensor<8x32xf8E8M0FNU>, %arg5: tensor<?x1024xbf16>) -> tensor<?x1024xbf16> { %result = fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 sparse(%arg3) scale(%arg4, block = [128, 128]) outs(%arg5) : tensor<?x4096xf8E4M3FN>, tensor<?x32xf8E8M0FNU>, tensor<1024x2048xf8E4M3FN>, tensor<128x4096xi8>, tensor<8x32xf8E8M0FNU> -> tensor<?x1024xbf16> return %result : tensor<?x1024xbf16> }"} {
    %cst = arith.constant 0.000000e+00 : f32
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c4_i8 = arith.constant 4 : i8
    %cst_0 = arith.constant 0.000000e+00 : f8E4M3FN
    %c2 = arith.constant 2 : index
    %c16 = arith.constant 16 : index
    %c8 = arith.constant 8 : index
    %c128 = arith.constant 128 : index
    %c4 = arith.constant 4 : index
    %0 = tensor.empty() : tensor<1024x4096xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%0 : tensor<1024x4096xf8E4M3FN>) {
    ^bb0(%out: f8E4M3FN):
      %6 = linalg.index 0 : index
      %7 = linalg.index 1 : index
      %8 = arith.divui %7, %c4 : index
      %9 = arith.divui %7, %c128 : index
      %10 = arith.muli %9, %c128 : index
      %11 = arith.remui %6, %c8 : index
      %12 = arith.muli %11, %c16 : index
      %13 = arith.addi %10, %12 : index
      %14 = arith.divui %8, %c2 : index
      %15 = arith.remui %14, %c16 : index
      %16 = arith.addi %13, %15 : index
      %17 = arith.divui %6, %c8 : index
      %extracted = tensor.extract %arg3[%17, %16] : tensor<128x4096xi8>
      %18 = arith.remui %8, %c2 : index
      %19 = arith.muli %18, %c4 : index
      %20 = arith.index_cast %19 : index to i8
      %21 = arith.shrui %extracted, %20 : i8
      %22 = arith.remui %7, %c4 : index
      %23 = arith.index_cast %22 : index to i8
      %24 = arith.remui %21, %c4_i8 : i8
      %25 = arith.cmpi eq, %24, %23 : i8
      %26 = arith.muli %8, %c2 : index
      %extracted_1 = tensor.extract %arg2[%6, %26] : tensor<1024x2048xf8E4M3FN>
      %27 = arith.select %25, %extracted_1, %cst_0 : f8E4M3FN
      %28 = arith.divui %21, %c4_i8 : i8
      %29 = arith.remui %28, %c4_i8 : i8
      %30 = arith.cmpi eq, %29, %23 : i8
      %31 = arith.addi %26, %c1 : index
      %extracted_2 = tensor.extract %arg2[%6, %31] : tensor<1024x2048xf8E4M3FN>
      %32 = arith.select %30, %extracted_2, %27 : f8E4M3FN
      linalg.yield %32 : f8E4M3FN
    } -> tensor<1024x4096xf8E4M3FN>
    %dim = tensor.dim %arg5, %c0 : tensor<?x1024xbf16>
    %2 = tensor.empty(%dim) : tensor<?x1024xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<?x1024xf32>) -> tensor<?x1024xf32>
    %4 = linalg.generic {indexing_maps = [#map9, #map10, #map11, #map12, #map13], iterator_types = ["parallel", "parallel", "reduction"]} ins(%arg0, %arg1, %1, %arg4 : tensor<?x4096xf8E4M3FN>, tensor<?x32xf8E8M0FNU>, tensor<1024x4096xf8E4M3FN>, tensor<8x32xf8E8M0FNU>) outs(%3 : tensor<?x1024xf32>) {
    ^bb0(%in: f8E4M3FN, %in_1: f8E8M0FNU, %in_2: f8E4M3FN, %in_3: f8E8M0FNU, %out: f32):
      %6 = arith.extf %in : f8E4M3FN to f32
      %7 = arith.extf %in_1 : f8E8M0FNU to f32
      %8 = arith.mulf %6, %7 : f32
      %9 = arith.extf %in_2 : f8E4M3FN to f32
      %10 = arith.extf %in_3 : f8E8M0FNU to f32
      %11 = arith.mulf %9, %10 : f32
      %12 = arith.mulf %8, %11 : f32
      %13 = arith.addf %out, %12 : f32
      linalg.yield %13 : f32
    } -> tensor<?x1024xf32>
    %5 = linalg.generic {indexing_maps = [#map7, #map7], iterator_types = ["parallel", "parallel"]} ins(%4 : tensor<?x1024xf32>) outs(%arg5 : tensor<?x1024xbf16>) {
    ^bb0(%in: f32, %out: bf16):
      %6 = arith.truncf %in : f32 to bf16
      linalg.yield %6 : bf16
    } -> tensor<?x1024xbf16>
    return %5 : tensor<?x1024xbf16>
  }
  func.func private @fp8gemm_matmul_2(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x1536x2048xf8E4M3FN>, %arg3: tensor<4x12x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xf8E4M3FN>, %arg6: tensor<?x6xf32>) -> (tensor<?x768xf8E4M3FN>, tensor<?x6xf32>) attributes {fp8gemm.lowered_from = "func.func @matmul(%arg0: tensor<?x2048xf8E4M3FN>, %arg1: tensor<?x16xf32>, %arg2: tensor<4x1536x2048xf8E4M3FN>, %arg3: tensor<4x12x16xf32>, %arg4: tensor<4xi32>, %arg5: tensor<?x768xf8E4M3FN>, %arg6: tensor<?x6xf32>) -> (tensor<?x768xf8E4M3FN>, tensor<?x6xf32>) { %result, %result_scale = fp8gemm.matmul %arg0 scale(%arg1, block = [1, 128]), %arg2 scale(%arg3, block = [128, 128]) groups(counts %arg4) outs(%arg5 scale(%arg6, block = [1, 128])) gated : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x1536x2048xf8E4M3FN>, tensor<4x12x16xf32>, tensor<4xi32> -> tensor<?x768xf8E4M3FN>, tensor<?x6xf32> epilogue { ^bb0(%arg7: f32, %arg8: f32): %cst = arith.constant 1.000000e+00 : f32 %cst_0 = arith.constant -1.44269502 : f32 %0 = arith.mulf %arg7, %cst_0 : f32 %1 = math.exp2 %0 : f32 %2 = arith.addf %1, %cst : f32 %3 = arith.divf %arg7, %2 fastmath<afn> : f32 %4 = arith.mulf %3, %arg8 : f32 fp8gemm.yield %4 : f32 } return %result, %result_scale : tensor<?x768xf8E4M3FN>, tensor<?x6xf32> }"} {
    %cst = arith.constant 0x7FC00000 : f32
    %c2139095040_i32 = arith.constant 2139095040 : i32
    %cst_0 = arith.constant 1.17549435E-38 : f32
    %cst_1 = arith.constant 0.00223214296 : f32
    %c768 = arith.constant 768 : index
    %c128 = arith.constant 128 : index
    %cst_2 = arith.constant -1.44269502 : f32
    %cst_3 = arith.constant 1.000000e+00 : f32
    %cst_4 = arith.constant 0.000000e+00 : f32
    %c1 = arith.constant 1 : index
    %c4 = arith.constant 4 : index
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg5, %c0 : tensor<?x768xf8E4M3FN>
    %0 = tensor.empty(%dim) : tensor<?xindex>
    %1 = linalg.generic {indexing_maps = [#map], iterator_types = ["parallel"]} outs(%0 : tensor<?xindex>) {
    ^bb0(%out: index):
      %13 = linalg.index 0 : index
      %14:2 = scf.for %arg7 = %c0 to %c4 step %c1 iter_args(%arg8 = %c0, %arg9 = %c0) -> (index, index) {
        %extracted = tensor.extract %arg4[%arg7] : tensor<4xi32>
        %15 = arith.index_cast %extracted : i32 to index
        %16 = arith.maxsi %15, %c0 : index
        %17 = arith.minui %16, %dim : index
        %18 = arith.addi %arg8, %17 : index
        %19 = arith.minui %18, %dim : index
        %20 = arith.cmpi ult, %13, %19 : index
        %21 = arith.addi %arg7, %c1 : index
        %22 = arith.select %20, %arg9, %21 : index
        scf.yield %19, %22 : index, index
      }
      linalg.yield %14#1 : index
    } -> tensor<?xindex>
    %2 = tensor.empty(%dim) : tensor<?x1536xf32>
    %3 = linalg.fill ins(%cst_4 : f32) outs(%2 : tensor<?x1536xf32>) -> tensor<?x1536xf32>
    %4 = linalg.generic {indexing_maps = [#map1, #map2, #map3, #map4, #map5, #map6], iterator_types = ["parallel", "parallel", "reduction", "reduction"]} ins(%arg0, %arg1, %arg2, %arg3, %1 : tensor<?x2048xf8E4M3FN>, tensor<?x16xf32>, tensor<4x1536x2048xf8E4M3FN>, tensor<4x12x16xf32>, tensor<?xindex>) outs(%3 : tensor<?x1536xf32>) {
    ^bb0(%in: f8E4M3FN, %in_5: f32, %in_6: f8E4M3FN, %in_7: f32, %in_8: index, %out: f32):
      %13 = arith.extf %in : f8E4M3FN to f32
      %14 = arith.mulf %13, %in_5 : f32
      %15 = arith.extf %in_6 : f8E4M3FN to f32
      %16 = arith.mulf %15, %in_7 : f32
      %17 = arith.mulf %14, %16 : f32
      %18 = arith.addf %out, %17 : f32
      %19 = linalg.index 3 : index
      %20 = arith.cmpi eq, %in_8, %19 : index
      %21 = arith.select %20, %18, %out : f32
      linalg.yield %21 : f32
    } -> tensor<?x1536xf32>
    %expanded = tensor.expand_shape %4 [[0], [1, 2]] output_shape [%dim, 2, 768] : tensor<?x1536xf32> into tensor<?x2x768xf32>
    %5 = tensor.empty(%dim) : tensor<?x768xf32>
    %6 = linalg.generic {indexing_maps = [#map14, #map15, #map7], iterator_types = ["parallel", "parallel"]} ins(%expanded, %expanded : tensor<?x2x768xf32>, tensor<?x2x768xf32>) outs(%5 : tensor<?x768xf32>) {
    ^bb0(%in: f32, %in_5: f32, %out: f32):
      %13 = arith.mulf %in, %cst_2 : f32
      %14 = math.exp2 %13 : f32
      %15 = arith.addf %14, %cst_3 : f32
      %16 = arith.divf %in, %15 fastmath<afn> : f32
      %17 = arith.mulf %16, %in_5 : f32
      linalg.yield %17 : f32
    } -> tensor<?x768xf32>
    %7 = tensor.empty(%dim) : tensor<?x6xf32>
    %8 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%7 : tensor<?x6xf32>) {
    ^bb0(%out: f32):
      %13 = linalg.index 0 : index
      %14 = linalg.index 1 : index
      %15 = arith.muli %14, %c128 : index
      %16 = arith.addi %13, %c1 : index
      %17 = arith.minui %16, %dim : index
      %18 = arith.addi %15, %c128 : index
      %19 = arith.minui %18, %c768 : index
      %20 = scf.for %arg7 = %13 to %17 step %c1 iter_args(%arg8 = %cst_4) -> (f32) {
        %26 = scf.for %arg9 = %15 to %19 step %c1 iter_args(%arg10 = %arg8) -> (f32) {
          %extracted = tensor.extract %6[%arg7, %arg9] : tensor<?x768xf32>
          %27 = math.absf %extracted : f32
          %28 = arith.maximumf %arg10, %27 : f32
          scf.yield %28 : f32
        }
        scf.yield %26 : f32
      }
      %21 = arith.mulf %20, %cst_1 : f32
      %22 = arith.maximumf %21, %cst_0 : f32
      %23 = arith.bitcast %20 : f32 to i32
      %24 = arith.cmpi ult, %23, %c2139095040_i32 : i32
      %25 = arith.select %24, %22, %cst : f32
      linalg.yield %25 : f32
    } -> tensor<?x6xf32>
    %9 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg5 : tensor<?x768xf8E4M3FN>) {
    ^bb0(%out: f8E4M3FN):
      %13 = linalg.index 0 : index
      %14 = linalg.index 1 : index
      %15 = arith.divui %14, %c128 : index
      %extracted = tensor.extract %8[%13, %15] : tensor<?x6xf32>
      %16 = arith.divf %cst_3, %extracted : f32
      %extracted_5 = tensor.extract %6[%13, %14] : tensor<?x768xf32>
      %17 = arith.mulf %extracted_5, %16 : f32
      %18 = arith.truncf %17 : f32 to f8E4M3FN
      linalg.yield %18 : f8E4M3FN
    } -> tensor<?x768xf8E4M3FN>
    %10 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg6 : tensor<?x6xf32>) {
    ^bb0(%out: f32):
      %13 = linalg.index 0 : index
      %14 = linalg.index 1 : index
      %15 = arith.muli %14, %c128 : index
      %16 = arith.divui %15, %c128 : index
      %extracted = tensor.extract %8[%13, %16] : tensor<?x6xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x6xf32>
    %11 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%9, %1 : tensor<?x768xf8E4M3FN>, tensor<?xindex>) outs(%arg5 : tensor<?x768xf8E4M3FN>) {
    ^bb0(%in: f8E4M3FN, %in_5: index, %out: f8E4M3FN):
      %13 = arith.cmpi ult, %in_5, %c4 : index
      %14 = arith.select %13, %in, %out : f8E4M3FN
      linalg.yield %14 : f8E4M3FN
    } -> tensor<?x768xf8E4M3FN>
    %12 = linalg.generic {indexing_maps = [#map7, #map8, #map7], iterator_types = ["parallel", "parallel"]} ins(%10, %1 : tensor<?x6xf32>, tensor<?xindex>) outs(%arg6 : tensor<?x6xf32>) {
    ^bb0(%in: f32, %in_5: index, %out: f32):
      %13 = arith.cmpi ult, %in_5, %c4 : index
      %14 = arith.select %13, %in, %out : f32
      linalg.yield %14 : f32
    } -> tensor<?x6xf32>
    return %11, %12 : tensor<?x768xf8E4M3FN>, tensor<?x6xf32>
  }
  func.func private @fp8gemm_quantize_3(%arg0: tensor<?x7168xbf16>, %arg1: tensor<?x7168xf8E4M3FN>, %arg2: tensor<?x56xf32>) -> (tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>) attributes {fp8gemm.lowered_from = "func.func @quantize(%arg0: tensor<?x7168xbf16>, %arg1: tensor<?x7168xf8E4M3FN>, %arg2: tensor<?x56xf32>) -> (tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>) { %0:2 = fp8gemm.quantize %arg0 outs(%arg1 scale(%arg2, block = [1, 128])) : tensor<?x7168xbf16> -> tensor<?x7168xf8E4M3FN>, tensor<?x56xf32> return %0#0, %0#1 : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32> }"} {
    %cst = arith.constant 1.000000e+00 : f32
    %cst_0 = arith.constant 0x7FC00000 : f32
    %c2139095040_i32 = arith.constant 2139095040 : i32
    %cst_1 = arith.constant 1.17549435E-38 : f32
    %cst_2 = arith.constant 0.00223214296 : f32
    %cst_3 = arith.constant 0.000000e+00 : f32
    %c7168 = arith.constant 7168 : index
    %c128 = arith.constant 128 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %dim = tensor.dim %arg1, %c0 : tensor<?x7168xf8E4M3FN>
    %0 = tensor.empty(%dim) : tensor<?x7168xf32>
    %1 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%0 : tensor<?x7168xf32>) {
    ^bb0(%out: f32):
      %6 = linalg.index 0 : index
      %7 = linalg.index 1 : index
      %extracted = tensor.extract %arg0[%6, %7] : tensor<?x7168xbf16>
      %8 = arith.extf %extracted : bf16 to f32
      linalg.yield %8 : f32
    } -> tensor<?x7168xf32>
    %2 = tensor.empty(%dim) : tensor<?x56xf32>
    %3 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%2 : tensor<?x56xf32>) {
    ^bb0(%out: f32):
      %6 = linalg.index 0 : index
      %7 = linalg.index 1 : index
      %8 = arith.muli %7, %c128 : index
      %9 = arith.addi %6, %c1 : index
      %10 = arith.minui %9, %dim : index
      %11 = arith.addi %8, %c128 : index
      %12 = arith.minui %11, %c7168 : index
      %13 = scf.for %arg3 = %6 to %10 step %c1 iter_args(%arg4 = %cst_3) -> (f32) {
        %19 = scf.for %arg5 = %8 to %12 step %c1 iter_args(%arg6 = %arg4) -> (f32) {
          %extracted = tensor.extract %1[%arg3, %arg5] : tensor<?x7168xf32>
          %20 = math.absf %extracted : f32
          %21 = arith.maximumf %arg6, %20 : f32
          scf.yield %21 : f32
        }
        scf.yield %19 : f32
      }
      %14 = arith.mulf %13, %cst_2 : f32
      %15 = arith.maximumf %14, %cst_1 : f32
      %16 = arith.bitcast %13 : f32 to i32
      %17 = arith.cmpi ult, %16, %c2139095040_i32 : i32
      %18 = arith.select %17, %15, %cst_0 : f32
      linalg.yield %18 : f32
    } -> tensor<?x56xf32>
    %4 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg1 : tensor<?x7168xf8E4M3FN>) {
    ^bb0(%out: f8E4M3FN):
      %6 = linalg.index 0 : index
      %7 = linalg.index 1 : index
      %8 = arith.divui %7, %c128 : index
      %extracted = tensor.extract %3[%6, %8] : tensor<?x56xf32>
      %9 = arith.divf %cst, %extracted : f32
      %extracted_4 = tensor.extract %1[%6, %7] : tensor<?x7168xf32>
      %10 = arith.mulf %extracted_4, %9 : f32
      %11 = arith.truncf %10 : f32 to f8E4M3FN
      linalg.yield %11 : f8E4M3FN
    } -> tensor<?x7168xf8E4M3FN>
    %5 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg2 : tensor<?x56xf32>) {
    ^bb0(%out: f32):
      %6 = linalg.index 0 : index
      %7 = linalg.index 1 : index
      %8 = arith.muli %7, %c128 : index
      %9 = arith.divui %8, %c128 : index
      %extracted = tensor.extract %3[%6, %9] : tensor<?x56xf32>
      linalg.yield %extracted : f32
    } -> tensor<?x56xf32>
    return %4, %5 : tensor<?x7168xf8E4M3FN>, tensor<?x56xf32>
  }
  func.func private @fp8gemm_pack_scales_4(%arg0: tensor<576x7168xf8E4M3FN>, %arg1: tensor<5x56xf32>, %arg2: tensor<5x28672xf8E8M0FNU>) -> tensor<5x28672xf8E8M0FNU> attributes {fp8gemm.lowered_from = "func.func @pack_scales(%arg0: tensor<576x7168xf8E4M3FN>, %arg1: tensor<5x56xf32>, %arg2: tensor<5x28672xf8E8M0FNU>) -> tensor<5x28672xf8E8M0FNU> { %0 = fp8gemm.pack_scales %arg0 scale(%arg1, block = [128, 128]) outs(%arg2, block = [1, 32], swizzled) : tensor<576x7168xf8E4M3FN>, tensor<5x56xf32> -> tensor<5x28672xf8E8M0FNU> return %0 : tensor<5x28672xf8E8M0FNU> }"} {
    %c0_i8 = arith.constant 0 : i8
    %c255_i32 = arith.constant 255 : i32
    %c2139095040_i32 = arith.constant 2139095040 : i32
    %c22_i32 = arith.constant 22 : i32
    %c0_i32 = arith.constant 0 : i32
    %c8388608_i32 = arith.constant 8388608 : i32
    %c4 = arith.constant 4 : index
    %c16 = arith.constant 16 : index
    %c128 = arith.constant 128 : index
    %c512 = arith.constant 512 : index
    %c576 = arith.constant 576 : index
    %c32 = arith.constant 32 : index
    %c224 = arith.constant 224 : index
    %0 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg2 : tensor<5x28672xf8E8M0FNU>) {
    ^bb0(%out: f8E8M0FNU):
      %1 = linalg.index 0 : index
      %2 = linalg.index 1 : index
      %3 = arith.remui %2, %c512 : index
      %4 = arith.muli %1, %c128 : index
      %5 = arith.divui %3, %c16 : index
      %6 = arith.addi %4, %5 : index
      %7 = arith.remui %3, %c16 : index
      %8 = arith.divui %7, %c4 : index
      %9 = arith.muli %8, %c32 : index
      %10 = arith.addi %6, %9 : index
      %11 = arith.divui %2, %c512 : index
      %12 = arith.muli %11, %c4 : index
      %13 = arith.remui %3, %c4 : index
      %14 = arith.addi %12, %13 : index
      %15 = arith.bitcast %out : f8E8M0FNU to i8
      %16 = arith.cmpi ult, %10, %c576 : index
      %17 = arith.cmpi ult, %14, %c224 : index
      %18 = arith.andi %16, %17 : i1
      %19 = scf.if %18 -> (i8) {
        %22 = arith.muli %14, %c32 : index
        %23 = arith.divui %10, %c128 : index
        %24 = arith.divui %22, %c128 : index
        %extracted = tensor.extract %arg1[%23, %24] : tensor<5x56xf32>
        %25 = arith.bitcast %extracted : f32 to i32
        %26 = arith.divui %25, %c8388608_i32 : i32
        %27 = arith.cmpi eq, %26, %c0_i32 : i32
        %28 = arith.extui %27 : i1 to i32
        %29 = arith.shli %28, %c22_i32 : i32
        %30 = arith.andi %25, %c2139095040_i32 : i32
        %31 = arith.ori %30, %29 : i32
        %32 = arith.cmpi eq, %31, %25 : i32
        %33 = arith.select %32, %26, %c255_i32 : i32
        %34 = arith.trunci %33 : i32 to i8
        scf.yield %34 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %20 = arith.select %18, %19, %15 : i8
      %21 = arith.bitcast %20 : i8 to f8E8M0FNU
      linalg.yield %21 : f8E8M0FNU
    } -> tensor<5x28672xf8E8M0FNU>
    return %0 : tensor<5x28672xf8E8M0FNU>
  }
  func.func private @fp8gemm_compress_5(%arg0: tensor<?x7168xf8E4M3FN>, %arg1: tensor<?x3584xf8E4M3FN>, %arg2: tensor<?x7168xi8>, %arg3: tensor<?x1xi32>) -> (tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>) attributes {fp8gemm.lowered_from = "func.func @compress(%arg0: tensor<?x7168xf8E4M3FN>, %arg1: tensor<?x3584xf8E4M3FN>, %arg2: tensor<?x7168xi8>, %arg3: tensor<?x1xi32>) -> (tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>) { %0:3 = fp8gemm.compress %arg0 outs(%arg1, %arg2, %arg3) : tensor<?x7168xf8E4M3FN> -> tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32> return %0#0, %0#1, %0#2 : tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32> }"} {
    %c-1_i32 = arith.constant -1 : i32
    %c1792 = arith.constant 1792 : index
    %c16 = arith.constant 16 : index
    %c128 = arith.constant 128 : index
    %c8 = arith.constant 8 : index
    %c1_i32 = arith.constant 1 : i32
    %c2_i32 = arith.constant 2 : i32
    %c3_i32 = arith.constant 3 : i32
    %c4_i32 = arith.constant 4 : i32
    %c3 = arith.constant 3 : index
    %c0_i32 = arith.constant 0 : i32
    %c127_i32 = arith.constant 127 : i32
    %c0_i8 = arith.constant 0 : i8
    %c7168 = arith.constant 7168 : index
    %c1 = arith.constant 1 : index
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c2 = arith.constant 2 : index
    %0 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg1 : tensor<?x3584xf8E4M3FN>) {
    ^bb0(%out: f8E4M3FN):
      %3 = linalg.index 0 : index
      %4 = linalg.index 1 : index
      %5 = arith.divui %4, %c2 : index
      %6 = arith.muli %5, %c4 : index
      %7 = arith.cmpi ult, %6, %c7168 : index
      %dim = tensor.dim %arg0, %c0 : tensor<?x7168xf8E4M3FN>
      %8 = arith.cmpi ult, %3, %dim : index
      %9 = arith.andi %7, %8 : i1
      %10 = scf.if %9 -> (i8) {
        %extracted = tensor.extract %arg0[%3, %6] : tensor<?x7168xf8E4M3FN>
        %71 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %71 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %11 = arith.extui %10 : i8 to i32
      %12 = arith.andi %11, %c127_i32 : i32
      %13 = arith.cmpi eq, %12, %c0_i32 : i32
      %14 = arith.select %13, %12, %11 : i32
      %15 = arith.addi %6, %c1 : index
      %16 = arith.cmpi ult, %15, %c7168 : index
      %17 = arith.andi %16, %8 : i1
      %18 = scf.if %17 -> (i8) {
        %extracted = tensor.extract %arg0[%3, %15] : tensor<?x7168xf8E4M3FN>
        %71 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %71 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %19 = arith.extui %18 : i8 to i32
      %20 = arith.andi %19, %c127_i32 : i32
      %21 = arith.cmpi eq, %20, %c0_i32 : i32
      %22 = arith.select %21, %20, %19 : i32
      %23 = arith.addi %6, %c2 : index
      %24 = arith.cmpi ult, %23, %c7168 : index
      %25 = arith.andi %24, %8 : i1
      %26 = scf.if %25 -> (i8) {
        %extracted = tensor.extract %arg0[%3, %23] : tensor<?x7168xf8E4M3FN>
        %71 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %71 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %27 = arith.extui %26 : i8 to i32
      %28 = arith.andi %27, %c127_i32 : i32
      %29 = arith.cmpi eq, %28, %c0_i32 : i32
      %30 = arith.select %29, %28, %27 : i32
      %31 = arith.addi %6, %c3 : index
      %32 = arith.cmpi ult, %31, %c7168 : index
      %33 = arith.andi %32, %8 : i1
      %34 = scf.if %33 -> (i8) {
        %extracted = tensor.extract %arg0[%3, %31] : tensor<?x7168xf8E4M3FN>
        %71 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %71 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %35 = arith.extui %34 : i8 to i32
      %36 = arith.andi %35, %c127_i32 : i32
      %37 = arith.cmpi eq, %36, %c0_i32 : i32
      %38 = arith.select %37, %36, %35 : i32
      %39 = arith.muli %12, %c4_i32 : i32
      %40 = arith.addi %39, %c3_i32 : i32
      %41 = arith.muli %20, %c4_i32 : i32
      %42 = arith.addi %41, %c2_i32 : i32
      %43 = arith.minui %40, %42 : i32
      %44 = arith.maxui %40, %42 : i32
      %45 = arith.muli %28, %c4_i32 : i32
      %46 = arith.addi %45, %c1_i32 : i32
      %47 = arith.minui %44, %46 : i32
      %48 = arith.maxui %43, %47 : i32
      %49 = arith.maxui %44, %46 : i32
      %50 = arith.muli %36, %c4_i32 : i32
      %51 = arith.minui %49, %50 : i32
      %52 = arith.maxui %48, %51 : i32
      %53 = arith.maxui %49, %50 : i32
      %54 = arith.andi %53, %c3_i32 : i32
      %55 = arith.xori %54, %c3_i32 : i32
      %56 = arith.andi %52, %c3_i32 : i32
      %57 = arith.xori %56, %c3_i32 : i32
      %58 = arith.minui %55, %57 : i32
      %59 = arith.maxui %55, %57 : i32
      %60 = arith.remui %4, %c2 : index
      %61 = arith.cmpi eq, %60, %c0 : index
      %62 = arith.select %61, %58, %59 : i32
      %63 = arith.cmpi eq, %62, %c1_i32 : i32
      %64 = arith.select %63, %22, %14 : i32
      %65 = arith.cmpi eq, %62, %c2_i32 : i32
      %66 = arith.select %65, %30, %64 : i32
      %67 = arith.cmpi eq, %62, %c3_i32 : i32
      %68 = arith.select %67, %38, %66 : i32
      %69 = arith.trunci %68 : i32 to i8
      %70 = arith.bitcast %69 : i8 to f8E4M3FN
      linalg.yield %70 : f8E4M3FN
    } -> tensor<?x3584xf8E4M3FN>
    %1 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg2 : tensor<?x7168xi8>) {
    ^bb0(%out: i8):
      %3 = linalg.index 0 : index
      %4 = linalg.index 1 : index
      %5 = arith.muli %3, %c8 : index
      %6 = arith.remui %4, %c128 : index
      %7 = arith.divui %6, %c16 : index
      %8 = arith.addi %5, %7 : index
      %9 = arith.divui %4, %c128 : index
      %10 = arith.muli %9, %c16 : index
      %11 = arith.remui %4, %c16 : index
      %12 = arith.addi %10, %11 : index
      %13 = arith.muli %12, %c8 : index
      %14 = arith.cmpi ult, %13, %c7168 : index
      %dim = tensor.dim %arg0, %c0 : tensor<?x7168xf8E4M3FN>
      %15 = arith.cmpi ult, %8, %dim : index
      %16 = arith.andi %14, %15 : i1
      %17 = scf.if %16 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %13] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %18 = arith.extui %17 : i8 to i32
      %19 = arith.andi %18, %c127_i32 : i32
      %20 = arith.addi %13, %c1 : index
      %21 = arith.cmpi ult, %20, %c7168 : index
      %22 = arith.andi %21, %15 : i1
      %23 = scf.if %22 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %20] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %24 = arith.extui %23 : i8 to i32
      %25 = arith.andi %24, %c127_i32 : i32
      %26 = arith.addi %13, %c2 : index
      %27 = arith.cmpi ult, %26, %c7168 : index
      %28 = arith.andi %27, %15 : i1
      %29 = scf.if %28 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %26] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %30 = arith.extui %29 : i8 to i32
      %31 = arith.andi %30, %c127_i32 : i32
      %32 = arith.addi %13, %c3 : index
      %33 = arith.cmpi ult, %32, %c7168 : index
      %34 = arith.andi %33, %15 : i1
      %35 = scf.if %34 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %32] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %36 = arith.extui %35 : i8 to i32
      %37 = arith.andi %36, %c127_i32 : i32
      %38 = arith.muli %19, %c4_i32 : i32
      %39 = arith.addi %38, %c3_i32 : i32
      %40 = arith.muli %25, %c4_i32 : i32
      %41 = arith.addi %40, %c2_i32 : i32
      %42 = arith.minui %39, %41 : i32
      %43 = arith.maxui %39, %41 : i32
      %44 = arith.muli %31, %c4_i32 : i32
      %45 = arith.addi %44, %c1_i32 : i32
      %46 = arith.minui %43, %45 : i32
      %47 = arith.maxui %42, %46 : i32
      %48 = arith.maxui %43, %45 : i32
      %49 = arith.muli %37, %c4_i32 : i32
      %50 = arith.minui %48, %49 : i32
      %51 = arith.maxui %47, %50 : i32
      %52 = arith.maxui %48, %49 : i32
      %53 = arith.andi %52, %c3_i32 : i32
      %54 = arith.xori %53, %c3_i32 : i32
      %55 = arith.andi %51, %c3_i32 : i32
      %56 = arith.xori %55, %c3_i32 : i32
      %57 = arith.minui %54, %56 : i32
      %58 = arith.maxui %54, %56 : i32
      %59 = arith.shli %58, %c2_i32 : i32
      %60 = arith.ori %57, %59 : i32
      %61 = arith.muli %12, %c2 : index
      %62 = arith.addi %61, %c1 : index
      %63 = arith.muli %62, %c4 : index
      %64 = arith.cmpi ult, %63, %c7168 : index
      %65 = arith.andi %64, %15 : i1
      %66 = scf.if %65 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %63] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %67 = arith.extui %66 : i8 to i32
      %68 = arith.andi %67, %c127_i32 : i32
      %69 = arith.addi %63, %c1 : index
      %70 = arith.cmpi ult, %69, %c7168 : index
      %71 = arith.andi %70, %15 : i1
      %72 = scf.if %71 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %69] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %73 = arith.extui %72 : i8 to i32
      %74 = arith.andi %73, %c127_i32 : i32
      %75 = arith.addi %63, %c2 : index
      %76 = arith.cmpi ult, %75, %c7168 : index
      %77 = arith.andi %76, %15 : i1
      %78 = scf.if %77 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %75] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %79 = arith.extui %78 : i8 to i32
      %80 = arith.andi %79, %c127_i32 : i32
      %81 = arith.addi %63, %c3 : index
      %82 = arith.cmpi ult, %81, %c7168 : index
      %83 = arith.andi %82, %15 : i1
      %84 = scf.if %83 -> (i8) {
        %extracted = tensor.extract %arg0[%8, %81] : tensor<?x7168xf8E4M3FN>
        %113 = arith.bitcast %extracted : f8E4M3FN to i8
        scf.yield %113 : i8
      } else {
        scf.yield %c0_i8 : i8
      }
      %85 = arith.extui %84 : i8 to i32
      %86 = arith.andi %85, %c127_i32 : i32
      %87 = arith.muli %68, %c4_i32 : i32
      %88 = arith.addi %87, %c3_i32 : i32
      %89 = arith.muli %74, %c4_i32 : i32
      %90 = arith.addi %89, %c2_i32 : i32
      %91 = arith.minui %88, %90 : i32
      %92 = arith.maxui %88, %90 : i32
      %93 = arith.muli %80, %c4_i32 : i32
      %94 = arith.addi %93, %c1_i32 : i32
      %95 = arith.minui %92, %94 : i32
      %96 = arith.maxui %91, %95 : i32
      %97 = arith.maxui %92, %94 : i32
      %98 = arith.muli %86, %c4_i32 : i32
      %99 = arith.minui %97, %98 : i32
      %100 = arith.maxui %96, %99 : i32
      %101 = arith.maxui %97, %98 : i32
      %102 = arith.andi %101, %c3_i32 : i32
      %103 = arith.xori %102, %c3_i32 : i32
      %104 = arith.andi %100, %c3_i32 : i32
      %105 = arith.xori %104, %c3_i32 : i32
      %106 = arith.minui %103, %105 : i32
      %107 = arith.maxui %103, %105 : i32
      %108 = arith.shli %107, %c2_i32 : i32
      %109 = arith.ori %106, %108 : i32
      %110 = arith.shli %109, %c4_i32 : i32
      %111 = arith.ori %60, %110 : i32
      %112 = arith.trunci %111 : i32 to i8
      linalg.yield %112 : i8
    } -> tensor<?x7168xi8>
    %2 = linalg.generic {indexing_maps = [#map7], iterator_types = ["parallel", "parallel"]} outs(%arg3 : tensor<?x1xi32>) {
    ^bb0(%out: i32):
      %3 = linalg.index 0 : index
      %4 = scf.for %arg4 = %c0 to %c1792 step %c1 iter_args(%arg5 = %c-1_i32) -> (i32) {
        %5 = arith.muli %arg4, %c4 : index
        %6 = arith.cmpi ult, %5, %c7168 : index
        %dim = tensor.dim %arg0, %c0 : tensor<?x7168xf8E4M3FN>
        %7 = arith.cmpi ult, %3, %dim : index
        %8 = arith.andi %6, %7 : i1
        %9 = scf.if %8 -> (i8) {
          %extracted = tensor.extract %arg0[%3, %5] : tensor<?x7168xf8E4M3FN>
          %45 = arith.bitcast %extracted : f8E4M3FN to i8
          scf.yield %45 : i8
        } else {
          scf.yield %c0_i8 : i8
        }
        %10 = arith.extui %9 : i8 to i32
        %11 = arith.andi %10, %c127_i32 : i32
        %12 = arith.addi %5, %c1 : index
        %13 = arith.cmpi ult, %12, %c7168 : index
        %14 = arith.andi %13, %7 : i1
        %15 = scf.if %14 -> (i8) {
          %extracted = tensor.extract %arg0[%3, %12] : tensor<?x7168xf8E4M3FN>
          %45 = arith.bitcast %extracted : f8E4M3FN to i8
          scf.yield %45 : i8
        } else {
          scf.yield %c0_i8 : i8
        }
        %16 = arith.extui %15 : i8 to i32
        %17 = arith.andi %16, %c127_i32 : i32
        %18 = arith.addi %5, %c2 : index
        %19 = arith.cmpi ult, %18, %c7168 : index
        %20 = arith.andi %19, %7 : i1
        %21 = scf.if %20 -> (i8) {
          %extracted = tensor.extract %arg0[%3, %18] : tensor<?x7168xf8E4M3FN>
          %45 = arith.bitcast %extracted : f8E4M3FN to i8
          scf.yield %45 : i8
        } else {
          scf.yield %c0_i8 : i8
        }
        %22 = arith.extui %21 : i8 to i32
        %23 = arith.andi %22, %c127_i32 : i32
        %24 = arith.addi %5, %c3 : index
        %25 = arith.cmpi ult, %24, %c7168 : index
        %26 = arith.andi %25, %7 : i1
        %27 = scf.if %26 -> (i8) {
          %extracted = tensor.extract %arg0[%3, %24] : tensor<?x7168xf8E4M3FN>
          %45 = arith.bitcast %extracted : f8E4M3FN to i8
          scf.yield %45 : i8
        } else {
          scf.yield %c0_i8 : i8
        }
        %28 = arith.extui %27 : i8 to i32
        %29 = arith.andi %28, %c127_i32 : i32
        %30 = arith.cmpi eq, %11, %c0_i32 : i32
        %31 = arith.extui %30 : i1 to i32
        %32 = arith.cmpi eq, %17, %c0_i32 : i32
        %33 = arith.extui %32 : i1 to i32
        %34 = arith.addi %31, %33 : i32
        %35 = arith.cmpi eq, %23, %c0_i32 : i32
        %36 = arith.extui %35 : i1 to i32
        %37 = arith.addi %34, %36 : i32
        %38 = arith.cmpi eq, %29, %c0_i32 : i32
        %39 = arith.extui %38 : i1 to i32
        %40 = arith.addi %37, %39 : i32
        %41 = arith.index_cast %5 : index to i32
        %42 = arith.cmpi ult, %40, %c2_i32 : i32
        %43 = arith.minui %41, %arg5 : i32
        %44 = arith.select %42, %43, %arg5 : i32
        scf.yield %44 : i32
      }
      linalg.yield %4 : i32
    } -> tensor<?x1xi32>
    return %0, %1, %2 : tensor<?x3584xf8E4M3FN>, tensor<?x7168xi8>, tensor<?x1xi32>
  }
}
