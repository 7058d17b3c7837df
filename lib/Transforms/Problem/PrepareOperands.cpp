//===- PrepareOperands.cpp - Kernels that run before a matmul -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Schedule/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_PREPAREOPERANDSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A step with fewer scales has the time to load them in any layout.
static constexpr int64_t kRepackedScales = 128;
/// Repacking pays for its own kernel once each SM has more steps than this.
static constexpr int64_t kStepsOfOneKernel = 48;

/// A stack that holds only `matrix`.
static Value stackOne(ImplicitLocOpBuilder &b,
                      TypedValue<RankedTensorType> matrix) {
  RankedTensorType type = matrix.getType();
  return tensor::ExpandShapeOp::create(
      b, type.clone({1, type.getDimSize(0), type.getDimSize(1)}), matrix,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}});
}

static DequantizeOp dequantize(ImplicitLocOpBuilder &b, MatmulOp op) {
  auto [first, second] = op.getMatmulOperands();
  return DequantizeOp::create(b, first.data.getType().clone(b.getBF16Type()),
                              second.data.getType().clone(b.getBF16Type()),
                              RankedTensorType::get({1}, b.getI32Type()),
                              first.data, first.scale, second.data,
                              second.scale, first.block, first.scaleLayout,
                              second.block, second.scaleLayout);
}

/// Puts the bf16 matmul in front of `op`, which is left with one group that is
/// empty unless the first result may be inexact.
static LogicalResult dequantizeOperands(MatmulOp op, Schedule schedule,
                                        const Target &target, int64_t smCount) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  DequantizeOp operands = dequantize(b, op);
  auto wide = cast<MatmulOp>(b.clone(*op));
  wide.getAMutable().assign(operands.getWideA());
  wide.getBMutable().assign(operands.getWideB());
  wide.getAScaleMutable().clear();
  wide.getBScaleMutable().clear();
  MatmulOp::Properties &properties = wide.getProperties();
  properties.a_block = properties.b_block = nullptr;
  properties.a_scale_layout = properties.b_scale_layout = nullptr;
  schedule.dequantize = 0;
  wide.setScheduleAttr(b.getAttr<ScheduleAttr>(schedule));

  for (auto [init, result] :
       llvm::zip(op.getDpsInitsMutable(), wide->getResults()))
    init.set(result);
  op.getBMutable().assign(stackOne(b, op.getB()));
  op.getBScaleMutable().assign(stackOne(b, op.getBScale()));
  op.getGroupValuesMutable().assign(operands.getRedo());
  op.setGrouping(Grouping::Counts);
  SmallVector<Candidate> ranked =
      rankSchedules(Problem(op, target), target, smCount);
  // A K split would start a cluster for each tile, only to find no rows.
  llvm::erase_if(ranked, [](auto &each) { return each.schedule.splitK > 1; });
  if (ranked.empty())
    return emitError(op.getLoc())
           << "no schedule fits into an SM of " << target.name;
  // Two math groups leave too few registers to load scales in any layout.
  const auto *persistent = llvm::min_element(ranked, [](auto &x, auto &y) {
    return x.schedule.mathGroups < y.schedule.mathGroups;
  });
  op.setScheduleAttr(b.getAttr<ScheduleAttr>(persistent->schedule));
  return success();
}

/// Leaves a matmul of FP8 weights, whose scale is the global one.
static void foldScales(MatmulOp op, Schedule &schedule) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  MatmulOperand weights = op.getMatmulOperands()[1];
  auto shape = llvm::to_vector(weights.data.getType().getShape());
  shape.back() = weights.getK();
  op.getBMutable().assign(FoldScalesOp::create(
      b, RankedTensorType::get(shape, b.getType<Float8E5M2Type>()),
      weights.data, weights.scale));
  op.getBScaleMutable().assign(
      llvm::to_vector(op.getBGlobalScaleMutable().getAsOperandRange()));
  op.getBGlobalScaleMutable().clear();
  MatmulOp::Properties &properties = op.getProperties();
  properties.b_block = weights.getGlobalBlock();
  properties.b_scale_layout = nullptr;
  properties.b_element = nullptr;
  schedule.dequantize = 0;
  op.setScheduleAttr(b.getAttr<ScheduleAttr>(schedule));
}

