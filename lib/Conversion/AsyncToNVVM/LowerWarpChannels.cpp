//===- LowerWarpChannels.cpp - Barriers for what one warp receives --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A slot's barrier completes a phase when its warp has said how many bytes to
// expect, and all of them have arrived.
//
//===----------------------------------------------------------------------===//

#include "AsyncToNVVM/Barriers.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERWARPCHANNELSPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isFilledByTma(CreateWarpChannelsOp channels) {
  return llvm::any_of(channels->getUsers(), [](Operation *user) {
    auto slot = dyn_cast<WarpSlotOp>(user);
    return slot &&
           llvm::any_of(
               slot.getBarrier().getUsers(),
               llvm::IsaPred<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>);
  });
}

static void lowerWarpChannels(CreateWarpChannelsOp channels) {
  ImplicitLocOpBuilder b(channels.getLoc(), channels);
  int64_t stages = channels.getStages(), slots = channels.getCount() * stages;
  Barriers barriers(b, slots, /*arrivals=*/Int(b, 1));
  Value memory =
      channels.getBytes() == 0
          ? Value(SharedBaseOp::create(b))
          : AllocOp::create(b, slots * channels.getBytes(), kCopyAlignment);
  RingPosition position(b, stages);
  bool needsFence = isFilledByTma(channels);

  for (Operation *user : llvm::to_vector(channels->getUsers())) {
    b.setInsertionPoint(user);
    Int slot = Int(b, user->getOperand(1)) * stages;
    if (stages > 1)
      slot = slot + position.stage.get(b);
    Value barrier = barriers.get(b, slot);
    if (isa<WarpSlotOp>(user)) {
      user->replaceAllUsesWith(
          ValueRange{addBytes(b, memory, slot * channels.getBytes()), barrier});
    } else if (auto expect = dyn_cast<WarpExpectOp>(user)) {
      // The lanes have read the memory that TMA is about to fill.
      if (needsFence) {
        fenceAsyncProxy(b);
        syncWarp(b);
      }
      emitElected(b, [&] { arriveExpecting(b, barrier, expect.getBytes()); });
    } else {
      awaitPhase(b, barrier, position.phase.get(b));
      position.advance(b);
    }
    user->erase();
  }
  channels.erase();
}

static LogicalResult lowerAllWarpChannels(KernelOp kernel) {
  for (CreateWarpChannelsOp channels :
       llvm::to_vector(kernel.getOps<CreateWarpChannelsOp>())) {
    if (!llvm::all_of(channels->getUsers(),
                      llvm::IsaPred<WarpSlotOp, WarpExpectOp, WarpWaitOp>))
      return channels.emitOpError(
          "may be used only by the ops on warp channels");
    lowerWarpChannels(channels);
  }
  return threadVariables(kernel);
}

namespace {
struct LowerWarpChannels
    : fp8gemm::impl::LowerWarpChannelsPassBase<LowerWarpChannels> {
  void runOnOperation() override {
    if (failed(rewriteEach<KernelOp>(getOperation(), lowerAllWarpChannels)))
      signalPassFailure();
  }
};
} // namespace
