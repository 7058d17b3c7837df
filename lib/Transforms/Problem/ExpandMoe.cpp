//===- ExpandMoe.cpp - A layer of experts as scheduled matmuls ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Schedule/Scheduling.h"
#include "fp8gemm/Transforms/MoeMatmuls.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDMOEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// How the tokens reach the first matmul.
enum class Route {
  Gathered,
  /// The quantizer writes a copy for each slot, which TMA can load.
  Permuted,
  /// There is only one. Nothing is sorted, and each slot is a row.
  Shared,
};

struct Way {
  Route route;
  /// Whether no activations are quantized.
  bool isWide;
};

/// The ops of one way to compute a layer, which it emits at `b`.
class Layer {
public:
  Layer(ImplicitLocOpBuilder &b, MoeOp op, const Target &target, Way way);

  LayerProblem describe() const;

  MatmulOp gateUp, down;
  Value result;

private:
  Value allocate(ArrayRef<OpFoldResult> sizes, Type element) {
    return WorkspaceOp::create(b, sizes, element);
  }
  SmallVector<Value> allocateQuantized(OpFoldResult rows, int64_t columns,
                                       const MatmulOperand &weights,
                                       bool isGathered);
  SortSlotsOp sortSlots(OpFoldResult slots);
  MatmulOperand quantizeTokens(Value tokens);
  MatmulOperand quantizeSlots(OpFoldResult slots, Value rows);

  ImplicitLocOpBuilder &b;
  MoeOp op;
  const Target &target;
  int64_t quantizedBytes = 0;
};

class ExpandMoe : public fp8gemm::impl::ExpandMoePassBase<ExpandMoe> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  std::vector<LayerVariant> plan(MoeOp op, ArrayRef<Way> ways);
  Value emit(ImplicitLocOpBuilder &b, MoeOp op, Way way,
             const LayerVariant &variant);
  LogicalResult expand(MoeOp op);

  const Target *target = nullptr;
};
} // namespace

/// Whether quantized activations can multiply them.
static bool takesBytes(const MatmulOperand &weights) {
  return weights.takesFp8() || weights.getElement().isInteger(8);
}

/// Room for activations and their scales, as `weights` multiply them fastest.
SmallVector<Value> Layer::allocateQuantized(OpFoldResult rows, int64_t columns,
                                            const MatmulOperand &weights,
                                            bool isGathered) {
  Type element = weights.getElement();
  if (!element.isInteger(8))
    element = b.getType<Float8E4M3FNType>();
  Value data = allocate({rows, b.getIndexAttr(columns)}, element);
  OpFoldResult blocks = b.getIndexAttr(llvm::divideCeilSigned(
      columns, MoeMatmuls::getActivationBlock(b.getContext()).getK()));
  if (target.getMma(element).has(MmaInstruction::BlockScales) &&
      variesAlongK(weights.block) && weights.getScales().arePowersOfTwo())
    return {data, allocate({rows, blocks}, b.getF8E8M0Type())};
  // A gathered row finds its next scales in L1, and TMA needs a step's scales
  // side by side.
  if (isGathered)
    return {data, allocate({rows, blocks}, b.getF32Type())};
  return {data,
          TransposedOp::create(b, allocate({blocks, rows}, b.getF32Type()))};
}

MatmulOperand Layer::quantizeTokens(Value tokens) {
  SmallVector<Value> inits = allocateQuantized(
      getAsOpFoldResult(getSize(b, tokens, 0)), op.getHiddenSize(),
      op.getGateUpOperand(), /*isGathered=*/true);
  QuantizeOp::Properties properties;
  properties.operandSegmentSizes = {1, 0, 0, 1, 1, 0};
  properties.block = MoeMatmuls::getActivationBlock(b.getContext());
  quantizedBytes = 3 * op.getHiddenSize();
  return MoeMatmuls::asOperand(
      QuantizeOp::create(b, ValueRange(inits).getTypes(),
                         ValueRange{tokens, inits[0], inits[1]}, properties)
          .getResults());
}

MatmulOperand Layer::quantizeSlots(OpFoldResult slots, Value rows) {
  SmallVector<Value> inits = allocateQuantized(
      slots, op.getHiddenSize(), op.getGateUpOperand(), /*isGathered=*/false);
  quantizedBytes = (2 + op.getTopK()) * op.getHiddenSize();
  return MoeMatmuls::asOperand(
      QuantizeSlotsOp::create(b, op.getX(), rows, inits[0], inits[1])
          .getResults());
}

