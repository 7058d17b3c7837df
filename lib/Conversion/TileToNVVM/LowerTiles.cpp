//===- LowerTiles.cpp - From ops on tiles to one thread's work ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Copy/StagedStore.h"
#include "fp8gemm/Conversion/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILESPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

FragmentLayout::FragmentLayout(ImplicitLocOpBuilder &b)
    : lane(getLaneId(b)), warpRow(getWarpId(b) % kWarpsPerGroup *
                                  getWarpPitch(getKernel(b).getMma())),
      laneRow(lane / 4), laneColumn(lane % 4 * 2) {}

static LogicalResult convertFragment(VectorType type,
                                     SmallVectorImpl<Type> &types) {
  if (type.getRank() != 2) {
    types.push_back(type);
    return success();
  }
  int64_t columns = type.getDimSize(1);
  if (type.getDimSize(0) != kMmaRows || columns % 8 != 0 || columns > 256)
    return failure();
  types.append(FragmentLayout::countElements(columns),
               getStorageType(type.getElementType()));
  return success();
}

static void addTypeConversions(TypeConverter &converter) {
  converter.addConversion([](Type type) { return type; });
  converter.addConversion([](TileType type, SmallVectorImpl<Type> &types) {
    types.append(
        type.getSparse() ? 2 : 1,
        LLVM::LLVMPointerType::get(
            type.getContext(),
            static_cast<unsigned>(type.isAccumulator()
                                      ? NVVM::NVVMMemorySpace::Tensor
                                      : NVVM::NVVMMemorySpace::Shared)));
    return success();
  });
  converter.addConversion(convertFragment);
  converter.addConversion([](PendingType type, SmallVectorImpl<Type> &types) {
    return convertFragment(type.getValue(), types);
  });
}

/// The patterns rely on this, and a diagnostic here says more than theirs
/// would.
static WalkResult checkReady(Operation *op, const TypeConverter &converter) {
  SmallVector<Type> converted;
  if (failed(converter.convertTypes(op->getResultTypes(), converted)) ||
      failed(converter.convertTypes(op->getOperandTypes(), converted)))
    return op->emitOpError(
        "must work on fragments: run fp8gemm-split-fragments first");
  if (llvm::any_of(converted, llvm::IsaPred<SlotType, ChannelType>))
    return op->emitOpError("needs fp8gemm-lower-channels to run first");
  if (isa<ReduceSplitKOp, ReduceOp, AsyncLoadOp, AccumulateOp>(op) &&
      !op->getParentOfType<WarpGroupsOp>())
    return op->emitOpError("needs fp8gemm-specialize-warps to run first");
  return WalkResult::advance();
}

static LogicalResult lowerTiles(KernelOp kernel) {
  TypeConverter converter;
  addTypeConversions(converter);
  if (kernel.walk([&](Operation *op) { return checkReady(op, converter); })
          .wasInterrupted() ||
      failed(lowerDeferredStores(kernel)) || failed(lowerInputLoads(kernel)))
    return failure();

  ConversionTarget target(*kernel.getContext());
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return converter.isLegal(op); });
  target.addIllegalOp<AwaitStoresOp, TilePrefetchOp, PrefetchOp>();

  RewritePatternSet set(kernel.getContext());
  scf::populateSCFStructuralTypeConversions(converter, set);
  TilePatterns patterns{converter, set};
  addOperandLoadPatterns(patterns);
  addOperandPatterns(patterns);
  addQuantizationPatterns(patterns);
  addReductionPatterns(patterns);
  addRegisterPatterns(patterns);
  addScaleLoadPatterns(patterns);
  addSplitKPatterns(patterns);
  addStagedReadPatterns(patterns);
  addStagedStorePatterns(patterns);
  addStorePatterns(patterns);
  addTensorMmaPatterns(patterns);
  addWarpMmaPatterns(patterns);
  addWgmmaPatterns(patterns);
  return applyPartialConversion(kernel, target, std::move(set));
}

namespace {
struct LowerTiles : fp8gemm::impl::LowerTilesPassBase<LowerTiles> {
  void runOnOperation() override {
    if (failed(rewriteEach<KernelOp>(getOperation(), lowerTiles)))
      signalPassFailure();
  }
};
} // namespace