/// TMA will load the source, so the quantizer gets it as it is stored, with
/// aligned rows.
static void prepareFusion(QuantizeOp quantizer) {
  ImplicitLocOpBuilder b(quantizer.getLoc(), quantizer);
  for (const SizeRelation &relation : quantizer.getSizeRelations())
    require(b, relation);
  Value source = quantizer.getSources().front();
  if (quantizer.getSourceLayout() == Layout::Columns) {
    source = TransposedOp::create(b, source);
    quantizer.setTranspose(!quantizer.getTranspose());
    quantizer.removeSourceLayoutAttr();
  }
  quantizer.getSourcesMutable().assign(alignIfNeeded(b, source));
}

/// A copy in f32 that has each step's scales side by side, as TMA takes them.
static Value repack(ImplicitLocOpBuilder &b, const MatmulOperand &operand) {
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), operand.data);
  sizes.back() = sizes.end()[-2];
  sizes.end()[-2] = getAsOpFoldResult(
      getSize(b, operand.data, getColumnDimension(operand.data))
          .ceilDiv(operand.block.getK()));
  Value init =
      TransposedOp::create(b, WorkspaceOp::create(b, sizes, b.getF32Type()));
  return PackScalesOp::create(
      b, init.getType(), operand.data, operand.scale, init, operand.block,
      b.getAttr<ScaleLayoutAttr>(operand.scaleLayout), operand.block,
      /*scale_layout=*/nullptr);
}

/// Whether each SM has so many steps that a kernel which repacks the scales
/// takes less time than it saves.
static Int hasManySteps(ImplicitLocOpBuilder &b, MatmulOp op,
                        const Schedule &schedule) {
  constexpr int64_t kPlenty = 1 << 16;
  // The math groups of a taller tile have no time to spare for another warp.
  int64_t stepsOfOneKernel =
      kStepsOfOneKernel / (schedule.tileM > kRepackedScales ? 2 : 1);
  auto count = [&](Value tensor, Axis axis, int64_t unit) {
    return getSize(b, tensor, getDimension(tensor, axis))
        .ceilDiv(unit)
        .min(kPlenty);
  };
  Int steps = count(op.getA(), Axis::Rows, kRepackedScales);
  steps = steps * count(op.getB(), Axis::Rows,
                        schedule.swap ? schedule.tileM : schedule.tileN);
  steps = steps * count(op.getDenseOperand().data, Axis::Columns, kPromotionK);
  if (getRowDimension(op.getA()) != 0)
    steps = steps * getSize(b, op.getA(), 0);
  return Int(b, SmCountOp::create(b)) * stepsOfOneKernel < steps;
}

/// Whether a kernel can load these E8M0 scales in whole words, be they stored
/// by rows or by columns.
static bool suitsWords(const MatmulOperand &operand, const Schedule &schedule) {
  int64_t blockK = operand.block.getK(), k = operand.getK();
  if (blockK < schedule.tileK || operand.scaleLayout == ScaleLayout::Swizzled)
    return false;
  return operand.scaleLayout == ScaleLayout::Packed ||
         (isa<Float8E8M0FNUType>(operand.scale.getType().getElementType()) &&
          ShapedType::isStatic(k) &&
          llvm::divideCeilSigned(k, blockK) % kScalesPerWord == 0);
}

