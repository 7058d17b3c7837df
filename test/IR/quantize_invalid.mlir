// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<128xbf16>, %d: tensor<128xi8>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the data must have rank 2}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<128xbf16> -> tensor<128xi8>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf16>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the data must hold f8E4M3FN, f8E5M2 or i8, but holds 'f16'}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<8x128xf16>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<1073741825x128xi8>, %s: tensor<8x1xf32>) {
  // expected-error @below {{but a size may be at most 1073741824}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<1073741825x128xi8>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xf8E4M3FN>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{a source without a scale must hold bf16, f16 or f32}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xf8E4M3FN> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<1x8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{a source without a scale must have rank 2}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<1x8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %sx: tensor<8x1xf32>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{a source with a scale must hold f8E4M3FN, f8E5M2 or i8}}
  %r:2 = fp8gemm.quantize %x scale(%sx, block = [1, 128]) outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16>, tensor<8x1xf32> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xi8>, %sx: tensor<8x1xf32>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the source's scale must have 1 column for each 32 of the source's, but the source is 8x128 and the source's scale is 8x1}}
  %r:2 = fp8gemm.quantize %x scale(%sx, block = [1, 32]) outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xi8>, tensor<8x1xf32> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xbf16>) {
  // expected-error @below {{can read scales of bf16, but not write them}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xbf16>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the resulting scale must hold i32}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128], packed))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the resulting scale must hold f8E8M0FNU}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128], swizzled))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<1x1xi32>) {
  // expected-error @below {{the resulting scale must have 1 row for each 1 of the data's}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [128, 128], packed))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<1x1xi32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<1x4xf8E8M0FNU>) {
  // expected-error @below {{the resulting scale must have 512 columns for each 512 of the data's}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128], swizzled))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<1x4xf8E8M0FNU>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the data must have as many rows as the source has columns, but the source is 8x128 and the data is 8x128}}
  %r:2 = fp8gemm.quantize %x transpose outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<2x8x128xbf16>, %d: tensor<3x8x128xi8>, %s: tensor<3x8x1xf32>) {
  // expected-error @below {{the data must have as many matrices as the source}}
  %r:2 = fp8gemm.quantize %x outs(%d scale(%s, block = [1, 128]))
     : tensor<2x8x128xbf16> -> tensor<3x8x128xi8>, tensor<3x8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{stacks only sources of rank 2, into data of rank 3}}
  %r:2 = fp8gemm.quantize %x, %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<3x8x128xi8>, %s: tensor<3x8x1xf32>) {
  // expected-error @below {{the data must have a matrix for each source}}
  %r:2 = fp8gemm.quantize %x, %x outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<3x8x128xi8>, tensor<3x8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xf8E4M3FN>, %s: tensor<8x1xf32>) {
  // expected-error @below {{takes 1 to 64 sources, but has 0}}
  %r:2 = fp8gemm.quantize outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xbf16> -> tensor<8x128xf8E4M3FN>, tensor<8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<8x128xi8>, %sx: tensor<8x1xf32>, %d: tensor<1x8x128xi8>, %s: tensor<1x8x1xf32>) {
  // expected-error @below {{cannot stack sources that have scales}}
  %r:2 = fp8gemm.quantize %x scale(%sx, block = [1, 128]) outs(%d scale(%s, block = [1, 128]))
     : tensor<8x128xi8>, tensor<8x1xf32> -> tensor<1x8x128xi8>, tensor<1x8x1xf32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>) {
  // expected-error @below {{must have groups, their form and padded counts, or none}}
  %r:2 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]))
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{takes groups only as counts or ends}}
  %r:3 = fp8gemm.quantize %x transpose groups(masked %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{takes groups only to transpose a single matrix}}
  %r:3 = fp8gemm.quantize %x groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{cannot let a block span the K of several groups}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, *]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xf32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{the groups must hold i32 or i64}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xf32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<4097xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{takes at most 4096 groups, but has 4097}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<4097xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x256xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{needs a K of at least 384 to pad 130 rows in 2 groups, but has 256}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x256xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x400xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi32>) {
  // expected-error @below {{with groups, K must be a multiple of 128}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x400xi8>, tensor<8x3xf32>, tensor<2xi32>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<2xi64>) {
  // expected-error @below {{the padded counts must hold i32}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<2xi64>
  return
}

