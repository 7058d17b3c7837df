// RUN: fp8-opt %s --emit=ptx -o /dev/null 2>&1 | FileCheck %s --check-prefix=COPY --implicit-check-not=remark:
// RUN: fp8-opt %s --emit=ptx -o /dev/null --explain-schedule 2>&1 \
// RUN:   | FileCheck %s --check-prefixes=COPY,EXPLAIN --implicit-check-not=remark:

!operand = tensor<8x256xf8E4M3FN>
!result = tensor<8x8xbf16>

func.func @copied(%a: !operand, %b: !operand, %init: !result) -> !result {
  // COPY: remarks.mlir:[[@LINE+2]]:8: remark: B is stored by columns, so each call first copies it
  // EXPLAIN: remarks.mlir:[[@LINE+1]]:8: remark: for 8x8x256, picked #fp8gemm.schedule<tile = {{.*}} us
  %d = fp8gemm.matmul %a, %b layout(columns) outs(%init) : !operand, !operand -> !result
  return %d : !result
}

func.func @given(%a: !operand, %init: !result) -> !result {
  // EXPLAIN: remarks.mlir:[[@LINE+1]]:8: remark: completed the given schedule to #fp8gemm.schedule<tile = [64, 8], {{.*}}stages =
  %d = fp8gemm.matmul %a, %a outs(%init) schedule(#fp8gemm.schedule<tile = [64, 8]>) : !operand, !operand -> !result
  return %d : !result
}