/// Like `hasManySteps`, for such scales. Repacking them changes the matmul's
/// kernel, so the largest M that it serves decides for all calls.
static bool isLong(MatmulOp op, const Schedule &schedule, const Target &target,
                   int64_t smCount) {
  Problem problem(op, target);
  if (auto dispatch = dyn_cast<DispatchOp>(op->getParentOp());
      dispatch && !problem.a.isStatic) {
    unsigned variant = op->getParentRegion()->getRegionNumber();
    int64_t last = dispatch.getRanges()[variant].back().end - 1;
    problem.a.rows = std::clamp<int64_t>(last, 1, kMaxExtent);
  }
  auto count = [](int64_t size, int64_t unit) -> double {
    return llvm::divideCeilSigned(size, unit);
  };
  double steps = count(problem.getTypicalRows(problem.a), kRepackedScales) *
                 count(problem.getTypicalRows(problem.b),
                       schedule.swap ? schedule.tileM : schedule.tileN) *
                 count(problem.getTypicalK(), kPromotionK) *
                 problem.countActiveGroups();
  return steps >
         kStepsOfOneKernel * (smCount > 0 ? smCount : target.usualSmCount);
}

/// The warp that loads scales of any other layout takes issue slots from the
/// math groups. That slows a large tile by 3% to 15%.
static void repackScales(MatmulOp op, const Schedule &schedule, Axis axis,
                         const Target &target, int64_t smCount) {
  MatmulOperand operand = op.getMatmulOperands()[getDimension(axis)];
  bool isA = axis == Axis::Rows;
  int64_t scales = isA != schedule.swap ? schedule.tileM : schedule.tileN;
  // A swapped tile waits for memory anyway.
  if (variesAlongK(operand.block) && !schedule.swap)
    scales *= llvm::divideCeilSigned(kPromotionK, operand.block.getK());
  // What the function itself quantizes has the best layout already.
  if (!variesAlongK(operand.block) || operand.block.getRows() != 1 ||
      scales < kRepackedScales || operand.metadata || operand.packed ||
      (isA && op.getGather()) ||
      (operand.scale.getDefiningOp<DestinationStyleOpInterface>() &&
       operand.scale.getType().getElementType().isF32()))
    return;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  MutableOperandRange scale =
      isA ? op.getAScaleMutable() : op.getBScaleMutable();
  if (!operand.scale.getType().getElementType().isF32()) {
    if (suitsWords(operand, schedule) && !isLong(op, schedule, target, smCount))
      return;
    scale.assign(repack(b, operand));
    isA ? op.removeAScaleLayoutAttr() : op.removeBScaleLayoutAttr();
    return;
  }
  Int isApart =
      Int(b, IsAlignedOp::create(b, TransposedOp::create(b, operand.scale))) ==
      0;
  Int pays = isApart & hasManySteps(b, op, schedule);
  pays = pays & Value(HasWorkspaceOp::create(b));
  scale.assign(emitChoice(
      b, pays,
      [&]() -> SmallVector<Value> {
        return {b.createOrFold<tensor::CastOp>(operand.scale.getType(),
                                               repack(b, operand))};
      },
      [&]() -> SmallVector<Value> { return {operand.scale}; }));
}

static LogicalResult prepareOperands(MatmulOp op, int64_t smCount) {
  const Target *target = getTarget(op);
  if (!target)
    return failure();
  Problem problem(op, *target);
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || !schedule->isComplete() ||
      (schedule->dequantize && !problem.wideMma) ||
      (schedule->fuseQuantizer && !findQuantizer(op)))
    return op.emitOpError("needs fp8gemm-select-schedule to run first");
  if (schedule->fuseQuantizer)
    prepareFusion(findQuantizer(op));
  if (schedule->dequantize && op.getBElement())
    foldScales(op, *schedule);
  if (schedule->dequantize)
    return dequantizeOperands(op, *schedule, *target, smCount);
  if (problem.mma->isAwaited() && !op.getSwapped())
    for (Axis axis : {Axis::Rows, Axis::Columns})
      repackScales(op, *schedule, axis, *target, smCount);
  return success();
}

namespace {
struct PrepareOperands
    : fp8gemm::impl::PrepareOperandsPassBase<PrepareOperands> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), [&](MatmulOp op) {
          return prepareOperands(op, smCount);
        })))
      signalPassFailure();
  }
};
} // namespace
