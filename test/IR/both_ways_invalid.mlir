// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%x: tensor<2x8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs data and scales of the source's rank}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, 128]
      : (tensor<2x8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<2x8x256xbf16>, %ids: tensor<4xi32>, %q: tensor<2x8x256xf8E4M3FN>, %s: tensor<2x8x2xf32>) {
  // expected-error @below {{can only quantize a stack of matrices as it is}}
  %r:2 = fp8gemm.quantize_both_ways %x gather(%ids) outs(%q, %s) block = [1, 128]
      : (tensor<2x8x256xbf16>, tensor<4xi32>, tensor<2x8x256xf8E4M3FN>, tensor<2x8x2xf32>) -> (tensor<2x8x256xf8E4M3FN>, tensor<2x8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs a block of at most 128 rows, and 32 to 128 of K}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, *]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %g: tensor<4xi32>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{must have groups, their form and padded counts, or none}}
  %r:2 = fp8gemm.quantize_both_ways %x groups(counts %g) outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<4xi32>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %g: tensor<4xi32>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>, %p: tensor<4xi32>) {
  // expected-error @below {{takes groups only as counts or ends, for transposed data}}
  %r:3 = fp8gemm.quantize_both_ways %x groups(counts %g) outs(%q, %s) padded(%p) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<4xi32>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<4xi32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<4xi32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %y: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs a function for other inputs or for row sums}}
  %r:2 = fp8gemm.quantize_both_ways %x ins(%y) outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x?xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs a source with a static and even count of columns}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, 128]
      : (tensor<8x?xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) function {
  ^bb0(%v0: f32, %v1: f32):
    fp8gemm.yield %v0, %v0 : f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs a function with 2 f32 argument(s)}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) function {
  ^bb0(%v0: f32):
    fp8gemm.yield %v0, %v0 : f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{needs a function that ends by giving 2 f32}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) function {
  ^bb0(%v0: f32, %v1: f32):
    fp8gemm.yield %v0, %v0, %v0 : f32, f32, f32
  }
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{the data has the wrong number of columns}}
  %r:2 = fp8gemm.quantize_both_ways %x outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) function {
  ^bb0(%v0: f32, %v1: f32):
    fp8gemm.yield %v0 : f32
  }
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %ids: tensor<4xi32>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>) {
  // expected-error @below {{the data has the wrong number of rows}}
  %r:2 = fp8gemm.quantize_both_ways %x gather(%ids) outs(%q, %s) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<4xi32>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>, %tq: tensor<8x256xf8E4M3FN>, %ts: tensor<8x2xf32>) {
  // expected-error @below {{the transposed data has the wrong number of rows}}
  %r:4 = fp8gemm.quantize_both_ways %x outs(%q, %s) transposed(%tq, %ts) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>)
  return
}

// -----

func.func @f(%x: tensor<8x256xbf16>, %q: tensor<8x256xf8E4M3FN>, %s: tensor<8x2xf32>, %sums: tensor<2x256xf32>) {
  // expected-error @below {{the matrix of column sums has the wrong number of rows}}
  %r:3 = fp8gemm.quantize_both_ways %x outs(%q, %s) column_sums(%sums) block = [1, 128]
      : (tensor<8x256xbf16>, tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<2x256xf32>) -> (tensor<8x256xf8E4M3FN>, tensor<8x2xf32>, tensor<2x256xf32>)
  return
}
