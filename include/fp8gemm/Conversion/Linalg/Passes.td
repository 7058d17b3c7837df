//===- Passes.td - From and to linalg ----------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_LINALG_PASSES_TD
#define FP8GEMM_CONVERSION_LINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

// Only an input that holds linalg ops leads to new ones, so the passes of the
// pipeline do not name that dialect, which takes time to load.
class FP8Gemm_LinalgPass<string name> : Pass<"fp8gemm-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::fp8gemm::FP8GemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect"];
}

def RaiseLinalgPass : FP8Gemm_LinalgPass<"raise-linalg"> {
  let summary = "Replace contractions with `fp8gemm.matmul`, and quantizers with `fp8gemm.quantize`";
  let description = [{
    Finds the operands and the scales in a contraction's body, in the ops that
    produce its inputs, and in users that only scale and round its result. A
    contraction that the op would not compute is left alone, with a remark.
    [linalg](../reference/linalg.md) lists the spellings. A call that `lower-to-linalg` made
    becomes its op again.
  }];
  let dependentDialects = ["::mlir::fp8gemm::FP8GemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];
}

def FuseEpiloguePass : FP8Gemm_LinalgPass<"fuse-epilogue"> {
  let summary = "Absorb elementwise users, a softmax and a quantizer into each matmul";
  let description = [{
    Takes the longest run of users whose intermediate values nothing else needs,
    and keeps each rounding between them. A remark says why it stopped.
  }];
}

def MapElementwisePass : FP8Gemm_LinalgPass<"map-elementwise"> {
  let summary = "Give the remaining elementwise ops kernels of their own";
  let description = [{
    In a function that holds one of our ops, each run of elementwise ops becomes an
    `fp8gemm.map`. A `linalg.transpose` of rows and columns that is only read becomes
    `fp8gemm.transposed`, which moves no data.
  }];
}

def LowerToLinalgPass : FP8Gemm_LinalgPass<"lower-to-linalg"> {
  let summary = "Give the meaning of each problem-level op in upstream ops";
  let description = [{
    The result is a reference that upstream's tools can run. An op that linalg has
    no spelling for becomes a call to a function that names it. This pass is no part
    of the pipeline.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"];
}

#endif // FP8GEMM_CONVERSION_LINALG_PASSES_TD
