// RUN: fp8-opt %s --fp8gemm-fuse-epilogue --verify-diagnostics -o %t.fused
// RUN: fp8-opt %s | diff - %t.fused

!a = tensor<8x64xf8E4M3FN>
!d = tensor<8x8xf32>
!sums = tensor<8x8xi32>

func.func @other_users(%a: !a, %d: !d) -> (!d, !d) {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{this linalg.exp is not fused into the matmul: the matmul's result has other users}}
  %y = linalg.exp ins(%p : !d) outs(%d : !d) -> !d
  return %p, %y : !d, !d
}

func.func @unknown_function(%a: !a, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{an epilogue cannot hold this math.tan}}
  %y = math.tan %p : !d
  return %y : !d
}

func.func @rounding_mode(%a: !a, %d: !d) -> tensor<8x8xbf16> {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{an epilogue cannot hold this arith.truncf to bf16}}
  %y = arith.truncf %p toward_zero : !d to tensor<8x8xbf16>
  return %y : tensor<8x8xbf16>
}

func.func @transposed(%a: !a, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{it does not read the matmul's result element by element}}
  %y = linalg.transpose ins(%p : !d) outs(%d : !d) permutation = [1, 0]
  return %y : !d
}

func.func @position(%a: !a, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{an epilogue cannot hold this linalg.index}}
  %y = linalg.map ins(%p : !d) outs(%d : !d) (%x: f32, %unused: f32) {
    %0 = linalg.index 0 : index
    %1 = arith.index_cast %0 : index to i32
    %2 = arith.sitofp %1 : i32 to f32
    %3 = arith.addf %x, %2 : f32
    linalg.yield %3 : f32
  }
  return %y : !d
}

func.func @boolean_input(%a: !a, %mask: tensor<8x8xi1>, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{must hold f32, bf16 or f16, but one holds i1}}
  %y = arith.select %mask, %p, %d : tensor<8x8xi1>, !d
  return %y : !d
}

// f32 does not hold every sum.
func.func @integer_arithmetic(%a: tensor<8x4096xi8>, %d: !sums) -> !sums {
  %p = fp8gemm.matmul %a, %a outs(%d) : tensor<8x4096xi8>, tensor<8x4096xi8> -> !sums
  // expected-remark @below {{arith.sitofp must come first}}
  %y = arith.muli %p, %p : !sums
  return %y : !sums
}

func.func @softmax_of_columns(%a: !a, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) : !a, !a -> !d
  // expected-remark @below {{it is not along the last dimension}}
  %y = linalg.softmax dimension(0) ins(%p : !d) outs(%d : !d) -> !d
  return %y : !d
}

func.func @after_softmax(%a: !a, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %a outs(%d) softmax : !a, !a -> !d
  // expected-remark @below {{only rounding and accumulating can follow a softmax}}
  %y = math.log %p : !d
  return %y : !d
}

func.func @groups(%a: !a, %b: tensor<2x8x64xf8E4M3FN>, %counts: tensor<2xi32>, %d: !d) -> !d {
  %p = fp8gemm.matmul %a, %b groups(counts %counts) outs(%d) : !a, tensor<2x8x64xf8E4M3FN>, tensor<2xi32> -> !d
  // expected-remark @below {{an epilogue would skip the rows of no group}}
  %y = math.exp %p : !d
  return %y : !d
}
