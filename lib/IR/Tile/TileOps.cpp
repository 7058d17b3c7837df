//===- TileOps.cpp - The sequential tiled program -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verification.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/TileOps.cpp.inc"

LogicalResult fp8gemm::verifyProduct(Operation *op, TileType a, TileType b,
                                     VectorType result) {
  if (a.getShape()[1] != b.getShape()[1] ||
      result.getShape() != ArrayRef({a.getShape()[0], b.getShape()[0]}))
    return op->emitOpError()
           << "cannot multiply " << a << " by the transpose of " << b << " to "
           << result;
  if (a.getElementType().isInteger() != b.getElementType().isInteger() ||
      b.getSparse())
    return op->emitOpError(
        "needs both operands FP8 or both i8, and the second dense");
  return success();
}

LogicalResult fp8gemm::verifyMma(Operation *op, TileType a, TileType b,
                                 VectorType result) {
  bool isInteger = a.getElementType().isInteger();
  if (isInteger ? !result.getElementType().isInteger(32)
                : !result.getElementType().isF32())
    return op->emitOpError() << "must give " << (isInteger ? "i32" : "f32");
  return verifyProduct(op, a, b, result);
}

LogicalResult fp8gemm::verifyTransfer(Operation *op, VectorType tile,
                                      MatrixType matrix, bool add) {
  if (tile.getElementType() != matrix.getElementType())
    return op->emitOpError()
           << "needs one element type, but has " << tile << " and " << matrix;
  if (add && getByteWidth(tile.getElementType()) != 4)
    return op->emitOpError(
        "can add only f32 and i32: other types would round twice");
  return success();
}

Type fp8gemm::getGroupType(Type type) {
  auto matrix = dyn_cast<MatrixType>(type);
  if (!matrix || matrix.getShape().size() != 3)
    return type;
  return MatrixType::get(type.getContext(), matrix.getShape().drop_front(),
                         matrix.getElementType());
}

LogicalResult ForEachTileOp::verifyRegions() {
  bool needsValues = getGrouping() && getGrouping() != Grouping::Masked;
  if (!getGrouping() != !getGroupCount() ||
      (getGroupValues() ? !getGrouping() : needsValues))
    return emitOpError("needs a grouping, its count and its values together");
  if (getFirst() && getGrouping())
    return emitOpError("cannot stop at the first tile with groups");
  if (getGroupValues() &&
      !getGroupValues().getType().getElementType().isInteger())
    return emitOpError("needs group values that are integers");

  TypeRange types(getBody()->getArguments());
  if (getGrouping() && !types.empty() && types.back().isSignlessInteger(1))
    types = types.drop_back();
  if (types.size() != (getGrouping() ? 6 : 4) ||
      !llvm::all_of(types,
                    [](Type type) { return type.isSignlessInteger(32); }))
    return emitOpError(
        "needs four i32 arguments: the row, the column, and "
        "the start and end of K; with groups, also the group and its end");
  return success();
}

LogicalResult SliceOp::verify() {
  TileType source = getSource().getType();
  if (getType().getElementType() != source.getElementType() ||
      getType().getSparse() != source.getSparse() ||
      getType().getShape()[0] > source.getShape()[0] ||
      getK() % (source.getSparse() ? kSparseMmaK : kMmaK) != 0 ||
      getK() + getType().getShape()[1] > source.getShape()[1])
    return emitOpError() << "cannot take " << getType() << " from " << source
                         << " at K = " << getK();
  return success();
}

LogicalResult ScaledMmaOp::verify() {
  if (!getAScale() != !getABlock() || !getBScale() != !getBBlock())
    return emitOpError("needs a block for each scale");
  return verifyProduct(*this, getA().getType(), getB().getType(), getType());
}

LogicalResult MmaOp::verify() {
  return verifyMma(*this, getA().getType(), getB().getType(), getType());
}

LogicalResult BlockMmaOp::verify() {
  return verifyMma(*this, getA().getType(), getB().getType(), getType());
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
  if (getSpan() % (getAxis() == Axis::Rows ? kWarpRows : 8) != 0)
    return emitOpError(
        "needs a span that is a multiple of 16 rows or of 8 columns");
  return success();
}

LogicalResult StoreBlocksOp::verify() {
  return verifyTransfer(*this, getValue().getType(), getDestination().getType(),
                        /*add=*/false);
}

LogicalResult ExtractOp::verify() {
  VectorType source = getSource().getType();
  if (getType().getDimSize(0) != source.getDimSize(0) || getColumn() % 8 != 0 ||
      getColumn() + getType().getDimSize(1) > source.getDimSize(1))
    return emitOpError() << "cannot take " << getType() << " from " << source
                         << " at column " << getColumn();
  return success();
}

LogicalResult ReadOp::verify() {
  return verifyTransfer(*this, getType(), getSource().getType(), /*add=*/false);
}

LogicalResult StoreOp::verify() {
  return verifyTransfer(*this, getValue().getType(), getDestination().getType(),
                        getAdd());
}
