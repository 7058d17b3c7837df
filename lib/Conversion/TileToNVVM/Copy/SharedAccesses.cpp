//===- SharedAccesses.cpp - Between registers and operand tiles -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The address of each pair of the thread's elements. The swizzle only flips
/// the bits that number a row's 16-byte pieces, so most pairs are a constant
/// away from another.
static SmallVector<Value> locatePairs(ImplicitLocOpBuilder &b,
                                      RankedTensorType registers, TileType tile,
                                      Value address) {
  ThreadLayout layout(b, registers);
  int64_t pitch = tile.getLayout().getSwizzle(),
          pieceBits = pitch - kCopyAlignment;
  Int first = layout.getRow(0) * pitch;
  first = first + layout.getColumn(0) * getByteWidth(tile.getElementType());
  Int bits(b, LLVM::PtrToIntOp::create(
                  b, b.getI32Type(),
                  swizzle(b, addBytes(b, address, first), pitch)));

  SmallVector<Value> addresses;
  for (int64_t i = 0; i < layout.size; i += 2) {
    auto [row, column] = layout.getOffset(i);
    int64_t more =
        row * pitch + tile.getLayout().getOffset(tile.getRowBytes(column));
    Value piece = LLVM::IntToPtrOp::create(b, address.getType(),
                                           Value(bits ^ (more & pieceBits)));
    addresses.push_back(addBytes(b, piece, Int(b, more & ~pieceBits)));
  }
  return addresses;
}

/// `ldmatrix` would give a lane four adjacent bytes, where the MMA wants two.
/// Loading pairs needs no shuffles, and each feeds one conversion.
static SmallVector<Value> lowerToRegisters(ImplicitLocOpBuilder &b,
                                           ToRegistersOp op,
                                           AdaptorOf<ToRegistersOp> adaptor) {
  Type element = op.getType().getElementType();
  SmallVector<Value> values;
  for (Value address : locatePairs(b, op.getType(), op.getSource().getType(),
                                   adaptor.getSource().front())) {
    if (getByteWidth(element) == 1)
      llvm::append_range(
          values,
          splitBytes(b, LLVM::LoadOp::create(b, b.getI16Type(), address)));
    else
      values.append(loadScalars(b, element, address, 2));
  }
  return values;
}

static SmallVector<Value> lowerWrite(ImplicitLocOpBuilder &b, AsyncWriteOp op,
                                     AdaptorOf<AsyncWriteOp> adaptor) {
  for (auto [i, address] : llvm::enumerate(
           locatePairs(b, op.getValue().getType(), op.getTile().getType(),
                       adaptor.getTile().front())))
    LLVM::StoreOp::create(b, packVector(b, adaptor.getValue().slice(2 * i, 2)),
                          address);
  return {};
}

void fp8gemm::addSharedAccessPatterns(TilePatterns &patterns) {
  patterns.add(lowerToRegisters);
  patterns.add(lowerWrite);
}
