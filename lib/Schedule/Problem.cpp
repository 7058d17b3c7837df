//===- Problem.cpp - A matmul as the scheduler sees it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Problem.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getSize(Value tensor, int64_t dimension,
                       int64_t typical = 4096) {
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(dimension);
  return ShapedType::isDynamic(size) ? typical : size;
}

static Problem::Side describeSide(MatmulOp op, Axis axis) {
  MatmulOperand operand = op.getMatmulOperands()[getDimension(axis)];
  bool isFeatures = axis == op.getFeatureAxis();
  int64_t parts = isFeatures && op.getGated() ? 2 : 1;
  Extent rows = isFeatures
                    ? Extent{"", operand.data, getRowDimension(operand.data)}
                    : op.getExtentOfM();
  Problem::Side side{getSize(rows.tensor, rows.dimension) / parts,
                     ShapedType::isStatic(rows.getSize()), operand.block,
                     static_cast<bool>(operand.metadata)};
  side.parts = parts;
  side.bits = operand.getElement().getIntOrFloatBitWidth();
  side.mmaElement = op.getMmaElement(operand);
  side.mmaBits = side.mmaElement.getIntOrFloatBitWidth();
  side.globalBlock = operand.getGlobalBlock();
  if (isFeatures) {
    side.hasSoftmax = op.getSoftmax();
    side.resultBlock = op.getResultBlock() ? op.getResultBlock()->getK() : 0;
    side.storesBytes = op.getInit().getType().getElementTypeBitWidth() == 8;
  } else if (op.getGrouping() != Grouping::AlongK) {
    side.grouping = op.getGrouping();
    side.isGathered = op.getGather() != nullptr;
    side.isScattered = op.getScatter() != nullptr;
  }
  return side;
}

const MmaInstruction &fp8gemm::selectMma(MatmulOp op, const Target &target) {
  return target.getMma(op.getMmaElement(op.getMatmulOperands()[0]));
}

bool fp8gemm::appliesScalesInMma(MatmulOp op, const Target &target) {
  auto hasMxScales = [](const MatmulOperand &operand) {
    return variesAlongK(operand.block) && operand.getScales().arePowersOfTwo();
  };
  return selectMma(op, target).has(MmaInstruction::BlockScales) &&
         ((op.getAElement() && op.getBElement()) ||
          llvm::all_of(op.getMatmulOperands(), hasMxScales));
}

static bool isView(Operation *op) {
  return isa_and_present<TransposedOp, tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp, tensor::ExtractSliceOp>(op);
}

static bool isOverwritten(Value tensor) {
  return llvm::any_of(tensor.getUses(), [](OpOperand &use) {
    auto writer = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return isView(use.getOwner()) ? isOverwritten(use.getOwner()->getResult(0))
                                  : writer && writer.isDpsInit(&use);
  });
}

QuantizeOp fp8gemm::findQuantizer(MatmulOp op) {
  std::array<MatmulOperand, 2> operands = op.getMatmulOperands();
  const MatmulOperand &weights = operands[getDimension(op.getFeatureAxis())],
                      &tokens = operands[getDimension(op.getTokenAxis())];
  auto quantizer = weights.data.getDefiningOp<QuantizeOp>();
  auto block = BlockAttr::get(op.getContext(), kFusedBlock, kFusedBlock);
  if (!quantizer || weights.scale != quantizer.getResult(1) ||
      weights.block != block || quantizer.getBlock() != block ||
      weights.scaleLayout != ScaleLayout::Plain ||
      quantizer.getResultScales().layout != ScaleLayout::Plain ||
      quantizer.stacksSources() || quantizer.getGroups() ||
      quantizer.getSourceScale() || op.getGated() ||
      op.getGrouping() == Grouping::AlongK || weights.metadata ||
      tokens.metadata || !weights.getElement().isFloat(8) ||
      !tokens.getElement().isFloat(8))
    return nullptr;
  auto readsElements = [](Operation *user) {
    return !isa<tensor::DimOp>(user);
  };
  // The matmul would read the source later than the quantizer does.
  Value source = quantizer.getSources().front(), whole = source;
  while (isView(whole.getDefiningOp()))
    whole = whole.getDefiningOp()->getOperand(0);
  return getElementTypeOrSelf(source).isFloat(16) && !isOverwritten(whole) &&
                 llvm::count_if(quantizer->getUsers(), readsElements) == 2
             ? quantizer
             : nullptr;
}

