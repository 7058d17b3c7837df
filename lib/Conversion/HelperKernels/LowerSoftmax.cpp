//===- LowerSoftmax.cpp - The kernel that merges statistics ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"
#include "fp8gemm/Conversion/Passes.h"

#include <limits>

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERSOFTMAXPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kThreads = 128;

/// A maximum, and the sum of exp(logit - maximum).
using Statistics = std::array<Value, 2>;

static Statistics merge(ImplicitLocOpBuilder &b, const Statistics &x,
                        const Statistics &y) {
  Value maximum = arith::MaximumFOp::create(b, x[0], y[0]);
  auto rescale = [&](const Statistics &part) -> Value {
    Value difference = arith::SubFOp::create(b, part[0], maximum);
    Value exponent = arith::MulFOp::create(b, difference,
                                           getFloat(b, llvm::numbers::log2ef));
    return arith::MulFOp::create(b, part[1], math::Exp2Op::create(b, exponent));
  };
  Value first = rescale(x);
  return {maximum, arith::AddFOp::create(b, first, rescale(y))};
}

/// `lanes` neighbouring lanes share out the tiles of each column. `matrices`
/// are the op's operands and then its results.
static void buildMerge(ImplicitLocOpBuilder &b, ArrayRef<Matrix> matrices,
                       Int cta, int64_t lanes) {
  Int thread = getThreadId(b);
  Int column = cta * (kThreads / lanes) + thread / lanes;
  Int firstTile = thread % lanes;
  Statistics none = {getFloat(b, std::numeric_limits<float>::lowest()),
                     getFloat(b, 0)};
  Int tiles = matrices[0].getSize(0);
  auto loop = scf::ForOp::create(b, firstTile, tiles, Int(b, lanes), none);

  b.setInsertionPointToStart(loop.getBody());
  Statistics tile;
  for (auto [value, matrix] : llvm::zip(tile, matrices))
    value = LLVM::LoadOp::create(
        b, b.getF32Type(),
        matrix.getClampedAddress(Int(b, loop.getInductionVar()), column));
  scf::YieldOp::create(
      b, merge(b, {loop.getRegionIterArg(0), loop.getRegionIterArg(1)}, tile));
  b.setInsertionPointAfter(loop);

  Statistics all = {loop.getResult(0), loop.getResult(1)};
  for (int64_t distance = 1; distance < lanes; distance *= 2)
    all = merge(b, all,
                {shuffle(b, NVVM::ShflKind::bfly, all[0], distance),
                 shuffle(b, NVVM::ShflKind::bfly, all[1], distance)});
  all[1] = arith::DivFOp::create(b, getFloat(b, 1), all[1]);
  Int isInside = column < matrices[0].getSize(1);
  emitIf(b, isInside & (firstTile == 0), [&] {
    for (auto [value, matrix] : llvm::zip(all, matrices.take_back(2)))
      LLVM::StoreOp::create(b, value, matrix.getAddress(Int(b, 0), column));
  });
}

static void lowerMerge(MergeSoftmaxOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value maxima = op.getMaxima();
  int64_t rows = getRowDimension(maxima);
  // A lane takes about four tiles, one after the other.
  int64_t tiles = op.getMaxima().getType().getDimSize(rows);
  int64_t lanes =
      ShapedType::isDynamic(tiles)
          ? 8
          : std::clamp<int64_t>(llvm::PowerOf2Ceil(tiles / 4), 1, kWarpSize);
  Int grid = getSize(b, maxima, rows + 1).ceilDiv(kThreads / lanes);
  if (rows != 0)
    grid = grid * getSize(b, maxima, 0);

  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, op.getLoc(), maxima);
  sizes[rows] = b.getIndexAttr(1);
  SmallVector<Value> inits(2);
  for (Value &init : inits)
    init = WorkspaceOp::create(b, sizes, b.getF32Type());
  auto kernel = KernelOp::create(b, "merge", op->getOperands(), inits);
  kernel.getGridMutable().assign(Value(grid));
  kernel.setThreads(kThreads);

  b.setInsertionPointToStart(kernel.getBody());
  awaitPreviousKernel(b);
  releaseNextKernel(b);
  auto [matrices, cta] = shareOutGroups(b, kernel.getBody()->getArguments());
  buildMerge(b, matrices, cta, lanes);
  op->replaceAllUsesWith(kernel);
  op.erase();
}

namespace {
struct LowerSoftmax : fp8gemm::impl::LowerSoftmaxPassBase<LowerSoftmax> {
  void runOnOperation() override { getOperation().walk(lowerMerge); }
};
} // namespace
