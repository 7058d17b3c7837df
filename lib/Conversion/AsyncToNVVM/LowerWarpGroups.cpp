//===- LowerWarpGroups.cpp - Send each warp to its role -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// The math groups come first, since WGMMA needs a group to start at a multiple
// of four warps. The producer warps follow: operands, scales, blocks, MMAs.
//
//===----------------------------------------------------------------------===//

#include "Machine/TensorMemory.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Schedule/Resources.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERWARPGROUPSPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Makes the initialized barriers visible to every thread that may use them.
static void publishBarriers(ImplicitLocOpBuilder &b, int64_t clusterSize) {
  NVVM::FenceMbarrierInitOp::create(b);
  if (clusterSize == 1) {
    NVVM::Barrier0Op::create(b);
    return;
  }
  NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, /*aligned=*/b.getUnitAttr());
}

static void inlineRole(ImplicitLocOpBuilder &b, Region &role) {
  b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                       role.front().getOperations());
}

static void setRegisters(ImplicitLocOpBuilder &b, std::optional<uint64_t> count,
                         NVVM::SetMaxRegisterAction action) {
  if (count)
    NVVM::SetMaxRegisterOp::create(b, *count, action);
}

static void lowerRoles(WarpGroupsOp roles, KernelOp kernel,
                       TensorAllocation &tensorMemory) {
  // Registers are handed over by whole groups.
  int64_t mathWarps = roles.getMathWarps();
  auto helpers = llvm::filter_to_vector(
      std::array{&roles.getScales(), &roles.getBlocks(), &roles.getMma()},
      [](Region *role) { return !role->empty(); });
  int64_t producerWarps =
      roles.getProducerRegisters() ? kWarpsPerGroup : 1 + llvm::size(helpers);
  kernel.setThreads((mathWarps + producerWarps) * kWarpSize);

  ImplicitLocOpBuilder b(roles.getLoc(), roles);
  Int warp = getWarpId(b);
  Value ownsTensorMemory = warp == mathWarps;
  tensorMemory.allocate(b, ownsTensorMemory);
  publishBarriers(b, kernel.getClusterSize());

  // In this order, the next kernel overlaps with no earlier one than this.
  auto takeTurn = [&] {
    awaitPreviousKernel(b);
    releaseNextKernel(b);
  };
  auto math = [&] {
    setRegisters(b, roles.getMathRegisters(),
                 NVVM::SetMaxRegisterAction::increase);
    takeTurn();
    roles.getMath().getArgument(0).replaceAllUsesWith(warp / kWarpsPerGroup);
    inlineRole(b, roles.getMath());
  };
  auto producers = [&] {
    setRegisters(b, roles.getProducerRegisters(),
                 NVVM::SetMaxRegisterAction::decrease);
    auto operands = [&] {
      if (!roles.getEarly().empty())
        inlineRole(b, roles.getEarly());
      takeTurn();
      inlineRole(b, roles.getOperandsRegion());
    };
    auto others = [&] {
      takeTurn();
      int64_t number = mathWarps;
      for (Region *role : helpers) {
        auto run = [&] { inlineRole(b, *role); };
        emitIf(b, warp == ++number,
               [&] { role == &roles.getMma() ? emitElected(b, run) : run(); });
      }
    };
    emitIf(
        b, warp == mathWarps,
        [&] { hasTma(kernel) ? emitElected(b, operands) : operands(); },
        others);
  };
  emitIf(b, warp < mathWarps, math, producers);
  tensorMemory.free(b, ownsTensorMemory);
  roles.erase();
}

/// ptxas takes a shuffle's result to be the same in all lanes, and so keeps
/// what follows from it, such as WGMMA's descriptors, in uniform registers.
static void lowerWarpIds(KernelOp kernel) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(kernel.getLoc(), kernel.getBody());
  Value warp;
  kernel.walk([&](WarpIdOp op) {
    if (!warp) {
      b.setInsertionPointToStart(kernel.getBody());
      warp = shuffle(b, NVVM::ShflKind::idx, getThreadId(b) / kWarpSize, 0);
    }
    op.replaceAllUsesWith(warp);
    op.erase();
  });
}

namespace {
struct LowerWarpGroups
    : fp8gemm::impl::LowerWarpGroupsPassBase<LowerWarpGroups> {
  void runOnOperation() override {
    if (failed(rewriteEach<WarpGroupsOp>(
            getOperation(), [](WarpGroupsOp roles) -> LogicalResult {
              auto kernel = dyn_cast<KernelOp>(roles->getParentOp());
              if (!kernel || kernel.getThreads())
                return roles.emitOpError(
                    "must be the only one, directly in a kernel");
              TensorAllocation tensorMemory(kernel);
              if (tensorMemory.getColumns() > kTensorColumns)
                return emitError(kernel.getLoc())
                       << "the kernel needs more than the " << kTensorColumns
                       << " columns of tensor memory";
              lowerRoles(roles, kernel, tensorMemory);
              lowerWarpIds(kernel);
              return success();
            })))
      signalPassFailure();
  }
};
} // namespace