/// Decides how an operand of 4 bits and its scales reach the MMA.
static void describePacked(Problem &p, Problem::Side &side,
                           const MatmulOperand &operand) {
  if (!side.isConverted()) {
    p.scaledK = kScalesPerWord * operand.block.getK();
  } else if (!p.scalesInMma) {
    Type scale = getElementTypeOrSelf(operand.scale);
    side.storedScaleK =
        kCopyAlignment / getByteWidth(scale) * operand.getStoredBlock().getK();
    if (DecodeOp::takesScales(side.mmaElement, scale))
      side.block = nullptr;
  } else if (p.usesTensorMemory()) {
    side.mmaElement = operand.packed;
    side.isPadded = true;
    side.bits = side.mmaBits;
  }
}

/// The result may be computed a second time, and so must not depend on what its
/// memory held.
static bool mayDequantize(MatmulOp op, const Problem &p) {
  return !p.scalesInMma && !p.grouping && !p.accumulate && p.matrices == 0 &&
         !p.isBatchInvariant && !op.getSwapped() && !op.getSoftmax() &&
         !op.getGather() && !op.getScatter() &&
         llvm::all_of(op.getMatmulOperands(), [](const MatmulOperand &operand) {
           return operand.data.getType().getElementType().isFloat(8) &&
                  !operand.metadata && variesAlongK(operand.block) &&
                  operand.getScales().arePowersOfTwo();
         });
}

Problem::Problem(MatmulOp op, const Target &target)
    : a(describeSide(op, Axis::Rows)), b(describeSide(op, Axis::Columns)),
      resultBytes(getByteWidth(op.getInit().getType().getElementType())),
      accumulate(op.getAccumulate()), isInteger(op.isInteger()),
      isBatchInvariant(op.getBatchInvariant()),
      hasConstantWeights(op.getConstantWeights()),
      scalesInMma(appliesScalesInMma(op, target)), mma(&selectMma(op, target)),
      grouping(op.getEffectiveGrouping()), expectedRows(op.getExpectedM()) {
  if (scalesInMma)
    a.block = b.block = nullptr;
  for (auto [side, operand] :
       llvm::zip(std::array{&a, &b}, op.getMatmulOperands()))
    if (operand.packed)
      describePacked(*this, *side, operand);
  (op.getSwapped() ? a : b).hasQuantizer =
      mma->isAwaited() && findQuantizer(op);
  promotes = variesAlongK(a.block) || variesAlongK(b.block) ||
             (mma->has(MmaInstruction::Narrow) && !op.getFastAccumulation());
  for (Value input : op.getInputs()) {
    // A number is a parameter of the kernel, and takes no memory.
    if (isNumber(input))
      continue;
    if (isBroadcast(input, Axis::Rows))
      ++(isBroadcast(input, Axis::Columns) ? scalars : b.vectors);
    else
      ++(isBroadcast(input, Axis::Columns) ? a.vectors : matrices);
  }
  if (grouping) {
    groups =
        std::max<int64_t>(getSize(op.getGroupedTensor(), 0, /*typical=*/32), 1);
    areGroupsStatic =
        !cast<ShapedType>(op.getGroupedTensor().getType()).isDynamicDim(0);
  }
  if (op.getGroupValues() && !hasRowIds(grouping))
    tableGroups =
        std::max<int64_t>(getSize(op.getGroupedTensor(), 0, kMaxGroups), 1);
  if (mayDequantize(op, *this))
    wideMma = &target.getMma(BFloat16Type::get(op.getContext()));
  else if (b.isDecoded() && !scalesInMma && b.mmaElement.isFloat(8) && !b.block)
    wideMma = mma;
  MatmulOperand dense = op.getDenseOperand();
  k = dense.getPacking() *
      getSize(dense.data, getColumnDimension(dense.data),
              /*typical=*/
              std::max<int64_t>(grouping == Grouping::AlongK ? 512 * groups : 0,
                                4096));
}

