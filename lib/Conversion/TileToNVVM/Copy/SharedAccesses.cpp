//===- SharedAccesses.cpp - Between registers and operand tiles -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The address of each `run` of the thread's elements.
static SmallVector<Value> locateRuns(ImplicitLocOpBuilder &b,
                                     RankedTensorType registers, TileType tile,
                                     Value address, int64_t run) {
  ThreadLayout layout(b, registers);
  Int first = layout.getRow(0) * tile.getLayout().getSwizzle();
  first = first + layout.getColumn(0) * getByteWidth(tile.getElementType());
  SwizzledRows rows(b, tile, address, first);
  SmallVector<Value> addresses;
  for (int64_t i = 0; i < layout.size; i += run) {
    auto [row, column] = layout.getOffset(i);
    addresses.push_back(rows.locate(row, tile.getRowBytes(column)));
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
  for (Value address : locateRuns(b, op.getType(), op.getSource().getType(),
                                  adaptor.getSource().front(), /*run=*/2)) {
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
  TileType tile = op.getTile().getType();
  int64_t run = sizeof(int32_t) / getByteWidth(tile.getElementType());
  for (auto [i, address] : llvm::enumerate(locateRuns(
           b, op.getValue().getType(), tile, adaptor.getTile().front(), run)))
    LLVM::StoreOp::create(
        b, joinWord(b, adaptor.getValue().slice(run * i, run)), address);
  return {};
}

void fp8gemm::addSharedAccessPatterns(TilePatterns &patterns) {
  patterns.add(lowerToRegisters);
  patterns.add(lowerWrite);
}
