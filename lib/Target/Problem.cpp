//===- Problem.cpp - A matmul as the scheduler sees it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Problem.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getSize(Value tensor, int64_t dimension,
                       int64_t typical = 4096) {
  int64_t size = cast<ShapedType>(tensor.getType()).getDimSize(dimension);
  return ShapedType::isDynamic(size) ? typical : size;
}

Problem::Problem(MatmulOp op)
    : a{getSize(op.getA(), getRowDimension(op.getA())), op.getABlockAttr()},
      b{getSize(op.getB(), getRowDimension(op.getB())), op.getBBlockAttr()},
      k(getSize(op.getA(), getColumnDimension(op.getA()))),
      resultBytes(getByteWidth(op.getType().getElementType())),
      accumulate(op.getAccumulate()),
      fastAccumulation(op.getFastAccumulation()),
      grouping(op.getEffectiveGrouping()), expectedRows(op.getExpectedRows()) {
  if (!grouping)
    return;
  groups =
      std::max<int64_t>(getSize(op.getGroupedTensor(), 0, /*typical=*/32), 1);
  if (op.getGroupValues() && grouping != Grouping::RowIds)
    tableGroups =
        std::max<int64_t>(getSize(op.getGroupedTensor(), 0, kMaxGroups), 1);
  if (grouping == Grouping::AlongK)
    k = getSize(op.getA(), 1, /*typical=*/2048 * groups);
  else
    (op.getGroupAxis() == Axis::Rows ? a : b).grouping = op.getGrouping();
}

int64_t Problem::countGroupsIn(const Side &side) const {
  return side.grouping && side.grouping != Grouping::Masked ? groups : 1;
}

int64_t Problem::getTypicalRows(const Side &side) const {
  if (side.grouping && expectedRows)
    return std::min(*expectedRows, side.rows);
  return llvm::divideCeilSigned(side.rows, countGroupsIn(side));
}

int64_t Problem::getTypicalDepth() const {
  return grouping == Grouping::AlongK ? llvm::divideCeilSigned(k, groups) : k;
}

int64_t Problem::Side::getScaleStep(int64_t tileRows) const {
  return fp8gemm::getScaleStep(block, tileRows, isUnaligned(grouping));
}

Problem Problem::orient(const Schedule &schedule) const {
  Problem oriented = *this;
  if (schedule.swap == 1)
    std::swap(oriented.a, oriented.b);
  return oriented;
}

bool Problem::promotes() const {
  return !fastAccumulation || variesAlongK(a.block) || variesAlongK(b.block);
}

int64_t fp8gemm::getPartialDepth(BlockAttr a, BlockAttr b) {
  int64_t depth = kTileDepth;
  for (BlockAttr block : {a, b})
    if (variesAlongK(block))
      depth = std::min(depth, block.getK());
  return depth;
}

int64_t fp8gemm::getScaleStep(BlockAttr block, int64_t tileRows,
                              bool startsAnywhere) {
  if (block.getRows() == kWholeExtent)
    return tileRows;
  return startsAnywhere ? 1 : std::gcd(block.getRows(), tileRows);
}
