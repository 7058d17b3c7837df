// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%t: tensor<8x8xf32>) {
  // expected-error @below {{needs a schedule that has every field}}
  %d = fp8gemm.kernel "k" ins(%t : tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf32>
       attributes {schedule = #fp8gemm.schedule<tile = [64, 64]>} {
  ^bb0(%in: !fp8gemm.matrix<8x8xf32>, %out: !fp8gemm.matrix<8x8xf32>):
  }
  return
}

// -----

func.func @f(%t: tensor<8x8xf32>) {
  // expected-error @below {{needs an argument for each input and for each result}}
  %d = fp8gemm.kernel "k" ins(%t : tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%out: !fp8gemm.matrix<8x8xf32>):
  }
  return
}

// -----

func.func @f(%t: tensor<8x8xf32>) {
  // expected-error @below {{passes 'tensor<8x8xf32>' as '!fp8gemm.matrix<8x4xf32>'}}
  %d = fp8gemm.kernel "k" ins(%t : tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%in: !fp8gemm.matrix<8x8xf32>, %out: !fp8gemm.matrix<8x4xf32>):
  }
  return
}

// -----

func.func @f(%t: tensor<8x8xf32>) {
  // expected-error @below {{passes 'tensor<8x8xf32>' as '!fp8gemm.matrix<8x8xf16>'}}
  %d = fp8gemm.kernel "k" ins(%t : tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf32> {
  ^bb0(%in: !fp8gemm.matrix<8x8xf16>, %out: !fp8gemm.matrix<8x8xf32>):
  }
  return
}

// -----

func.func @f(%t: tensor<8x8xf32>) {
  // expected-error @below {{needs one init or more, and a result like each}}
  %d = fp8gemm.kernel "k" ins(%t : tensor<8x8xf32>) outs(%t : tensor<8x8xf32>) -> tensor<8x8xf16> {
  ^bb0(%in: !fp8gemm.matrix<8x8xf32>, %out: !fp8gemm.matrix<8x8xf32>):
  }
  return
}

// -----

func.func @f(%m: index, %t: tensor<8x8xf32>) {
  // expected-error @below {{needs pairs of bounds for each variant}}
  %d = fp8gemm.dispatch %m among [array<i64: 0, 8, 16>] -> tensor<8x8xf32> {
    fp8gemm.yield %t : tensor<8x8xf32>
  }
  return
}

// -----

func.func @f(%m: index, %t: tensor<8x8xf32>) {
  // expected-error @below {{needs ranges that ascend and do not overlap}}
  %d = fp8gemm.dispatch %m among [array<i64: 0, 8, 7, 9>] -> tensor<8x8xf32> {
    fp8gemm.yield %t : tensor<8x8xf32>
  }
  return
}

// -----

func.func @f(%m: index, %t: tensor<8x8xf16>) {
  // expected-error @below {{needs each variant to yield 'tensor<8x8xf32>'}}
  %d = fp8gemm.dispatch %m among [array<i64: 0, 8>] -> tensor<8x8xf32> {
    fp8gemm.yield %t : tensor<8x8xf16>
  }
  return
}

// -----

func.func @f(%t: tensor<8xi32>) {
  // expected-error @below {{must be tensor of rank 2 or 3}}
  %d = fp8gemm.transposed %t : tensor<8xi32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{needs an operand for each dynamic size}}
  %d = fp8gemm.workspace() : tensor<?x8xf32>
  return
}

// -----

func.func @f() {
  // expected-error @below {{an element type that a kernel takes}}
  %d = fp8gemm.workspace() : tensor<8x8xf64>
  return
}

// -----

func.func @f(%t: tensor<8x8xi64>) {
  // expected-error @below {{tensor of f8E4M3FN type or f8E5M2 type}}
  %d = fp8gemm.align %t : tensor<8x8xi64>
  return
}

// -----

func.func @stray(%t: tensor<4x4xf32>) {
  // expected-error @below {{expects parent op to be one of 'fp8gemm.dispatch, fp8gemm.matmul, fp8gemm.moe, fp8gemm.map, fp8gemm.quantize_both_ways'}}
  fp8gemm.yield %t : tensor<4x4xf32>
}
