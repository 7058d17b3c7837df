//===- Passes.td - Passes that lead to NVVM ----------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_PASSES_TD
#define FP8GEMM_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

class Lowering<string name> : Pass<"fp8gemm-" # name, "::mlir::ModuleOp"> {
  let dependentDialects = ["::mlir::fp8gemm::FP8GemmDialect", "::mlir::arith::ArithDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect"];
}

def LowerTileLoopPass : Lowering<"lower-tile-loop"> {
  let summary = "Deal the tiles out to CTAs, and size the grid";
  let description = [{
    CTAs are persistent, and go through the tiles in groups of `raster` rows of
    clusters, so that those that run together share operands in L2. With a K
    split, each cluster computes one tile. The pass also generates the kernel of
    `plan_groups`.
  }];
}

def LowerChannelsPass : Lowering<"lower-channels"> {
  let summary = "Turn channels into buffers and mbarriers";
  let description = [{
    Each slot gets a "full" and an "empty" barrier. Their arrival counts, byte
    counts and proxy fences are derived here from how the channel is used. Each
    role's stage and phase become `iter_args` of its loops.
  }];
}

def LowerTilesPass : Lowering<"lower-tiles"> {
  let summary = "Turn ops on tiles into what one thread does";
  let description = [{
    A tile in registers becomes the scalars that its layout gives one thread, and
    a tile in shared memory becomes its address. What one warp receives from
    another CTA, or from TMA, comes through a warp channel.
  }];
}

def LowerWarpChannelsPass : Lowering<"lower-warp-channels"> {
  let summary = "Turn warp channels into buffers and mbarriers";
  let description = [{
    Each slot gets one barrier, which counts bytes. A proxy fence comes before a
    refill by TMA.
  }];
}

def LowerRolesPass : Lowering<"lower-roles"> {
  let summary = "Send each warp to its role";
  let description = [{
    Before the roles part, the CTA allocates its tensor memory and publishes its
    barriers. Each warp then sets its registers and branches on its index.
  }];
}

def AllocateMemoryPass : Lowering<"allocate-memory"> {
  let summary = "Give each shared buffer its offset";
  let description = [{
    The buffers must fit into the target's SM, and into the kernel's plan.
  }];
}

def MaterializeAbiPass : Lowering<"materialize-abi"> {
  let summary = "Outline the kernels and describe how to launch them";
  let description = [{
    Each fact that a kernel asks about a matrix becomes a parameter. The host
    function is evaluated symbolically into the launch description, and erased.
    Kernels and description go into the nested module `@fp8gemm_kernels`.
  }];
}

def ConvertToNvvmPass : Lowering<"convert-to-nvvm"> {
  let summary = "Lower the kernels' remaining scf, arith and math ops";
}

#endif // FP8GEMM_CONVERSION_PASSES_TD
