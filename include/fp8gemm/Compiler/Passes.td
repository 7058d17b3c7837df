//===- Passes.td - Passes that run the whole compiler ------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_COMPILER_PASSES_TD
#define FP8GEMM_COMPILER_PASSES_TD

include "mlir/Pass/PassBase.td"

def SelectFunctionsPass : Pass<"fp8gemm-select-functions", "::mlir::ModuleOp"> {
  let summary = "Keep the functions to compile, and report each that cannot be compiled";
  let description = [{
    Every function with a body is compiled, except a private one that holds
    neither an op of ours nor a contraction. With `functions`, only those are,
    and the rest of the module is erased. See [Input](../reference/fp8-opt.md#input).
  }];
  let options = [
    ListOption<"functions", "functions", "std::string", "The functions to compile">];
}

def LowerToRuntimePass : Pass<"fp8gemm-lower-to-runtime", "::mlir::ModuleOp"> {
  let summary = "Replace each problem-level op with a call to the runtime, and embed its kernels";
  let description = [{
    The ops may be anywhere in any function, and all else stays as it is. The callee
    of an `fp8gemm.launch` is compiled whole. What is added is in upstream dialects.
    The name and the options are stable; see
    [Embedding](../reference/embedding.md).
  }];
  let options = [
    Option<"target", "target", "std::string", "", "The chip, such as sm_90a or 9.0">,
    Option<"smCount", "sm-count", "unsigned", "0", "The SMs that the cost model assumes">,
    Option<"onlyM", "only-m", "unsigned", "0", "Keep only the variant that serves this M">,
    Option<"explainSchedule", "explain-schedule", "bool", "false",
           "Say in a remark what was picked and why">,
    Option<"cubin", "cubin", "bool", "false", "Embed a cubin beside the PTX">,
    Option<"ptxas", "ptxas", "std::string", "", "The path of ptxas">];
}

#endif // FP8GEMM_COMPILER_PASSES_TD
