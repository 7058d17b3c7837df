//===- PlaceScales.cpp - Decide where each scale is applied ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Plan.h"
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
struct TileScales {
  /// Or the step's one scale, if it is in shared memory already.
  Value matrix;
  BlockAttr block;
  /// The operand's row at which the tile starts.
  Value origin;
  Axis axis;
  RankedTensorType tile;
  /// Those of a 4-bit operand, which have been loaded with it; else null.
  Value stored = nullptr;

  int64_t getExtent() const {
    return tile.getDimSize(axis == Axis::Rows ? 0 : 1);
  }
  /// The origin is a multiple of this after a multiple of the tile's size.
  int64_t getOffset() const;
  int64_t getStep() const {
    return getScaleStep(block, getExtent(), getOffset());
  }

  /// The rows before the origin that are loaded too. They make the copy start
  /// aligned, wherever a group does.
  bool hasLead() const {
    return axis == Axis::Rows && block.getRows() == 1 && !isIndirect(matrix) &&
           getOffset() % kLeadingScales != 0;
  }
  Int getLead(ImplicitLocOpBuilder &b) const {
    return hasLead() ? Int(b, origin) % kLeadingScales : Int(b, 0);
  }

  Value load(ImplicitLocOpBuilder &b, Value k) const {
    if (isa<TileType>(matrix.getType()))
      return matrix;
    int64_t count = getExtent() / getStep() + (hasLead() ? kLeadingScales : 0);
    auto type = TileType::getScales(count, b.getF32Type());
    Value row = hasLead() ? Int(b, origin) - getLead(b) : origin;
    return LoadScalesOp::create(b, type, matrix, row, k, block, getStep(),
                                /*method=*/nullptr);
  }
  Value broadcast(ImplicitLocOpBuilder &b, Value loaded) const {
    return BroadcastOp::create(b, tile, loaded, getLead(b), axis, getStep());
  }
  /// Gives each element of the tile its scale at `k`.
  Value read(ImplicitLocOpBuilder &b, Value k) const {
    if (stored)
      return RowScalesOp::create(b, tile, stored, k, block.getK());
    return broadcast(b, load(b, k));
  }
};
} // namespace

int64_t TileScales::getOffset() const {
  Value start = origin;
  int64_t offset = 0;
  if (auto sum = origin.getDefiningOp<arith::AddIOp>()) {
    start = sum.getLhs();
    offset = getConstantIntValue(sum.getRhs()).value_or(1);
  }
  auto tiles = dyn_cast<ForEachTileOp>(start.getParentBlock()->getParentOp());
  bool isRagged =
      tiles && tiles.getGroupAxis() == axis && isUnaligned(tiles.getGrouping());
  return isRagged || !isa<BlockArgument>(start) ? 1 : offset;
}

static Value sliceK(ImplicitLocOpBuilder &b, Value tile, int64_t k,
                    int64_t sizeK) {
  auto whole = cast<ShapedType>(tile.getType());
  Type type = whole.clone({whole.getDimSize(0), sizeK});
  if (type == whole)
    return tile;
  if (isa<TileType>(type))
    return SliceOp::create(b, type, tile, Int(b, 0), k);
  return ExtractOp::create(b, type, tile, k);
}

/// One MMA and one promotion for each range of K in which no scale changes.
static Value buildPromotions(ScaledMmaOp op, ArrayRef<TileScales> varying) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  int64_t tileK = op.getB().getType().getDimSize(1);
  int64_t sizeK = getPartialK(op.getABlockAttr(), op.getBBlockAttr(), tileK);
  RankedTensorType partialType =
      op.getType().clone(op.getMma().getAccumulator());
  SmallVector<Value> tiles(varying.size());
  Value accumulator = op.getAccumulator();
  for (int64_t k = 0; k < tileK; k += sizeK) {
    for (auto [scales, tile] : llvm::zip(varying, tiles))
      if (k % scales.block.getK() == 0)
        tile = scales.read(b, Int(b, op.getK()) + k);
    Value aPart = sliceK(b, op.getA(), k, sizeK);
    Value bPart = sliceK(b, op.getB(), k, sizeK);
    Value partial = MmaOp::create(b, partialType, aPart, bPart,
                                  /*accumulator=*/Value(), op.getMma());
    if (partialType != op.getType())
      partial = arith::SIToFPOp::create(b, op.getType(), partial);
    accumulator = PromoteOp::create(b, accumulator, partial, tiles);
  }
  return accumulator;
}

/// A thread has no registers for a whole step of decoded elements. So it
/// decodes the next part while an MMA takes one.
static Value buildMmas(ScaledMmaOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  int64_t tileK = op.getB().getType().getDimSize(1), sizeK = tileK;
  if (op.getA().getDefiningOp<DecodeOp>())
    sizeK =
        std::min(tileK, kDecodedRowBytes / getByteWidth(op.getMma().getA()));
  Value accumulator = op.getAccumulator();
  for (int64_t k = 0; k < tileK; k += sizeK) {
    Value aPart = sliceK(b, op.getA(), k, sizeK);
    Value bPart = sliceK(b, op.getB(), k, sizeK);
    accumulator =
        MmaOp::create(b, op.getType(), aPart, bPart, accumulator, op.getMma());
  }
  return accumulator;
}

