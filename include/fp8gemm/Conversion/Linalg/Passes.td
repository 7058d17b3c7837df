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
    "::mlir::tensor::TensorDialect"];
}

def RaiseLinalgPass : FP8Gemm_LinalgPass<"raise-linalg"> {
  let summary = "Replace each scaled 8-bit contraction with `fp8gemm.matmul`";
  let description = [{
    Finds the operands and the scales in a contraction's body, in the ops that
    produce its inputs, and in users that only scale and round its result. A
    contraction that the op would not compute is left alone, with a remark.
    [linalg](linalg.md) lists the spellings. A call that `lower-to-linalg` made
    becomes its op again.
  }];
  let dependentDialects = ["::mlir::fp8gemm::FP8GemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];
}

def FuseEpiloguePass : FP8Gemm_LinalgPass<"fuse-epilogue"> {
  let summary = "Absorb elementwise users and `linalg.softmax` into each matmul";
  let description = [{
    Takes the longest run of users whose intermediate values nothing else needs,
    and keeps each rounding between them. A remark says why it stopped.
  }];
}

def ViewTransposesPass : FP8Gemm_LinalgPass<"view-transposes"> {
  let summary = "Read a transposed argument through its strides";
  let description = [{
    A `linalg.transpose` of rows and columns that only matmuls read becomes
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
