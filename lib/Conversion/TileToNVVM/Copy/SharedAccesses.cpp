//===- SharedAccesses.cpp - Between registers and operand tiles -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Elements of a thread that lie side by side in shared memory.
struct Run {
  Value address;
  SmallVector<int64_t> elements;
};
} // namespace

/// The runs are as long as the layout allows, up to 16 bytes.
static SmallVector<Run> listRuns(ImplicitLocOpBuilder &b,
                                 RankedTensorType registers, TileType tile,
                                 Value address, bool isTurned) {
  ThreadLayout layout(b, registers);
  llvm::MapVector<Offset, int64_t> places;
  for (int64_t i = 0; i < layout.size; ++i) {
    auto [row, column] = layout.getOffset(i);
    places[isTurned ? Offset(column, row) : Offset(row, column)] = i;
  }
  int64_t length = 1;
  while (tile.getRowBytes(length) < kCopyAlignment &&
         places.contains({0, length}))
    length *= 2;

  Axis down = isTurned ? Axis::Columns : Axis::Rows,
       across = isTurned ? Axis::Rows : Axis::Columns;
  int64_t pitch = tile.getLayout().getSwizzle();
  Int row = layout.getPosition(0, down),
      byte = layout.getPosition(0, across) * tile.getRowBytes(1);
  if (tile.getRowBytes(layout.layout.getPatternSize(across)) > pitch) {
    row = row + byte / pitch * tile.getLayout().getPanelRows();
    byte = byte % pitch;
  }
  SwizzledRows rows(b, tile, address, row * pitch + byte);
  SmallVector<Run> runs;
  for (Offset place : llvm::make_first_range(places)) {
    if (place.second % length != 0)
      continue;
    Run &run = runs.emplace_back(
        Run{rows.locate(place.first, tile.getRowBytes(place.second)), {}});
    for (int64_t i = 0; i < length; ++i)
      run.elements.push_back(places.lookup({place.first, place.second + i}));
  }
  return runs;
}

/// For an MMA's operand, `ldmatrix` would give a lane four adjacent bytes where
/// the MMA wants two. Loading pairs needs no shuffles, and each feeds one
/// conversion.
static SmallVector<Value> lowerToRegisters(ImplicitLocOpBuilder &b,
                                           ToRegistersOp op,
                                           AdaptorOf<ToRegistersOp> adaptor) {
  Type element = getStorageType(op.getType().getElementType());
  SmallVector<Value> values(countElements(op.getType()));
  for (auto [address, elements] :
       listRuns(b, op.getType(), op.getSource().getType(),
                adaptor.getSource().front(), /*isTurned=*/false)) {
    SmallVector<Value> loaded =
        getByteWidth(element) == 1 && elements.size() == 2
            ? llvm::to_vector(splitBytes(
                  b, LLVM::LoadOp::create(b, b.getI16Type(), address)))
            : loadScalars(b, element, address, llvm::size(elements));
    for (auto [i, value] : llvm::zip(elements, loaded))
      values[i] = value;
  }
  return values;
}

static SmallVector<Value> lowerWrite(ImplicitLocOpBuilder &b, AsyncWriteOp op,
                                     AdaptorOf<AsyncWriteOp> adaptor) {
  TileType tile = op.getTile().getType();
  ValueRange values = adaptor.getValue();
  Value first = adaptor.getTile().front();
  if (!tile.isOperand()) {
    emitIf(b, (getWarpId(b) | getLaneId(b)) == 0,
           [&] { LLVM::StoreOp::create(b, values.front(), first); });
    return {};
  }
  for (auto [address, elements] :
       listRuns(b, op.getValue().getType(), tile, first, op.getTurned())) {
    auto scalars =
        llvm::map_to_vector(elements, [&](int64_t i) { return values[i]; });
    LLVM::StoreOp::create(b, packPairs(b, scalars), address);
  }
  return {};
}

void fp8gemm::addSharedAccessPatterns(TilePatterns &patterns) {
  patterns.add(lowerToRegisters);
  patterns.add(lowerWrite);
}
