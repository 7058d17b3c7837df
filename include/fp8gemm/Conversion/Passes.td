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

def LowerAlignPass : Lowering<"lower-align"> {
  let summary = "Generate the kernel that copies an operand into the workspace";
}

def LowerQuantizersPass : Lowering<"lower-quantizers"> {
  let summary = "Generate the kernels of `fp8gemm.quantize` and `fp8gemm.pack_scales`";
}

def LowerCompressPass : Lowering<"lower-compress"> {
  let summary = "Generate the kernel of `fp8gemm.compress`";
}

def LowerSoftmaxPass : Lowering<"lower-softmax"> {
  let summary = "Generate the kernel that merges a softmax's statistics";
}

def LowerTileLoopPass : Lowering<"lower-tile-loop"> {
  let summary = "Deal the tiles out to CTAs, and size the grid";
  let description = [{
    CTAs are persistent, and go through the tiles in groups of `raster` rows of
    clusters, so that those that run together share operands in L2. With a K
    split, each cluster computes one tile.
  }];
}

def LowerChannelsPass : Lowering<"lower-channels"> {
  let summary = "Turn channels into buffers and mbarriers";
  let description = [{
    Each slot gets a "full" and an "empty" barrier. Their arrival counts, byte
    counts and phases are derived here from how the channel is used.
  }];
}

def LowerTilesPass : Lowering<"lower-tiles"> {
  let summary = "Turn ops on tiles into what one thread does";
  let description = [{
    A fragment becomes the scalars that WGMMA's layout gives one thread, and a
    tile in shared memory becomes its address.
  }];
}

def LowerWarpGroupsPass : Lowering<"lower-warp-groups"> {
  let summary = "Send each warp to its role";
  let description = [{
    Before the roles part, the CTA publishes its barriers and waits for the
    previous kernel.
  }];
}

def AllocateMemoryPass : Lowering<"allocate-memory"> {
  let summary = "Give each shared buffer its offset";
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