// -----

func.func @f(%x: tensor<130x8xbf16>, %g: tensor<2xi32>, %d: tensor<8x384xi8>, %s: tensor<8x3xf32>, %p: tensor<3xi32>) {
  // expected-error @below {{there must be a padded count for each group}}
  %r:3 = fp8gemm.quantize %x transpose groups(counts %g) outs(%d scale(%s, block = [1, 128]), %p)
     : tensor<130x8xbf16>, tensor<2xi32> -> tensor<8x384xi8>, tensor<8x3xf32>, tensor<3xi32>
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xi8>, %s: tensor<8x1xf32>) {
  // expected-error @below {{needs a result of each destination's type}}
  %r:1 = "fp8gemm.quantize"(%x, %d, %s)
       <{block = #fp8gemm<block[1, 128]>, operandSegmentSizes = array<i32: 1, 0, 0, 1, 1, 0>}>
     : (tensor<8x128xbf16>, tensor<8x128xi8>, tensor<8x1xf32>) -> (tensor<8x128xi8>)
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xi8>, %s: tensor<8x1xf32>, %y: tensor<8x128xf16>) {
  // expected-error @below {{needs sources of one type}}
  %r:2 = "fp8gemm.quantize"(%x, %y, %d, %s)
       <{block = #fp8gemm<block[1, 128]>, operandSegmentSizes = array<i32: 2, 0, 0, 1, 1, 0>}>
     : (tensor<8x128xbf16>, tensor<8x128xf16>, tensor<8x128xi8>, tensor<8x1xf32>) -> (tensor<8x128xi8>, tensor<8x1xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x128xbf16>, %d: tensor<8x128xi8>, %s: tensor<8x1xf32>) {
  // expected-error @below {{the source must have both a scale and a block, or neither}}
  %r:2 = "fp8gemm.quantize"(%x, %s, %d, %s)
       <{block = #fp8gemm<block[1, 128]>, operandSegmentSizes = array<i32: 1, 1, 0, 1, 1, 0>}>
     : (tensor<8x128xbf16>, tensor<8x1xf32>, tensor<8x128xi8>, tensor<8x1xf32>) -> (tensor<8x128xi8>, tensor<8x1xf32>)
  return
}

// -----

func.func @f(%d: tensor<8x128xi8>, %s: tensor<8x1xf32>, %init: tensor<1x1xf32>) {
  // expected-error @below {{to divide the source's}}
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [32, 128])
     : tensor<8x128xi8>, tensor<8x1xf32> -> tensor<1x1xf32>
  return
}

// -----

func.func @f(%d: tensor<8x128xi8>, %s: tensor<8x1xf32>, %init: tensor<8x1xf32>) {
  // expected-error @below {{to divide the source's}}
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [1, *])
     : tensor<8x128xi8>, tensor<8x1xf32> -> tensor<8x1xf32>
  return
}

// -----

func.func @f(%d: tensor<8x128xi8>, %s: tensor<8xf32>, %init: tensor<8x1xf32>) {
  // expected-error @below {{the scale must have rank 2}}
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [1, 128])
     : tensor<8x128xi8>, tensor<8xf32> -> tensor<8x1xf32>
  return
}

// -----

func.func @f(%d: tensor<8x128xi8>, %s: tensor<8x1xf32>, %init: tensor<8x1xf32>) {
  // expected-error @below {{the resulting scale must have 1 column for each 64 of the data's}}
  %r = fp8gemm.pack_scales %d scale(%s, block = [1, 128]) outs(%init, block = [1, 64])
     : tensor<8x128xi8>, tensor<8x1xf32> -> tensor<8x1xf32>
  return
}
