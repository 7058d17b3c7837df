// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the metadata of B must have rank 2}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the metadata of B must hold i8, but holds 'i32'}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{has two sparse operands, but tensor cores take one}}
  %d = fp8gemm.matmul %a sparse(%m), %a sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %g: tensor<4xi32>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{cannot have a sparse operand with groups along K}}
  %d = fp8gemm.matmul %a, %a sparse(%m) groups(along_k %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<4xi32> -> tensor<?x?x?xf32>
  return
}

// -----

// This holds for the dense operand too.
func.func @f(%a: tensor<?x?xf8E4M3FN>, %s: tensor<?x?xf32>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>,
             %init: tensor<?x?xf32>) {
  // expected-error @below {{a scale of A spans 32 of K, but a sparse MMA spans 64}}
  %d = fp8gemm.matmul %a scale(%s, block = [1, 32]), %b sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{B is sparse along K, so it must be stored by rows}}
  %d = fp8gemm.matmul %a, %b layout(columns) sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %b: tensor<?x?x?xf8E4M3FN>, %g: tensor<4xi32>,
             %init: tensor<?x?xf32>) {
  // expected-error @below {{A is sparse, so its groups cannot start at any row: use row_ids or masked}}
  %d = fp8gemm.matmul %a sparse(%m), %b groups(counts %g) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xi8>, tensor<?x?x?xf8E4M3FN>, tensor<4xi32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x128xf8E4M3FN>, %b: tensor<?x128xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{B is sparse, so it must have 2 columns for each 4 of K, but A is ?x128 and B is ?x128}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<?x128xf8E4M3FN>, tensor<?x128xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<9x?xf8E4M3FN>, %m: tensor<1x?xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the metadata of B must have a row for each 8 of B's}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<9x?xf8E4M3FN>, tensor<1x?xi8> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x132xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x132xi8>, %init: tensor<?x?xf32>) {
  // expected-error @below {{the metadata of B must have 128 columns for each 128 of K}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<?x132xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x132xi8> -> tensor<?x?xf32>
  return
}

// -----

// Scales count K, and not the values that are stored.
func.func @f(%a: tensor<?x256xf8E4M3FN>, %b: tensor<?x128xf8E4M3FN>, %m: tensor<?x?xi8>, %s: tensor<?x1xf32>,
             %init: tensor<?x?xf32>) {
  // expected-error @below {{the scale of B must have a column for each 128 of A's}}
  %d = fp8gemm.matmul %a, %b sparse(%m) scale(%s, block = [1, 128]) outs(%init)
     : tensor<?x256xf8E4M3FN>, tensor<?x128xf8E4M3FN>, tensor<?x?xi8>, tensor<?x1xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %b: tensor<?x?x?xf8E4M3FN>, %m: tensor<5x?x?xi8>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{the metadata of B must have as many groups as A}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init)
     : tensor<4x?x?xf8E4M3FN>, tensor<?x?x?xf8E4M3FN>, tensor<5x?x?xi8> -> tensor<?x?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %m: tensor<?x?xi8>, %init: tensor<?x12xf32>) {
  // expected-error @below {{gated sparse weights need an N that is a multiple of 8}}
  %d = fp8gemm.matmul %a, %b sparse(%m) outs(%init) gated
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi8> -> tensor<?x12xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}
