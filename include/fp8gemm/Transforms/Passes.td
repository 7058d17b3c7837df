//===- Passes.td - Passes within the dialect ---------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_TRANSFORMS_PASSES_TD
#define FP8GEMM_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class FP8Gemm_Pass<string name> : Pass<"fp8gemm-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::fp8gemm::FP8GemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"];
}

def SetTargetPass : FP8Gemm_Pass<"set-target"> {
  let summary = "Record the chip to compile for";
  let description = [{
    Sets the module's `fp8gemm.target`, which later passes read. Without the
    option it keeps the module's own, or takes the default.
  }];
  let options = [Option<"target", "target", "std::string", "", "The chip, such as sm_90a or 9.0">];
}

def AssignBuffersPass : FP8Gemm_Pass<"assign-buffers"> {
  let summary = "Give each result of a function's ops its memory";
  let description = [{
    A result that is not returned goes into the workspace. One that is returned stays in
    the argument that its `outs` leads back to, or else gets a new argument of the type
    that the function returns. An op that keeps or adds to its `outs` works on a copy if
    the old contents are still needed.
  }];
}

def ExpandMoePass : FP8Gemm_Pass<"expand-moe"> {
  let summary = "Turn each layer of experts into scheduled matmuls";
  let description = [{
    A layer becomes `sort_slots`, a gated matmul, a second matmul and `combine`. The
    cost model picks both schedules, whether the activations are quantized, and whether
    the first matmul gathers the tokens or `quantize_slots` permutes them. A dynamic count of tokens gets a variant for each
    range that has another best plan.
  }];
  let options = [
    Option<"smCount", "sm-count", "int64_t", "0", "The SMs to assume; 0 for the target's usual count">,
    Option<"onlyM", "only-m", "int64_t", "0", "Keep only the variant that serves this many tokens">,
    Option<"explain", "explain", "bool", "false", "Say in a remark what was picked">];
}

def NormalizePass : FP8Gemm_Pass<"normalize"> {
  let summary = "Make what a matmul assumes explicit";
  let description = [{
    Asserts each relation among dynamic sizes that the verifier checks among
    static ones. Routes each operand through `fp8gemm.align` when, at run time,
    TMA cannot read it.
  }];
}

def ExpandMathPass : FP8Gemm_Pass<"expand-math"> {
  let summary = "Express each epilogue in what the GPU has instructions for";
  let description = [{
    Functions such as `exp`, `erf` and `tanh` become `exp2` and polynomials. An
    op that cannot be lowered is an error.
  }];
}

def SelectSchedulePass : FP8Gemm_Pass<"select-schedule"> {
  let summary = "Give each matmul a complete, legal schedule";
  let description = [{
    A matmul that has a schedule gets the missing fields, or an error. For the
    others the cost model picks one. A dynamic M gets a variant for each range
    of M that has another best schedule.

    The module's `fp8gemm.spilled` may list the schedules of kernels whose registers
    ptxas has spilled. A pick that is among them gives way to a leaner one.
  }];
  let options = [
    Option<"smCount", "sm-count", "int64_t", "0", "The SMs to assume; 0 for the target's usual count">,
    Option<"onlyM", "only-m", "int64_t", "0", "Keep only the variant that serves this M">,
    Option<"explain", "explain", "bool", "false", "Say in a remark what was picked and why">];
}

def PrepareOperandsPass : FP8Gemm_Pass<"prepare-operands"> {
  let summary = "Add the kernels that a schedule needs before the matmul";
  let description = [{
    Scales for each row are repacked for TMA, unless they are stored that way or the
    matmul is too short to gain from it.

    A schedule with `dequantize` multiplies in bf16, which holds an FP8 value times a
    power of two. Where a product may leave bf16's range, the original matmul
    runs afterwards and replaces the result. It has no rows otherwise. For MXFP4
    weights, such a schedule first writes each element times its scale as FP8.
  }];
  let options = [
    Option<"smCount", "sm-count", "int64_t", "0", "The SMs to assume; 0 for the target's usual count">];
}

