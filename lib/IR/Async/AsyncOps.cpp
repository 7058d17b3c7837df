//===- AsyncOps.cpp - Who does it, and how far ahead ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verification.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/AsyncOps.cpp.inc"

SmallVector<Type> fp8gemm::getTileTypes(Type channel) {
  return llvm::to_vector_of<Type>(cast<ChannelType>(channel).getTiles());
}

LogicalResult WarpGroupsOp::verifyRegions() {
  if (getMath().getNumArguments() != 1 ||
      !getMath().getArgument(0).getType().isSignlessInteger(32) ||
      llvm::any_of((*this)->getRegions().drop_front(),
                   [](Region &role) { return role.getNumArguments() != 0; }))
    return emitOpError(
        "needs an i32 argument for the math group, and no other");
  if (getMathRegisters().has_value() != getProducerRegisters().has_value())
    return emitOpError("needs the registers of both sides or of neither");
  return success();
}

LogicalResult AsyncLoadOp::verify() {
  ArrayRef<int64_t> shape = getTile().getType().getShape();
  if (getTile().getType().getElementType() !=
      getSource().getType().getElementType())
    return emitOpError("needs a tile of the matrix's element type");
  if (getTile().getType().getSparse() != static_cast<bool>(getMetadata()))
    return emitOpError("needs metadata for a sparse tile, and for no other");
  int64_t rows = getMetadata() ? kMmaRows : 8;
  if (shape[1] != kTileK || shape[0] % (rows * getMulticast()) != 0)
    return emitOpError() << "needs a tile " << kTileK
                         << " deep, of which each CTA loads a multiple of "
                         << rows << " rows";
  return success();
}

LogicalResult AsyncMmaOp::verify() {
  if (getEarlier() && (getAccumulator() || getOverwrite()))
    return emitOpError("adds either to an accumulator or to an earlier MMA");
  return verifyMma(*this, getA().getType(), getB().getType(),
                   getType().getValue());
}

LogicalResult AccumulateOp::verify() {
  if (!getScales().empty() && getScales().size() != 2)
    return emitOpError("needs the scales of both operands or of neither");
  TileType accumulator = getAccumulator().getType();
  return verifyMma(
      *this, getA().getType(), getB().getType(),
      VectorType::get(accumulator.getShape(), accumulator.getElementType()));
}

LogicalResult AsyncStoreOp::verify() {
  VectorType tile = getValue().getType();
  int64_t columns = tile.getDimSize(1);
  if (columns < 8 || !llvm::isPowerOf2_64(columns) ||
      columns * getByteWidth(tile.getElementType()) > kSwizzleBytes)
    return emitOpError() << "needs rows of 8, 16, 32, 64 or 128 elements and "
                            "at most 128 bytes, but has "
                         << tile;
  return verifyTransfer(*this, tile, getDestination().getType(), getAdd());
}

LogicalResult BufferedReadOp::verify() {
  return verifyTransfer(*this, getType(), getSource().getType(), /*add=*/false);
}