static bool mayQuantizeTokens(MoeOp op) {
  return !isQuantizedElement(getElementTypeOrSelf(op.getX())) &&
         takesBytes(op.getGateUpOperand());
}

SortSlotsOp Layer::sortSlots(OpFoldResult slots) {
  Type index = b.getI32Type();
  Value counts = allocate({b.getIndexAttr(op.countExperts())}, index);
  Value sources = allocate(slots, index);
  Value rows = allocate({getAsOpFoldResult(getSize(b, op.getX(), 0)),
                         b.getIndexAttr(op.getTopK())},
                        index);
  return SortSlotsOp::create(b, op.getIds(), counts, sources, rows,
                             op.getMap());
}

static TypedValue<RankedTensorType> castToOneRow(ImplicitLocOpBuilder &b,
                                                 Value matrix) {
  auto type = cast<RankedTensorType>(matrix.getType());
  return cast<TypedValue<RankedTensorType>>(b.createOrFold<tensor::CastOp>(
      type.clone({1, type.getDimSize(1)}), matrix));
}

Layer::Layer(ImplicitLocOpBuilder &b, MoeOp op, const Target &target, Way way)
    : b(b), op(op), target(target) {
  bool sorts = way.route != Route::Shared;
  MatmulOperand x = op.getTokensOperand();
  if (!sorts)
    x.data = castToOneRow(b, x.data);
  OpFoldResult slots = getAsOpFoldResult(getSize(b, x.data, 0) * op.getTopK());
  Value groups, rows, gather;
  if (sorts) {
    SortSlotsOp sorted = sortSlots(slots);
    groups = sorted.getCounts();
    rows = sorted.getRows();
    if (way.route == Route::Gathered)
      gather = sorted.getTokens();
  } else {
    rows = castToOneRow(b, op.getIds());
    groups =
        tensor::CollapseShapeOp::create(b, rows, ReassociationIndices{0, 1});
  }

  if (way.route == Route::Permuted)
    x = quantizeSlots(slots, rows);
  else if (!way.isWide && mayQuantizeTokens(op))
    x = quantizeTokens(x.data);
  Type wide = op.getWideElement();
  SmallVector<Value> hidden;
  if (!way.isWide && takesBytes(op.getDownOperand()))
    hidden = allocateQuantized(slots, op.getWidth(), op.getDownOperand(),
                               /*isGathered=*/false);
  else
    hidden = {allocate({slots, b.getIndexAttr(op.getWidth())}, wide)};

  MoeMatmuls matmuls(b, op, sorts ? Grouping::Counts : Grouping::PerRow,
                     groups);
  gateUp = matmuls.buildGateUp(x, gather, hidden);
  Value outputs = allocate({slots, b.getIndexAttr(op.getHiddenSize())}, wide);
  down =
      matmuls.buildDown(MoeMatmuls::asOperand(gateUp->getResults()), outputs);
  result = CombineOp::create(
      b, op.getInit().getType(), down.getResult(), rows, op.getWeights(),
      op.getInit(), sorts ? nullptr : b.getI64IntegerAttr(op.countExperts()));
}

LayerProblem Layer::describe() const {
  LayerProblem problem{{gateUp, target}, {down, target}, quantizedBytes};
  MoeOp layer = op;
  // A token that has been sent here has at least one local expert.
  if (layer.getMap() && layer.getMap().getType().hasStaticShape())
    problem.gateUp.occupancy = problem.down.occupancy =
        std::clamp(static_cast<double>(layer.countExperts()) /
                       layer.getMap().getType().getDimSize(0),
                   1.0 / layer.getTopK(), 1.0);
  return problem;
}

std::vector<LayerVariant> ExpandMoe::plan(MoeOp op, ArrayRef<Way> ways) {
  // The cost model reads matmuls, so each way is built once to be weighed.
  Block scratch;
  ImplicitLocOpBuilder b(op.getLoc(), &getContext());
  b.setInsertionPointToEnd(&scratch);
  auto problems = llvm::map_to_vector<5>(
      ways, [&](Way way) { return Layer(b, op, *target, way).describe(); });

  int64_t tokens = op.getX().getType().getDimSize(0);
  if (ShapedType::isStatic(tokens)) {
    std::optional<LayerVariant> only =
        planLayer(problems, tokens, op.getTopK(), *target, smCount);
    return only ? std::vector<LayerVariant>{*only}
                : std::vector<LayerVariant>();
  }
  std::vector<LayerVariant> variants =
      planLayerVariants(problems, op.getTopK(), *target, smCount);
  if (int64_t m = std::min<int64_t>(onlyM, kMaxExtent); m > 0)
    llvm::erase_if(variants, [&](const LayerVariant &variant) {
      return m < variant.begin || m >= variant.end;
    });
  return variants;
}

