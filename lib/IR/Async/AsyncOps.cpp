//===- AsyncOps.cpp - Who does it, and how far ahead ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Verification.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/AsyncOps.cpp.inc"

SmallVector<Type> fp8gemm::getTileTypes(Type channel) {
  return llvm::to_vector_of<Type>(cast<ChannelType>(channel).getTiles());
}

LogicalResult WarpSpecializeOp::verifyRegions() {
  if (getBody()->empty() || !llvm::all_of(*getBody(), llvm::IsaPred<RoleOp>))
    return emitOpError("must hold one role or more, and nothing else");
  int64_t warps = 0, registers = 0;
  RoleAttr previous;
  for (RoleOp op : getOps<RoleOp>()) {
    RoleAttr role = op.getRole();
    if (previous &&
        (previous.getRegisters() == 0) != (role.getRegisters() == 0))
      return emitOpError("needs the registers of all roles or of none");
    if (warps % kWarpsPerGroup != 0 &&
        (role.getWarps() >= kWarpsPerGroup ||
         role.getRegisters() != previous.getRegisters()))
      return op.emitOpError()
             << "must start with a warp group, but starts at warp " << warps;
    warps += role.getWarps();
    registers += role.getWarps() * kWarpSize * role.getRegisters();
    previous = role;
  }
  if (registers > kSmRegisters)
    return emitOpError() << "needs " << registers
                         << " registers, but an SM has " << kSmRegisters;
  if (warps > kWarpSize)
    return emitOpError() << "has " << warps << " warps, but a CTA has at most "
                         << kWarpSize;
  return success();
}

int64_t RoleOp::getFirstWarp() {
  auto previous = cast_or_null<RoleOp>((*this)->getPrevNode());
  return previous ? previous.getFirstWarp() + previous.getWarps() : 0;
}

LogicalResult AsyncLoadOp::verify() {
  TileType tile = getTile().getType();
  Type stored = getSource().getType().getElementType();
  if (isPackedElement(tile.getElementType()) ? !stored.isInteger(8)
                                             : tile.getElementType() != stored)
    return emitOpError("needs a tile of the matrix's element type");
  if (tile.isSparse() != static_cast<bool>(getMetadata()))
    return emitOpError("needs metadata for a sparse tile, and for no other");
  if (tile.getLayout().getTransposed()) {
    if (getMethod() != CopyMethod::Tma || getMulticast() > 1)
      return emitOpError("can load transposed scales only by tma, for itself");
    return success();
  }
  int64_t rows = getMetadata() ? kMmaRows : 8;
  if (tile.getRowBytes(tile.getShape()[1]) % tile.getLayout().getSwizzle() !=
          0 ||
      tile.getShape()[0] % (rows * getMulticast()) != 0)
    return emitOpError() << "needs a tile of whole panels, of which each CTA "
                            "loads a multiple of "
                         << rows << " rows";
  if (tile.getLayout().getPadded() && getMethod() != CopyMethod::CpAsync)
    return emitOpError("can pad a tile only by cp_async");
  if (getMethod() != CopyMethod::Tma &&
      (getMethod() != CopyMethod::CpAsync || getMulticast() > 1))
    return emitOpError("must go by tma, or by cp_async with no multicast");
  return success();
}

LogicalResult AsyncLoadScalesOp::verify() {
  bool isCopied =
      getMethod() == CopyMethod::Tma || getMethod() == CopyMethod::CpAsync;
  if (getTile().getType().isScaleWords()
          ? getMethod() != CopyMethod::CpAsync
          : isCopied && !getSource().getType().getElementType().isF32())
    return emitOpError() << "cannot bring these scales by "
                         << stringifyCopyMethod(getMethod());
  if (getMethod() == CopyMethod::Window &&
      !isa<LoopLikeOpInterface>((*this)->getParentOp()))
    return emitOpError("can use a window only in the loop along K");
  return success();
}

LogicalResult AsyncWriteOp::verify() {
  return verifyWrite(*this, getValue().getType(), getTile().getType(),
                     getTurned());
}

LogicalResult AsyncMmaOp::verify() {
  if (getEarlier() && (getAccumulator() || getOverwrite()))
    return emitOpError("adds either to an accumulator or to an earlier MMA");
  if (!getMma().isAwaited())
    return emitOpError("needs an MMA that can be awaited");
  return verifyMma(*this, getMma(), getA().getType(), getB().getType(),
                   getType().getValue());
}

LogicalResult AccumulateOp::verify() {
  if (getScales().size() != (getMma().getScales() ? 2 : 0))
    return emitOpError("needs the scales of both operands if its MMA takes "
                       "any, and else none");
  if (!getMma().usesTensorMemory())
    return emitOpError("needs an MMA that accumulates in tensor memory");
  return verifyMma(*this, getMma(), getA().getType(), getB().getType(),
                   getAccumulator().getType());
}

LogicalResult AsyncStoreOp::verify() {
  RankedTensorType tile = getValue().getType();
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
