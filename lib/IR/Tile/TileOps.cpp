//===- TileOps.cpp - Tiles in memory, and MMAs ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

#include "Verification.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/TileOps.cpp.inc"

/// Checks all but the type of the accumulator, which scales may have changed.
static LogicalResult verifyOperands(Operation *op, MmaAttr mma, ShapedType a,
                                    TileType b, ShapedType result) {
  if (a.getShape()[1] != b.getShape()[1] || a.getShape()[1] % mma.getK() != 0 ||
      result.getShape() != ArrayRef({a.getShape()[0], b.getShape()[0]}))
    return op->emitOpError()
           << "cannot multiply " << a << " by the transpose of " << b << " to "
           << result;
  auto inMemory = dyn_cast<TileType>(a);
  if (a.getElementType() != mma.getA() || b.getElementType() != mma.getB() ||
      (inMemory && inMemory.isSparse()) != mma.getSparse() || b.isSparse() ||
      (!inMemory && mma.getASpace() != MemorySpace::Registers))
    return op->emitOpError()
           << "cannot give " << a << " and " << b << " to " << mma;
  return success();
}

LogicalResult fp8gemm::verifyMma(Operation *op, MmaAttr mma, ShapedType a,
                                 TileType b, ShapedType result) {
  if (result.getElementType() != mma.getAccumulator())
    return op->emitOpError() << "must give " << mma.getAccumulator();
  return verifyOperands(op, mma, a, b, result);
}

LogicalResult fp8gemm::verifyMove(Operation *op, RankedTensorType registers,
                                  TileType tile) {
  if (registers.getShape() != tile.getShape() ||
      registers.getElementType() != tile.getElementType() || tile.isSparse() ||
      tile.isPaired())
    return op->emitOpError() << "needs a dense tile of one CTA with the shape "
                                "and the elements of "
                             << registers << ", but has " << tile;
  return success();
}

LogicalResult fp8gemm::verifyWrite(Operation *op, RankedTensorType registers,
                                   TileType tile, bool isTurned) {
  if (tile.isOperand())
    return verifyMove(op,
                      isTurned ? registers.clone({registers.getDimSize(1),
                                                  registers.getDimSize(0)})
                               : registers,
                      tile);
  if (!registers.getElementType().isF32() ||
      tile != TileType::getScales(1, registers.getElementType()))
    return op->emitOpError("stores an operand, or else one scale of f32");
  return success();
}

LogicalResult ForEachTileOp::verifyRegions() {
  bool needsValues = getGrouping() && getGrouping() != Grouping::Masked;
  if (!getGrouping() != !getGroupCount() ||
      (getGroupValues() ? !getGrouping() : needsValues))
    return emitOpError("needs a grouping, its count and its values together");
  if (getFirst() && getGrouping() == Grouping::RowIds)
    return emitOpError("cannot stop at the first tile with row ids");
  if (getGroupValues() &&
      !getGroupValues().getType().getElementType().isInteger())
    return emitOpError("needs group values that are integers");

  TypeRange types(getBody()->getArguments());
  if (!types.empty() && types.back().isSignlessInteger(1))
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
  int64_t swizzle = source.getLayout().getSwizzle();
  int64_t first = source.getRowBytes(getK()),
          bytes = source.getRowBytes(getType().getShape()[1]);
  // A slice lies within one panel, or starts with one.
  if (getType().getElementType() != source.getElementType() ||
      getType().getLayout() != source.getLayout() ||
      getType().getShape()[0] > source.getShape()[0] ||
      first % kMmaRowBytes != 0 ||
      first % swizzle + std::min(bytes, swizzle) > swizzle ||
      getK() + getType().getShape()[1] > source.getShape()[1])
    return emitOpError() << "cannot take " << getType() << " from " << source
                         << " at K = " << getK();
  return success();
}

LogicalResult ToRegistersOp::verify() {
  return verifyMove(*this, getType(), getSource().getType());
}

bool DecodeOp::takesScales(Type element, Type scale) {
  if (isa<Float8E4M3FNType>(scale) || scale.isInteger(32))
    return element.isFloat(16);
  if (isa<Float8E8M0FNUType>(scale))
    return isa<BFloat16Type, Float8E5M2Type>(element);
  return scale.isBF16() && element.isBF16();
}

int64_t DecodeOp::getDivisor() {
  Type element = getType().getElementType();
  if (element.isFloat(8))
    return 1;
  if (getRepacked())
    return 256;
  return (getCodes().getType().getElementType().isInteger() ? 64 : 32) *
         (element.isF16() ? 8 : 1);
}

LogicalResult DecodeOp::verify() {
  constexpr int64_t kLeastColumns = 32;
  TileType codes = getCodes().getType();
  Type code = codes.getElementType(), element = getType().getElementType();
  int64_t columns = getType().getDimSize(1);
  if (!isPackedElement(code) || codes.getLayout().getPadded() ||
      codes.isPaired() || codes.isSparse() ||
      codes.getDimSize(0) != getType().getDimSize(0) ||
      columns < kLeastColumns || !llvm::isPowerOf2_64(columns) ||
      getColumn() % columns != 0 ||
      getColumn() + columns > codes.getDimSize(1) ||
      (code.isInteger() && isa<Float8E5M2Type>(element)) ||
      (getRepacked() && (code.isInteger() || element.isFloat(8))))
    return emitOpError() << "cannot take " << getType() << " from " << codes
                         << " at column " << getColumn();
  if (!getScales() != !getK() || !getScales() != !getSpan())
    return emitOpError("needs scales, their k and their span together");
  if (!getScales())
    return success();
  TileType scales = getScales().getType();
  Type scale = scales.getElementType();
  if (!takesScales(element, scale) || code.isInteger() != scale.isBF16() ||
      getRepacked() != scale.isInteger() ||
      (*getSpan() < kLeastColumns && element.isFloat(8)) ||
      codes.getDimSize(1) > *getSpan() * scales.getDimSize(1))
    return emitOpError() << "cannot fold " << scales << " into " << element;
  return success();
}

LogicalResult ToSharedOp::verify() {
  return verifyWrite(*this, getValue().getType(), getType(), getTurned());
}

LogicalResult ScaledMmaOp::verify() {
  if (!getAScale() != !getABlock() || !getBScale() != !getBBlock())
    return emitOpError("needs a block for each scale");
  auto fitsTile = [&](Value scale, BlockAttr block, ShapedType operand) {
    return !scale || !isa<TileType>(scale.getType()) ||
           (!getMma().getScales() &&
            operand.getShape() == ArrayRef({block.getRows(), block.getK()}));
  };
  if (!fitsTile(getAScale(), getABlockAttr(), getA().getType()) ||
      !fitsTile(getBScale(), getBBlockAttr(), getB().getType()))
    return emitOpError("needs a scale in shared memory to cover its tile, and "
                       "an MMA that applies no scales");
  return verifyOperands(*this, getMma(), getA().getType(), getB().getType(),
                        getType());
}

LogicalResult MmaOp::verify() {
  return verifyMma(*this, getMma(), getA().getType(), getB().getType(),
                   getType());
}

LogicalResult BlockMmaOp::verify() {
  if (!getMma().getScales())
    return emitOpError("needs an MMA that takes scales");
  return verifyMma(*this, getMma(), getA().getType(), getB().getType(),
                   getType());
}
