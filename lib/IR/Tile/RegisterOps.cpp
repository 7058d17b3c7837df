//===- RegisterOps.cpp - Tiles in registers -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

#include "Verification.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/RegisterOps.cpp.inc"

LogicalResult fp8gemm::verifyTransfer(Operation *op, RankedTensorType tile,
                                      MatrixType matrix, bool add) {
  if (tile.getElementType() != matrix.getElementType())
    return op->emitOpError()
           << "needs one element type, but has " << tile << " and " << matrix;
  if (add && getByteWidth(tile.getElementType()) != 4)
    return op->emitOpError(
        "can add only f32 and i32: other types would round twice");
  return success();
}

/// Checks that a thread's elements come in runs, once the tile has a layout.
static LogicalResult verifyRun(Operation *op, RankedTensorType tile,
                               int64_t run, Axis axis) {
  RegisterLayoutAttr layout = getLayout(tile);
  bool holds = llvm::isPowerOf2_64(run);
  for (int64_t step = 1; layout && step < run; step *= 2)
    holds &= llvm::any_of(layout.getElements(),
                          [&](Offset bit) { return along(bit, axis) == step; });
  if (!holds)
    return op->emitOpError() << "needs a layout in which a thread holds " << run
                             << " adjacent " << stringifyAxis(axis);
  return success();
}

LogicalResult ReadOp::verify() {
  if (getRun().has_value() != getAlong().has_value())
    return emitOpError("needs a run and its axis together");
  if (getRun() && failed(verifyRun(*this, getType(), *getRun(), *getAlong())))
    return failure();
  return verifyTransfer(*this, getType(), getSource().getType(), /*add=*/false);
}

LogicalResult StoreOp::verify() {
  if (getRun() && getAdd())
    return emitOpError("cannot add whole runs");
  if (getRun() && failed(verifyRun(*this, getValue().getType(), *getRun(),
                                   getTurned() ? Axis::Rows : Axis::Columns)))
    return failure();
  return verifyTransfer(*this, getValue().getType(), getDestination().getType(),
                        getAdd());
}

LogicalResult ReadBlocksOp::verify() {
  return verifyTransfer(*this, getType(), getSource().getType(), /*add=*/false);
}

LogicalResult StoreBlocksOp::verify() {
  if (getMax() && !getValue().getType().getElementType().isF32())
    return emitOpError("can keep the maximum only of f32");
  return verifyTransfer(*this, getValue().getType(), getDestination().getType(),
                        /*add=*/false);
}

LogicalResult BroadcastOp::verify() {
  if (getStep() != 1 && getStep() % 8 != 0)
    return emitOpError("needs a step of 1 or a multiple of 8");
  return success();
}

LogicalResult ReduceSplitKOp::verify() {
  if (getParts().size() != getResults().size())
    return emitOpError("needs a result for each operand");
  return success();
}

LogicalResult ReduceOp::verify() {
  if (getParts().size() != getResults().size())
    return emitOpError("needs a result for each operand");
  // A block may end between two repeats of a layout's pattern, or else within
  // one.
  SpanAttr block = getBlock();
  RegisterLayoutAttr layout = getLayout(cast<RankedTensorType>(getType(0)));
  bool fits = !layout ||
              block.getColumns() % layout.getPatternSize(Axis::Columns) == 0 ||
              block.getColumns() == kWholeExtent ||
              llvm::isPowerOf2_64(block.getColumns());
  if ((*this)->getParentOfType<RoleOp>() && block.getRows() != 1)
    fits = block.getColumns() == 1 && block.getRows() % kWarpRows == 0;
  else if (layout)
    fits &=
        block.getRows() == kWholeExtent || llvm::isPowerOf2_64(block.getRows());
  if (!fits)
    return emitOpError(
        "needs a block whose edges are the layout's; in a role, that is one "
        "row or a multiple of 16 rows of one column");
  if (getElementTypeOrSelf(getParts().front()).isInteger() !=
      (getKind() == Reduction::UnsignedMin))
    return emitOpError("takes i32 for `umin`, and else f32");
  return success();
}

LogicalResult NarrowOp::verify() {
  RankedTensorType type = getValue().getType();
  if (getTurned() && failed(verifyRun(*this, type, /*run=*/2, Axis::Rows)))
    return failure();
  return type.getElementType().isF32()
             ? success()
             : verifyRun(*this, type, /*run=*/2, Axis::Columns);
}

LogicalResult AmaxOp::verify() {
  RegisterLayoutAttr layout = getLayout(getType());
  if (!layout || layout != getLayout(getSource().getType()) ||
      layout.countThreads() != kWarpsPerGroup * kWarpSize)
    return emitOpError("needs one layout of four warps for both tiles");
  return verifyRun(*this, getType(), /*run=*/2, Axis::Columns);
}

static LogicalResult verifyPacking(Operation *op, Type element,
                                   RankedTensorType values,
                                   RankedTensorType bytes) {
  if (!isPackedElement(element) ||
      values.getDimSize(0) != bytes.getDimSize(0) ||
      values.getDimSize(1) != 2 * bytes.getDimSize(1))
    return op->emitOpError(
        "needs a type of 4 bits, and a byte for each 2 columns");
  return verifyRun(op, values, /*run=*/4, Axis::Columns);
}

LogicalResult PackTileOp::verify() {
  return verifyPacking(*this, getElement(), getSource().getType(), getType());
}

LogicalResult UnpackTileOp::verify() {
  return verifyPacking(*this, getElement(), getType(), getSource().getType());
}

LogicalResult CompressTileOp::verify() {
  constexpr int64_t kRun = 8;
  RankedTensorType source = getSource().getType();
  auto hasOneFor = [&](RankedTensorType result, int64_t columns) {
    return result.getDimSize(0) == source.getDimSize(0) &&
           result.getDimSize(1) * columns == source.getDimSize(1);
  };
  if (getValues().getType().getElementType() != source.getElementType() ||
      !hasOneFor(getValues().getType(), 2) ||
      !hasOneFor(getMetadata().getType(), kRun) ||
      !hasOneFor(getViolations().getType(), kRun))
    return emitOpError(
        "must give 4 values, a byte and a column for each 8 columns");
  return verifyRun(*this, source, kRun, Axis::Columns);
}

LogicalResult ExtractOp::verify() {
  RankedTensorType source = getSource().getType();
  if (getType().getDimSize(0) != source.getDimSize(0) || getColumn() % 8 != 0 ||
      getColumn() + getType().getDimSize(1) > source.getDimSize(1))
    return emitOpError() << "cannot take " << getType() << " from " << source
                         << " at column " << getColumn();
  return success();
}
