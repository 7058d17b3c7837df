// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{B must have rank 3 with these groups}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A must have rank 2 with these groups}}
  %d = fp8gemm.matmul %a, %b groups(ends %g) outs(%init)
     : tensor<?x?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{A must have rank 3 with these groups}}
  %d = fp8gemm.matmul %a, %b groups(masked %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the result must have rank 3 with these groups}}
  %d = fp8gemm.matmul %a, %b groups(along_k %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{A must have rank 3 with these groups}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init) swapped
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{B must have rank 3 in a batch}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<?x?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %sb: tensor<1x1xf32>, %g: tensor<4xi32>,
             %init: tensor<?x?xf32>) {
  // expected-error @below {{the scale of B must have rank 3 with these groups}}
  %d = fp8gemm.matmul %a, %b scale(%sb, block = [*, *]) groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<1x1xf32>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<4097x?x?xf8E4M3FN>, %g: tensor<?xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{B has 4097 groups, but may have at most 4096}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<4097x?x?xf8E4M3FN>, tensor<?xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{must have both a grouping and its values, or neither}}
  %d = fp8gemm.matmul %a, %b outs(%init) {grouping = 0 : i32}
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4x1xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the group vector must have rank 1}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4x1xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi16>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the group vector must hold i32 or i64, but holds 'i16'}}
  %d = fp8gemm.matmul %a, %b groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<4xi16> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<4x?x?xf8E4M3FN>, %g: tensor<5xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the group vector must have as many groups as B, but B is 4x?x? and the group vector is 5}}
  %d = fp8gemm.matmul %a, %b groups(ends %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<4x?x?xf8E4M3FN>, tensor<5xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %g: tensor<5xi32>, %init: tensor<4x?x?xf32>) {
  // expected-error @below {{the group vector must have as many groups as the result}}
  %d = fp8gemm.matmul %a, %b groups(along_k %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<5xi32> -> tensor<4x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<128x?xf8E4M3FN>, %b: tensor<4x?x?xf8E4M3FN>, %g: tensor<4xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{there must be a group id for each row of A, but A is 128x? and the group vector is 4}}
  %d = fp8gemm.matmul %a, %b groups(row_ids %g) outs(%init)
     : tensor<128x?xf8E4M3FN>, tensor<4x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %b: tensor<5x?x?xf8E4M3FN>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{B must have as many groups as A}}
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<4x?x?xf8E4M3FN>, tensor<5x?x?xf8E4M3FN> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %init: tensor<5x?x?xf32>) {
  // expected-error @below {{the result must have as many groups as A}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<4x?x?xf8E4M3FN>, tensor<4x?x?xf8E4M3FN> -> tensor<5x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %sa: tensor<1x1x1xf32>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{the scale of A must have as many groups as A}}
  %d = fp8gemm.matmul %a scale(%sa, block = [*, *]), %a outs(%init)
     : tensor<4x?x?xf8E4M3FN>, tensor<1x1x1xf32>, tensor<4x?x?xf8E4M3FN> -> tensor<?x?x?xf32>
  return
}