Value ExpandMoe::emit(ImplicitLocOpBuilder &b, MoeOp op, Way way,
                      const LayerVariant &variant) {
  Layer layer(b, op, *target, way);
  layer.gateUp.setScheduleAttr(
      b.getAttr<ScheduleAttr>(op.getGateUpSchedule().value_or(variant.gateUp)));
  layer.down.setScheduleAttr(
      b.getAttr<ScheduleAttr>(op.getDownSchedule().value_or(variant.down)));
  if (explain)
    emitRemark(op.getLoc()) << llvm::formatv(
        "for {0} to {1} tokens, picked {2} activations of {3} bits",
        variant.begin, variant.end - 1,
        std::array{"gathered", "permuted",
                   "shared"}[llvm::to_underlying(way.route)],
        way.isWide ? 16 : 8);
  return layer.result;
}

static void requireLayerSizes(ImplicitLocOpBuilder &b, MoeOp op) {
  int64_t mostTokens = kMaxExtent / op.getTopK();
  require(b, getSize(b, op.getX(), 0) < mostTokens + 1,
          "there may be at most " + Twine(mostTokens) + " tokens");
  if (op.getMap())
    require(
        b, (getSize(b, op.getMap(), 0) + (kMaxExtent - 1)) / kMaxExtent == 1,
        "the expert map must have from 1 to " + Twine(kMaxExtent) + " entries");
  for (const SizeRelation &relation : op.getSizeRelations())
    require(b, relation);
}

/// Those that the op's attributes allow.
static SmallVector<Way> listWays(MoeOp op) {
  std::optional<uint64_t> bits = op.getActivationBits();
  std::optional<bool> permute = op.getPermute();
  bool mayPermute = bits != 16 && permute != false && mayQuantizeTokens(op);
  if (mayPermute && permute)
    return {{Route::Permuted, /*isWide=*/false}};
  // The sort is what applies a map.
  int64_t tokens = op.getX().getType().getDimSize(0);
  bool mayShare = !permute && !op.getMap() &&
                  (tokens == 1 || ShapedType::isDynamic(tokens)) &&
                  llvm::is_contained({int64_t{1}, ShapedType::kDynamic},
                                     op.getIds().getType().getDimSize(0));
  SmallVector<Way> ways;
  for (bool isWide : {false, true}) {
    if (bits && isWide != (bits == 16))
      continue;
    ways.push_back({Route::Gathered, isWide});
    if (mayShare)
      ways.push_back({Route::Shared, isWide});
  }
  if (mayPermute)
    ways.push_back({Route::Permuted, /*isWide=*/false});
  return ways;
}

LogicalResult ExpandMoe::expand(MoeOp op) {
  SmallVector<Way> ways = listWays(op);
  std::vector<LayerVariant> variants = plan(op, ways);
  if (variants.empty())
    return emitError(op.getLoc())
           << "no schedule for this layer fits into an SM of " << target->name;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  requireLayerSizes(b, op);
  auto emitVariant = [&](size_t i) -> SmallVector<Value> {
    return {emit(b, op, ways[variants[i].way], variants[i])};
  };
  auto ranges = llvm::map_to_vector(variants, [](const LayerVariant &each) {
    return SizeRanges{{each.begin, each.end}};
  });
  if (op.getX().getType().isDynamicDim(0))
    op->replaceAllUsesWith(emitDispatch(b, getSize(b, op.getX(), 0),
                                        op->getResultTypes(), ranges,
                                        emitVariant));
  else
    op->replaceAllUsesWith(emitVariant(0));
  op.erase();
  return success();
}

void ExpandMoe::runOnOperation() {
  target = getTarget(getOperation());
  if (!target || failed(rewriteEach<MoeOp>(
                     getOperation(), [&](MoeOp op) { return expand(op); })))
    signalPassFailure();
}
