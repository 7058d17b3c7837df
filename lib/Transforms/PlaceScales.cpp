//===- PlaceScales.cpp - Decide where each scale is applied ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Problem.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PLACESCALESPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The scales of one operand, which vary along one axis of the result.
struct Scales {
  Value matrix;
  BlockAttr block;
  /// The operand's row at which the tile starts.
  Value origin;
  Axis axis;
  VectorType tile;
  /// Whether the origin may be other than a multiple of the tile's size.
  bool startsAnywhere;

  int64_t getExtent() const {
    return tile.getDimSize(axis == Axis::Rows ? 0 : 1);
  }
  int64_t getStep() const {
    return getScaleStep(block, getExtent(), startsAnywhere);
  }

  Value load(ImplicitLocOpBuilder &b, Value k) const {
    auto type =
        TileType::get(b.getContext(), getExtent() / getStep(), b.getF32Type());
    return LoadScalesOp::create(b, type, matrix, origin, k, block, getStep());
  }
  Value broadcast(ImplicitLocOpBuilder &b, Value loaded) const {
    return BroadcastOp::create(b, tile, loaded, Int(b, 0), axis, getStep());
  }
};
} // namespace

static Value sliceDepth(ImplicitLocOpBuilder &b, TypedValue<TileType> tile,
                        int64_t k, int64_t depth) {
  auto type =
      TileType::get(b.getContext(), {tile.getType().getShape()[0], depth},
                    tile.getType().getElementType());
  if (type == tile.getType())
    return tile;
  return SliceOp::create(b, type, tile, Int(b, 0), k);
}

/// One MMA and one promotion for each range of K in which no scale changes.
static Value buildPromotions(ScaledMmaOp op, ArrayRef<Scales> varying) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  int64_t depth = getPartialDepth(op.getABlockAttr(), op.getBBlockAttr());
  SmallVector<Value> factors(varying.size());
  Value sum = op.getSum();
  for (int64_t k = 0; k < kTileDepth; k += depth) {
    for (auto [scales, factor] : llvm::zip(varying, factors))
      if (k % scales.block.getK() == 0)
        factor = scales.broadcast(b, scales.load(b, Int(b, op.getK()) + k));
    Value aPart = sliceDepth(b, op.getA(), k, depth);
    Value bPart = sliceDepth(b, op.getB(), k, depth);
    Value partial =
        MmaOp::create(b, op.getType(), aPart, bPart, /*sum=*/Value());
    sum = PromoteOp::create(b, sum, partial, factors);
  }
  return sum;
}

/// Multiplies the finished sum. The load comes before the main loop, so that
/// it has arrived by then.
static void scaleAfterLoop(scf::ForOp loop, const Scales &scales) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Value loaded = scales.load(b, Int(b, 0));

  Value sum = loop.getResult(0);
  if (sum.hasOneUse() && isa<SumSplitsOp>(*sum.user_begin()))
    sum = sum.user_begin()->getResult(sum.use_begin()->getOperandNumber());
  b.setInsertionPointAfterValue(sum);
  auto product = arith::MulFOp::create(b, sum, scales.broadcast(b, loaded));
  sum.replaceAllUsesExcept(product, product);
}

/// The loop that sums `op` from zero and does nothing else with the sum.
static scf::ForOp getSummingLoop(ScaledMmaOp op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (loop && loop.getNumResults() == 1 &&
      op.getSum() == loop.getRegionIterArg(0) &&
      op.getResult() == loop.getYieldedValues()[0] && op->hasOneUse() &&
      op.getSum().hasOneUse() &&
      matchPattern(loop.getInitArgs()[0], m_AnyZeroFloat()))
    return loop;
  return nullptr;
}

static bool startsAnywhere(ScaledMmaOp op, Axis axis) {
  auto tiles = op->getParentOfType<ForEachTileOp>();
  return tiles && tiles.getGroupAxis() == axis &&
         isUnaligned(tiles.getGrouping());
}

static LogicalResult placeScales(ScaledMmaOp op) {
  scf::ForOp loop = getSummingLoop(op);
  if (!loop || op.getA().getType().getShape()[1] != kTileDepth)
    return op.emitOpError("must sum whole tiles from zero in a loop");

  SmallVector<Scales> varying;
  for (const Scales &scales :
       {Scales{op.getAScale(), op.getABlockAttr(), op.getRow(), Axis::Rows,
               op.getType(), startsAnywhere(op, Axis::Rows)},
        Scales{op.getBScale(), op.getBBlockAttr(), op.getColumn(),
               Axis::Columns, op.getType(),
               startsAnywhere(op, Axis::Columns)}}) {
    if (variesAlongK(scales.block))
      varying.push_back(scales);
    else if (scales.block)
      scaleAfterLoop(loop, scales);
  }

  ImplicitLocOpBuilder b(op.getLoc(), op);
  op.replaceAllUsesWith(
      varying.empty() && op.getFastAccumulation()
          ? MmaOp::create(b, op.getType(), op.getA(), op.getB(), op.getSum())
          : buildPromotions(op, varying));
  op.erase();
  return success();
}

namespace {
struct PlaceScales : fp8gemm::impl::PlaceScalesPassBase<PlaceScales> {
  void runOnOperation() override {
    if (failed(rewriteEach<ScaledMmaOp>(getOperation(), placeScales)))
      signalPassFailure();
  }
};
} // namespace
