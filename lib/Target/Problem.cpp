//===- Problem.cpp - A matmul as the scheduler sees it --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Problem.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getSize(RankedTensorType type, unsigned dimension) {
  constexpr int64_t kTypicalSize = 4096;
  return type.isDynamicDim(dimension) ? kTypicalSize
                                      : type.getDimSize(dimension);
}

Problem::Problem(MatmulOp op)
    : a{getSize(op.getA().getType(), 0), op.getABlockAttr()},
      b{getSize(op.getB().getType(), 0), op.getBBlockAttr()},
      k(getSize(op.getA().getType(), 1)),
      resultBytes(getByteWidth(op.getType().getElementType())),
      accumulate(op.getAccumulate()),
      fastAccumulation(op.getFastAccumulation()) {}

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

int64_t fp8gemm::getScaleStep(BlockAttr block, int64_t tileRows) {
  if (block.getRows() == kWholeExtent)
    return tileRows;
  return std::gcd(block.getRows(), tileRows);
}
