//===- Normalize.cpp - Make a matmul's assumptions explicit ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Problem.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

static void requireShapes(ImplicitLocOpBuilder &b, MatmulOp op) {
  auto requireAtMost = [&](StringRef name, Int size, int64_t limit) {
    require(b, size < limit + 1,
            formatv("{0} must be at most {1}", name, limit));
  };
  requireAtMost("M", getSize(b, op.getA(), getRowDimension(op.getA())),
                kMaxExtent);
  requireAtMost("N", getSize(b, op.getB(), getRowDimension(op.getB())),
                kMaxExtent);
  Value dense = op.getDenseOperand().data;
  Int k = getSize(b, dense, getColumnDimension(dense)) *
          op.getDenseOperand().getPacking();
  requireAtMost("K", k, kMaxExtent);
  if (op.getGather()) {
    Int m = getSize(b, op.getGather(), 0);
    requireAtMost("M", m, kMaxExtent);
    Value source = op.getMatmulOperands()[getDimension(op.getTokenAxis())].data;
    require(b, m.min(1) < getSize(b, source, 0) + 1,
            "a gather needs an A that has rows");
  }
  if (op.getScatter())
    requireAtMost("the rows of the result",
                  getSize(b, op.getInit(), getDimension(op.getTokenAxis())),
                  kMaxExtent);
  if (op.sumsIntegers())
    requireAtMost("an i32 accumulator could overflow: K", k, kMaxIntegerK);
  if (Value grouped = op.getGroupedTensor())
    requireAtMost("the number of groups", getSize(b, grouped, 0), kMaxGroups);
  for (const SizeRelation &relation : op.getSizeRelations())
    require(b, relation);
}

/// Tells of a copy that will probably run in every call.
static void remarkOnCopy(MatmulOp op, const MatmulOperand &operand) {
  int64_t k = operand.data.getType().getShape().back();
  int64_t bytes = getByteWidth(operand.data.getType().getElementType());
  if (operand.layout == Layout::Columns)
    emitRemark(op.getLoc())
        << operand.name
        << " is stored by columns, so each call first copies it "
        << "into the workspace; store it by rows to avoid that";
  else if (!isInWorkspace(operand.data) && ShapedType::isStatic(k) &&
           k * bytes % kCopyAlignment != 0)
    emitRemark(op.getLoc())
        << operand.name << " has rows of " << k * bytes
        << " bytes, so each call first "
        << "copies it into the workspace; pad its pitch to a multiple of "
        << kCopyAlignment << " to avoid that";
}

static void remarkOnScaleCopy(MatmulOp op, const MatmulOperand &operand) {
  RankedTensorType type = operand.scale.getType();
  if (int64_t columns = type.getShape().back();
      !isInWorkspace(operand.scale) && ShapedType::isStatic(columns) &&
      countBytes(columns, type.getElementType()) % kCopyAlignment != 0)
    emitRemark(op.getLoc())
        << "each call first copies the scales of " << operand.name
        << " into the workspace; pad their pitch to a multiple of "
        << kCopyAlignment << " bytes to avoid that";
}

/// Null unless `argument` is a function's.
static FunctionOpInterface getFunctionOf(BlockArgument argument) {
  if (!argument || !argument.getOwner()->isEntryBlock())
    return nullptr;
  return dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
}

/// Records the expected layout where the launch description can find it.
static void recordLayout(const MatmulOperand &operand) {
  auto argument = dyn_cast<BlockArgument>(operand.data);
  if (FunctionOpInterface function = getFunctionOf(argument);
      function && operand.layout != Layout::Rows)
    function.setArgAttr(argument.getArgNumber(),
                        FP8GemmDialect::LayoutAttrHelper::getNameStr(),
                        StringAttr::get(function.getContext(),
                                        stringifyLayout(operand.layout)));
}

/// Whether the function says that the scales are stored by columns, and TMA can
/// load them so. A box starts at 16 bytes, and so must a gated matmul's up
/// rows.
static bool loadsScalesByColumns(MatmulOp op, const MatmulOperand &operand,
                                 const Target &target) {
  auto argument = dyn_cast<BlockArgument>(operand.scale);
  FunctionOpInterface function = getFunctionOf(argument);
  int64_t rows = operand.scale.getType().getShape().end()[-2];
  if (!function || !target.has(Target::Tma) ||
      (op.getGated() &&
       (ShapedType::isDynamic(rows) || rows % (2 * kCopyAlignment) != 0)))
    return false;
  auto layout = function.getArgAttrOfType<StringAttr>(
      argument.getArgNumber(), FP8GemmDialect::LayoutAttrHelper::getNameStr());
  return layout && layout == stringifyLayout(Layout::Columns);
}

/// An MMA takes its scales in aligned words, which packed ones are already. TMA
/// loads those of weights that are decoded.
static void prepareScales(ImplicitLocOpBuilder &b, MatmulOp op,
                          const Target &target) {
  if (appliesScalesInMma(op, target)) {
    if (op.getAScaleLayout() != ScaleLayout::Packed)
      op.getAScaleMutable().assign(alignIfNeeded(b, op.getAScale()));
    if (op.getBScaleLayout() != ScaleLayout::Packed)
      op.getBScaleMutable().assign(alignIfNeeded(b, op.getBScale()));
    return;
  }
  for (auto [operand, scale] :
       llvm::zip(op.getMatmulOperands(),
                 std::array{op.getAScaleMutable(), op.getBScaleMutable()})) {
    if (operand.packed && loadsScalesByColumns(op, operand, target)) {
      Value columns = alignIfNeeded(b, TransposedOp::create(b, operand.scale));
      scale.assign(TransposedOp::create(b, columns));
    } else if (operand.packed) {
      remarkOnScaleCopy(op, operand);
      scale.assign(alignIfNeeded(b, operand.scale));
    }
  }
  if (selectMma(op, target).has(MmaInstruction::BlockScales) &&
      (variesAlongK(op.getABlockAttr()) || variesAlongK(op.getBBlockAttr()))) {
    emitRemark(op.getLoc())
        << "these scales are applied exactly, by promotion; " << target.name
        << " would apply them in the MMA, which is faster, if both operands "
           "were quantized with E8M0 scales that change along K";
  }
}

static LogicalResult normalize(MatmulOp op) {
  const Target *target = getTarget(op);
  if (!target)
    return failure();
  if (op.getAElement() && op.getBElement() && !appliesScalesInMma(op, *target))
    return emitError(op.getLoc())
           << target->name
           << " has no MMA for 4-bit activations: keep them in bf16 or f16, or "
              "in FP8 for MXFP4 weights";
  ImplicitLocOpBuilder b(op.getLoc(), op);
  requireShapes(b, op);
  for (const MatmulOperand &operand : op.getMatmulOperands()) {
    remarkOnCopy(op, operand);
    recordLayout(operand);
  }
  op.getAMutable().assign(alignIfNeeded(b, op.getA()));
  op.getBMutable().assign(alignIfNeeded(b, op.getB()));
  if (Value metadata = op.getAMetadata())
    op.getAMetadataMutable().assign(alignIfNeeded(b, metadata));
  if (Value metadata = op.getBMetadata())
    op.getBMetadataMutable().assign(alignIfNeeded(b, metadata));
  prepareScales(b, op, *target);
  op.removeALayoutAttr();
  op.removeBLayoutAttr();
  return success();
}

namespace {
struct Normalize : fp8gemm::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), normalize)))
      signalPassFailure();
  }
};
} // namespace
