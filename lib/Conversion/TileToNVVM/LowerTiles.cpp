//===- LowerTiles.cpp - From ops on tiles to one thread's work ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Variables.h"
#include "TileToNVVM/Copy/StagedStore.h"
#include "fp8gemm/Conversion/Passes.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILESPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A tensor with no layout is the kernel's own operand.
static LogicalResult convertRegisters(RankedTensorType type,
                                      SmallVectorImpl<Type> &types) {
  if (getLayout(type))
    types.append(countElements(type), getStorageType(type.getElementType()));
  else
    types.push_back(type);
  return success();
}

static void addTypeConversions(TypeConverter &converter) {
  converter.addConversion([](Type type) { return type; });
  converter.addConversion([](TileType type, SmallVectorImpl<Type> &types) {
    types.append(
        type.isSparse() ? 2 : 1,
        LLVM::LLVMPointerType::get(
            type.getContext(),
            static_cast<unsigned>(type.isAccumulator()
                                      ? NVVM::NVVMMemorySpace::Tensor
                                      : NVVM::NVVMMemorySpace::Shared)));
    return success();
  });
  converter.addConversion(convertRegisters);
  converter.addConversion([](PendingType type, SmallVectorImpl<Type> &types) {
    return convertRegisters(type.getValue(), types);
  });
}

/// Whether the op's lowering works for any layout, and not only for an
/// accumulator's.
static bool takesAnyLayout(Operation *op) {
  if (isa<ReduceOp>(op))
    return !op->getParentOfType<RoleOp>();
  return !isa<FP8GemmDialect>(op->getDialect()) ||
         isa<ReadOp, StoreOp, ReadBlocksOp, StoreBlocksOp, IotaOp, FillOp,
             FitScaleOp, FlagOp, NarrowOp, CompressTileOp, PackTileOp,
             UnpackTileOp, PromoteOp, AmaxOp, ToRegistersOp, AsyncWriteOp>(op);
}

static LogicalResult checkType(Operation *op, Type type) {
  if (isa<SlotType, ChannelType>(type))
    return op->emitOpError("needs fp8gemm-lower-channels to run first");
  if (auto pending = dyn_cast<PendingType>(type))
    type = pending.getValue();
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile)
    return success();
  RegisterLayoutAttr layout = getLayout(tile);
  if (!layout)
    return op->emitOpError("must work on tiles that have a layout: run "
                           "fp8gemm-split-fragments first");
  constexpr int64_t kMostElements = 256;
  if (tile.getRank() != 2 ||
      tile.getDimSize(0) != layout.getPatternSize(Axis::Rows) ||
      tile.getDimSize(1) <= 0 ||
      tile.getDimSize(1) % layout.getPatternSize(Axis::Columns) != 0 ||
      countElements(tile) > kMostElements)
    return op->emitOpError()
           << "has a tile that its layout does not fill with at most "
           << kMostElements << " elements for each thread: " << tile;
  bool isOperand = isa<DecodeOp, MmaOp, BlockMmaOp, AsyncMmaOp>(op) &&
                   tile.getElementTypeBitWidth() < 32;
  if (isOperand &&
      layout != RegisterLayoutAttr::getOperand(tile.getElementType()))
    return op->emitOpError("needs the layout of an MMA's operand");
  if (!isOperand && !layout.isAccumulator() && !takesAnyLayout(op))
    return op->emitOpError("needs the layout of an accumulator");
  if (layout.getSkew() != 0 &&
      isa<ReduceOp, ReadBlocksOp, StoreBlocksOp, ReadOp, StoreOp>(op))
    return op->emitOpError("needs a layout with no skew");
  return success();
}

/// The patterns rely on this, and a diagnostic here says more than theirs
/// would.
static WalkResult checkReady(Operation *op) {
  for (TypeRange types :
       {TypeRange(op->getResultTypes()), TypeRange(op->getOperandTypes())})
    for (Type type : types)
      if (failed(checkType(op, type)))
        return failure();
  if (isa<ReduceSplitKOp, AsyncLoadOp, AccumulateOp, AmaxOp>(op) &&
      !op->getParentOfType<RoleOp>())
    return op->emitOpError("needs fp8gemm-specialize-warps to run first");
  return WalkResult::advance();
}

static SmallVector<Value> lowerCtaId(ImplicitLocOpBuilder &b, CtaIdOp,
                                     AdaptorOf<CtaIdOp>) {
  return {getCtaId(b)};
}

static SmallVector<Value> lowerAwaitKernel(ImplicitLocOpBuilder &b,
                                           AwaitKernelOp op,
                                           AdaptorOf<AwaitKernelOp>) {
  awaitPreviousKernel(b);
  if (op.getReleaseNext())
    releaseNextKernel(b);
  return {};
}

static LogicalResult lowerTiles(KernelOp kernel) {
  TypeConverter converter;
  addTypeConversions(converter);
  if (kernel.getBody()->walk(checkReady).wasInterrupted() ||
      failed(rewriteEach<QueueOp>(kernel, lowerQueue)))
    return failure();

  ConversionTarget target(*kernel.getContext());
  target.markUnknownOpDynamicallyLegal(
      [&](Operation *op) { return converter.isLegal(op); });
  target.addIllegalOp<AwaitStoresOp, TilePrefetchOp, PrefetchOp, CtaIdOp,
                      AwaitKernelOp, ReadElementOp>();

  RewritePatternSet set(kernel.getContext());
  scf::populateSCFStructuralTypeConversions(converter, set);
  TilePatterns patterns{converter, set};
  patterns.add(lowerCtaId);
  patterns.add(lowerAwaitKernel);
  addCompressPatterns(patterns);
  addDecodePatterns(patterns);
  addGlobalAccessPatterns(patterns);
  addOperandLoadPatterns(patterns);
  addOperandPatterns(patterns);
  addQuantizationPatterns(patterns);
  addReductionPatterns(patterns);
  addRegisterPatterns(patterns);
  addScaleLoadPatterns(patterns);
  addSharedAccessPatterns(patterns);
  addSplitKPatterns(patterns);
  addStagedReadPatterns(patterns);
  addStagedStorePatterns(patterns);
  addTensorMmaPatterns(patterns);
  addWarpMmaPatterns(patterns);
  addWgmmaPatterns(patterns);
  if (failed(applyPartialConversion(kernel, target, std::move(set))))
    return failure();
  kernel.walk([](QueueOp queue) {
    if (queue->use_empty())
      queue.erase();
  });
  return threadVariables(kernel);
}

namespace {
struct LowerTiles : fp8gemm::impl::LowerTilesPassBase<LowerTiles> {
  void runOnOperation() override {
    if (failed(rewriteEach<KernelOp>(getOperation(), lowerTiles)))
      signalPassFailure();
  }
};
} // namespace
