//===- ThreadLayout.cpp - Where one thread's elements lie in a tile -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Registers/ThreadLayout.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Int fp8gemm::spreadBits(Int number, ArrayRef<Offset> bits, Axis axis) {
  Int sum = number * 0;
  for (size_t first = 0, end = 0; first < bits.size(); first = end) {
    // Bits whose steps double are taken at once.
    int64_t step = along(bits[first], axis);
    end = first + 1;
    while (end < bits.size() && along(bits[end], axis) == step << (end - first))
      ++end;
    if (step != 0)
      sum = sum + number / (1 << first) % (1 << (end - first)) * step;
  }
  return sum;
}

ThreadLayout::ThreadLayout(ImplicitLocOpBuilder &b, RankedTensorType tile)
    : layout(getLayout(tile)), size(countElements(tile)), lane(getLaneId(b)),
      warpRow(spreadBits(getWarpId(b), layout.getWarps(), Axis::Rows)),
      warpColumn(spreadBits(getWarpId(b), layout.getWarps(), Axis::Columns)),
      laneRow(spreadBits(lane, layout.getLanes(), Axis::Rows)),
      laneColumn(spreadBits(lane, layout.getLanes(), Axis::Columns)) {
  if (int64_t skew = layout.getSkew())
    laneRow = ((warpRow + laneRow) ^ lane % 8 * skew) - warpRow;
}

SmallVector<SmallVector<int64_t>>
ThreadLayout::listBlocks(SpanAttr block, int64_t count) const {
  llvm::MapVector<Offset, SmallVector<int64_t>> blocks;
  for (int64_t i = 0; i < count; ++i) {
    auto [row, column] = getOffset(i);
    blocks[{getBlockOf(row, block.getRows()),
            getBlockOf(column, block.getColumns())}]
        .push_back(i);
  }
  return llvm::to_vector(llvm::make_second_range(blocks));
}

SmallVector<SmallVector<int64_t>>
fp8gemm::listPairs(ImplicitLocOpBuilder &b, RankedTensorType tile, Axis axis) {
  return ThreadLayout(b, tile).listBlocks(axis == Axis::Rows
                                              ? b.getAttr<SpanAttr>(2, 1)
                                              : b.getAttr<SpanAttr>(1, 2),
                                          countElements(tile));
}

uint32_t ThreadLayout::getThreadBits(SpanAttr block) const {
  uint32_t bits = 0, bit = 1;
  for (auto [row, column] :
       llvm::concat<const Offset>(layout.getLanes(), layout.getWarps())) {
    if (getBlockOf(row, block.getRows()) == 0 &&
        getBlockOf(column, block.getColumns()) == 0)
      bits |= bit;
    bit *= 2;
  }
  return bits;
}