def SwapOperandsPass : FP8Gemm_Pass<"swap-operands"> {
  let summary = "Compute the transposed result where the schedule says so";
  let description = [{
    An MMA always has 64 rows but as few as 8 columns. So for a small M,
    B times the transpose of A wastes less, and gives the result's transpose.
    Only an MMA's first operand may be sparse, so sparse weights need this too.
  }];
}

def TilePass : FP8Gemm_Pass<"tile"> {
  let summary = "Turn each matmul into a kernel that loops over tiles";
  let description = [{
    The epilogue becomes ops on whole tiles. A softmax over more than one tile
    takes three kernels: the first collects each tile's statistics, and the second
    merges them. The target's MMA instruction is written on each MMA, and the
    kernel gets its plan. An 8-bit operand of a 16-bit MMA is converted in registers.
  }];
}

def TileHelpersPass : FP8Gemm_Pass<"tile-helpers"> {
  let summary = "Turn quantizers and copies into tile programs";
  let description = [{
    Ops such as `quantize`, `dequantize`, `compress`, `combine` and `align` become kernels with
    one CTA for each tile. Their tiles lie in registers, in a layout that suits
    the memory that they read and write.
  }];
}

def PlaceScalesPass : FP8Gemm_Pass<"place-scales"> {
  let summary = "Decide where each scale is applied";
  let description = [{
    A scale that changes along K multiplies each partial sum as it is promoted,
    or goes into the MMA if that takes scales. Any other multiplies the
    finished accumulator, once.
  }];
}

def SelectCopiesPass : FP8Gemm_Pass<"select-copies"> {
  let summary = "Write a copy method on each load";
  let description = [{
    Operands go by TMA where the target has it, and else by `cp.async`. The method
    for scales follows from their type and their block. A load that has a method
    keeps it, so several methods can fill one stage.
  }];
}

def SpecializeWarpsPass : FP8Gemm_Pass<"specialize-warps"> {
  let summary = "Split a kernel into the roles of its plan";
  let description = [{
    Each role gets a copy of the loops. The tiles that one block loads for one
    reader become a channel, with the stages that the plan gives it.
  }];
}

def OffloadMmasPass : FP8Gemm_Pass<"offload-mmas"> {
  let summary = "Give MMAs into tensor memory a role of their own";
  let description = [{
    That role reads the operands' channel, and hands each accumulator or partial sum to
    the math groups through a channel in tensor memory.
  }];
}

def SplitFragmentsPass : FP8Gemm_Pass<"split-fragments"> {
  let summary = "Cut each tile into the fragments that one MMA or one store takes";
  let description = [{
    Each math group takes its share of the rows, and finishes one fragment
    before it starts the next, which bounds the registers in use. Each fragment
    gets the register layout of the MMA's accumulator.
  }];
}

def PipelinePass : FP8Gemm_Pass<"pipeline"> {
  let summary = "Overlap copies, MMAs, promotion and stores";
  let description = [{
    Separates the start of each MMA and store from the
    wait for it, and releases each slot right after its last use. The matrices
    that an epilogue reads are loaded ahead, into registers or the stores' buffers.
  }];
}

def StartEarlyPass : FP8Gemm_Pass<"start-early"> {
  let summary = "Load while the previous kernel ends";
  let description = [{
    Before the wait for the previous kernel, it loads constant weights for the
    start of each CTA's first tile, or else prefetches as the schedule says.
  }];
}

def KernelCsePass : FP8Gemm_Pass<"cse"> {
  let summary = "Merge equal ops within each kernel";
  let description = [{
    Upstream's `cse` would also merge two `tensor.empty` on the host, which are
    different arguments of the compiled function.
  }];
}

#endif // FP8GEMM_TRANSFORMS_PASSES_TD