/// The scales of 4-bit weights are too many for one warp to convert. So they
/// are loaded like the weights. If they are stored by rows, a load takes the 16
/// bytes of each that TMA needs, which may be those of several steps.
static Value loadStoredScales(LoadOp codes, const TileScales &scales) {
  ImplicitLocOpBuilder b(codes.getLoc(), codes.getContext());
  b.setInsertionPointAfter(codes);
  Type element = cast<MatrixType>(scales.matrix.getType()).getElementType();
  bool isTransposed = scales.matrix.getDefiningOp<TransposeOp>();
  int64_t count = isTransposed
                      ? llvm::divideCeilSigned(codes.getType().getDimSize(1),
                                               scales.block.getK())
                      : kCopyAlignment / getByteWidth(element);
  Int first = Int(b, codes.getK()) / (count * scales.block.getK()) * count;
  return LoadOp::create(
      b,
      TileType::getStoredScales(scales.getExtent(), count, element,
                                isTransposed),
      scales.matrix, codes.getRow(), first,
      /*metadata=*/Value(), /*shared=*/Value(), /*multicast=*/1,
      /*rank_stride=*/1, /*method=*/nullptr, /*in_strips=*/false,
      /*evict_first=*/false, codes.getConstant());
}

/// Has the op that decodes A apply its scales, if the MMA's type holds the
/// products.
static void foldScales(ScaledMmaOp op, TileScales &scales) {
  Value tile = op.getA();
  if (auto store = tile.getDefiningOp<ToSharedOp>())
    tile = store.getValue();
  auto decode = tile.getDefiningOp<DecodeOp>();
  auto codes = decode ? decode.getCodes().getDefiningOp<LoadOp>() : nullptr;
  if (!codes || !variesAlongK(scales.block) || op.getMma().getScales())
    return;
  scales.stored = loadStoredScales(codes, scales);
  if (!DecodeOp::takesScales(op.getMma().getA(),
                             getElementTypeOrSelf(scales.stored)))
    return;
  decode.getScalesMutable().assign(scales.stored);
  decode.getKMutable().assign(codes.getK());
  decode.setSpan(scales.block.getK());
  scales.block = nullptr;
}

static Value buildBlockMma(ScaledMmaOp op, ArrayRef<TileScales> scales) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  auto words =
      llvm::map_to_vector(scales, [&](const TileScales &each) -> Value {
        return LoadScalesOp::create(
            b, TileType::getScales(each.getExtent(), b.getI32Type()),
            each.matrix, each.origin, op.getK(), each.block, /*step=*/1,
            /*method=*/nullptr);
      });
  Int first(b, 0);
  return BlockMmaOp::create(b, op.getA(), op.getB(), op.getAccumulator(),
                            words[0], words[1], first, first, op.getK(),
                            scales[0].block.getK(), scales[1].block.getK(),
                            op.getMma());
}

/// Multiplies `accumulator`, a result of the main loop, once it is whole and
/// f32. The load comes before the loop, so that it has arrived by then.
static LogicalResult scaleAfterLoop(OpResult accumulator,
                                    const TileScales &scales) {
  ImplicitLocOpBuilder b(accumulator.getLoc(), accumulator.getOwner());
  if (accumulator.hasOneUse() && isa<ReduceSplitKOp>(*accumulator.user_begin()))
    accumulator = accumulator.user_begin()->getResult(
        accumulator.use_begin()->getOperandNumber());
  if (accumulator.hasOneUse() &&
      isa<arith::SIToFPOp>(*accumulator.user_begin()))
    accumulator = accumulator.user_begin()->getResult(0);
  if (accumulator.use_empty())
    return success();
  if (accumulator.getType() != scales.tile)
    return emitError(accumulator.getLoc(),
                     "an integer accumulator must be converted to f32 before "
                     "its scales can apply");
  Value loaded = scales.load(b, Int(b, 0));
  b.setInsertionPointAfterValue(accumulator);
  auto product =
      arith::MulFOp::create(b, accumulator, scales.broadcast(b, loaded));
  accumulator.replaceAllUsesExcept(product, product);
  return success();
}

/// The result of a loop that sums `op` from zero and does nothing else with
/// the accumulator; null if there is none.
static OpResult getFinishedAccumulator(ScaledMmaOp op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  auto carried = dyn_cast<BlockArgument>(op.getAccumulator());
  OpOperand *init = loop && carried ? loop.getTiedLoopInit(carried) : nullptr;
  if (!init || !carried.hasOneUse() || !op->hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried)->get() != op.getResult() ||
      !(matchPattern(init->get(), m_AnyZeroFloat()) ||
        matchPattern(init->get(), m_Zero())))
    return nullptr;
  return loop.getTiedLoopResult(init);
}

static LogicalResult placeScales(ScaledMmaOp op) {
  OpResult finished = getFinishedAccumulator(op);
  if (!finished)
    return op.emitOpError("must sum from zero in a loop");

  RankedTensorType tile = op.getType().clone(Float32Type::get(op.getContext()));
  SmallVector<TileScales> varying, constant;
  TileScales ofA{op.getAScale(), op.getABlockAttr(), op.getRow(), Axis::Rows,
                 tile};
  TileScales ofB{op.getBScale(), op.getBBlockAttr(), op.getColumn(),
                 Axis::Columns, tile};
  foldScales(op, ofA);
  op.setABlockAttr(ofA.block);
  for (const TileScales &scales : {ofA, ofB})
    if (scales.block)
      (variesAlongK(scales.block) ? varying : constant).push_back(scales);
  if (op.getSwapped())
    std::reverse(constant.begin(), constant.end());
  for (const TileScales &scales : constant)
    if (failed(scaleAfterLoop(finished, scales)))
      return failure();

  MmaAttr mma = op.getMma();
  if (mma.getScales() && varying.size() != 2)
    return op.emitOpError("has an MMA that applies scales, so both operands "
                          "need scales that change along K");
  if (mma.getScales())
    op.replaceAllUsesWith(buildBlockMma(op, varying));
  else if (varying.empty() && (!mma.getNarrow() || op.getFastAccumulation()))
    op.replaceAllUsesWith(buildMmas(op));
  else
    op.replaceAllUsesWith(buildPromotions(op, varying));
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
