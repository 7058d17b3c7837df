// RUN: fp8-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?xf32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{has 9 inputs, but may have at most 8}}
  %d = fp8gemm.matmul %a, %a ins(%c, %c, %c, %c, %c, %c, %c, %c, %c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>,
       tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32>, tensor<?x?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?xf32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{input 0 must have rank 2}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?xf32> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

// Only with groups may an input have a leading G.
func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?x?xf32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{input 0 must have rank 2}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?x?xf32> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?xi32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{input 0 must hold bf16, f16 or f32, but holds 'i32'}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xi32> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<2x1xf32>, %init: tensor<8x16xf32>) {
  // expected-error @below {{input 0 must have as many rows as the result, or a static size of 1}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<2x1xf32> -> tensor<8x16xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<1x8xf32>, %init: tensor<8x16xf32>) {
  // expected-error @below {{input 0 must have as many columns as the result, or a static size of 1}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<1x8xf32> -> tensor<8x16xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<4x?x?xf8E4M3FN>, %c: tensor<1x1x?xf32>, %init: tensor<?x?x?xf32>) {
  // expected-error @below {{input 0 must have as many groups as A}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<4x?x?xf8E4M3FN>, tensor<4x?x?xf8E4M3FN>, tensor<1x1x?xf32> -> tensor<?x?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<16x?xf8E4M3FN>, %init: tensor<?x16xf32>) {
  // expected-error @below {{B is gated, so it must have 2 rows for each column of the result}}
  %d = fp8gemm.matmul %a, %b outs(%init) gated
     : tensor<?x?xf8E4M3FN>, tensor<16x?xf8E4M3FN> -> tensor<?x16xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<16x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<16x?xf32>) {
  // expected-error @below {{A is gated, so it must have 2 rows for each row of the result}}
  %d = fp8gemm.matmul %a, %b outs(%init) gated swapped
     : tensor<16x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<16x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?xf32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue to combine its inputs or its gated products}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue to combine its inputs or its gated products}}
  %d = fp8gemm.matmul %a, %a outs(%init) gated
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue with 1 f32 argument(s): the product and one for each input}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?xf32>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue with 3 f32 argument(s): the gate, the up product and one for each input}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init) gated
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xf32> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: f32):
      fp8gemm.yield %y : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %c: tensor<?x?xbf16>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue with 2 f32 argument(s)}}
  %d = fp8gemm.matmul %a, %a ins(%c) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, tensor<?x?xbf16> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32, %y: bf16):
      fp8gemm.yield %x : f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue that ends by giving one f32 to fp8gemm.yield}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      fp8gemm.yield %x, %x : f32, f32
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xbf16>) {
  // expected-error @below {{needs an epilogue that ends by giving one f32 to fp8gemm.yield}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xbf16>
    epilogue {
    ^bb0(%x: f32):
      %y = arith.truncf %x : f32 to bf16
      fp8gemm.yield %y : bf16
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xf32>) {
  // expected-error @below {{needs an epilogue that ends by giving one f32 to fp8gemm.yield}}
  %d = fp8gemm.matmul %a, %a outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xf32>
    epilogue {
    ^bb0(%x: f32):
      llvm.unreachable
    }
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %s: f32, %init: tensor<?x?xf32>) {
  // expected-error @below {{has 65 numbers, but may have at most 64}}
  %d = fp8gemm.matmul %a, %a ins(
      %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s,
      %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s,
      %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>,
       f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32,
       f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32,
       f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32, f32,
       f32, f32, f32, f32, f32 -> tensor<?x?xf32>
  return
}

// -----

func.func @f(%a: tensor<?x?xf8E4M3FN>, %s: f16, %init: tensor<?x?xf32>) {
  // expected-error @below {{or 32-bit float, but got 'f16'}}
  %d = fp8gemm.matmul %a, %a ins(%s) outs(%init) : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN>, f16 -> tensor<?x?xf32>
  return
}