int64_t Problem::countRowCtas(const Schedule &schedule) const {
  auto fits = [](const Side &side, int64_t span) {
    return side.hasSoftmax && side.isStatic && side.rows <= span;
  };
  if (fits(a, schedule.tileM) || fits(b, schedule.tileN))
    return 1;
  // A cluster adds in another order than the merging kernel.
  return !isBatchInvariant && schedule.clusterM == 1 &&
                 fits(b, schedule.tileN * schedule.clusterN)
             ? schedule.clusterN
             : 0;
}

int64_t Problem::countGroupsIn(const Side &side) const {
  return side.grouping && side.grouping != Grouping::Masked ? groups : 1;
}

int64_t Problem::countActiveGroups() const {
  if (grouping == Grouping::RowIds)
    return std::clamp<int64_t>((a.grouping ? a : b).rows / kGroupAlignment, 1,
                               groups);
  if (!isUnaligned(grouping))
    return groups;
  double rows = (a.grouping ? a : b).rows * occupancy;
  if (grouping == Grouping::PerRow)
    return std::max<int64_t>(std::llround(rows), 1);
  // Each row falls into any group with the same chance.
  double emptyShare = std::pow(1 - 1.0 / groups, rows);
  return std::max<int64_t>(std::llround(groups * (1 - emptyShare)), 1);
}

double Problem::countMostTiles(const Schedule &schedule) const {
  auto count = [&](const Side &side, int64_t tileRows) -> double {
    if (side.grouping == Grouping::PerRow)
      return side.rows;
    int64_t tiles = llvm::divideCeilSigned(side.rows, tileRows);
    return isUnaligned(side.grouping) ? std::min(tiles + groups, side.rows)
                                      : tiles;
  };
  bool isStack = grouping == Grouping::Masked || grouping == Grouping::AlongK;
  return count(a, schedule.tileM) * count(b, schedule.tileN) *
         (isStack ? groups : 1);
}

int64_t Problem::getTypicalRows(const Side &side) const {
  if (side.grouping && expectedRows)
    return std::min(*expectedRows, side.rows);
  if (isUnaligned(side.grouping) || side.grouping == Grouping::RowIds)
    return std::llround(std::ceil(side.rows * occupancy / countActiveGroups()));
  return llvm::divideCeilSigned(side.rows, countGroupsIn(side));
}

int64_t Problem::getTypicalK() const {
  return grouping == Grouping::AlongK ? llvm::divideCeilSigned(k, groups) : k;
}

int64_t Problem::Side::getScaleStep(int64_t tileRows) const {
  // The second part starts `rows` after the first.
  int64_t offset = parts == 1 ? 0 : isStatic ? rows : 1;
  return fp8gemm::getScaleStep(block, tileRows,
                               isUnaligned(grouping) ? 1 : offset);
}

Problem Problem::orient(const Schedule &schedule) const {
  Problem oriented = *this;
  if (schedule.dequantize && wideMma && b.isDecoded()) {
    oriented.b.bits = b.mmaBits;
    oriented.b.storedScaleK = 0;
    std::swap(oriented.b.block, oriented.b.globalBlock);
  } else if (schedule.dequantize && wideMma) {
    oriented.mma = wideMma;
    oriented.promotes = false;
    for (Side *side : {&oriented.a, &oriented.b}) {
      side->block = nullptr;
      side->bits = side->mmaBits = 16;
    }
  }
  for (Side *side : {&oriented.a, &oriented.b})
    side->isFused = side->hasQuantizer && schedule.fuseQuantizer;
  if (schedule.swap == 1)
    std::swap(oriented.a, oriented.b);
  return oriented;
}

int64_t fp8gemm::getPartialK(BlockAttr a, BlockAttr b, int64_t tileK) {
  int64_t sizeK = std::min(tileK, kPromotionK);
  for (BlockAttr block : {a, b})
    if (variesAlongK(block))
      sizeK = std::min(sizeK, block.getK());
  return sizeK;
}

int64_t fp8gemm::getScaleStep(BlockAttr block, int64_t tileRows,
                              int64_t offset) {
  if (block.getRows() == kWholeExtent)
    return tileRows;
  // A thread's scales are worked out for each 8 rows or columns.
  int64_t step = std::gcd(std::gcd(block.getRows(), tileRows), offset);
  return step % 8 == 0 ? step : 1;
}
