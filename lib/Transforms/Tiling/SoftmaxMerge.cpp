//===- SoftmaxMerge.cpp - The tile program that merges a softmax's statistics
//-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr float kLowest = std::numeric_limits<float>::lowest();

/// `matrices` are the maxima, the sums and then the two results.
static void buildMerge(ImplicitLocOpBuilder &b, ArrayRef<Value> matrices,
                       RankedTensorType tile, Int rows, Int column) {
  auto rescale = [&](Value maximum, Value sum, Value newMaximum) -> Value {
    return arith::MulFOp::create(b, sum, exponentiate(b, maximum, newMaximum));
  };
  Int zero(b, 0);
  SmallVector<Value> none = {splat(b, tile, kLowest), splat(b, tile, 0)};
  auto loop =
      scf::ForOp::create(b, zero, rows, Int(b, tile.getDimSize(0)), none);
  b.setInsertionPointToStart(loop.getBody());
  Int row(b, loop.getInductionVar());
  SmallVector<Value> next;
  for (auto [matrix, filling] : llvm::zip(matrices, none))
    next.push_back(keepInside(b, ReadOp::create(b, tile, matrix, row, column),
                              Axis::Rows, row, rows, filling));
  Value maximum =
      arith::MaximumFOp::create(b, loop.getRegionIterArg(0), next[0]);
  Value earlier =
      rescale(loop.getRegionIterArg(0), loop.getRegionIterArg(1), maximum);
  scf::YieldOp::create(
      b,
      ValueRange{maximum, arith::AddFOp::create(
                              b, earlier, rescale(next[0], next[1], maximum))});
  b.setInsertionPointAfter(loop);

  auto wholeColumn = b.getAttr<SpanAttr>(kWholeExtent, 1);
  maximum = reduce(b, Reduction::Max, loop.getResult(0), wholeColumn);
  Value sum = reduce(b, Reduction::Sum,
                     rescale(loop.getResult(0), loop.getResult(1), maximum),
                     wholeColumn);
  StoreBlocksOp::create(b, maximum, matrices[2], zero, column, wholeColumn);
  StoreBlocksOp::create(b, arith::DivFOp::create(b, splat(b, tile, 1), sum),
                        matrices[3], zero, column, wholeColumn);
}

SmallVector<Value> fp8gemm::emitSoftmaxMerge(ImplicitLocOpBuilder &b,
                                             Value maxima, Value sums) {
  // Neighboring lanes share out a column, and each takes about four of its
  // rows.
  int64_t rows = getRowDimension(maxima);
  int64_t tiles = cast<ShapedType>(maxima.getType()).getDimSize(rows);
  size_t laneBits =
      ShapedType::isDynamic(tiles)
          ? 3
          : std::min(llvm::Log2_64_Ceil(std::max<int64_t>(tiles / 4, 1)), 5u);
  TileGrid grid{
      getPatternType(getPatchLayout(b.getContext(), {1, 1},
                                    std::string(laneBits, 'r') +
                                        std::string(7 - laneBits, 'c')),
                     b.getF32Type())};

  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), maxima);
  sizes[rows] = b.getIndexAttr(1);
  SmallVector<Value> inits(2);
  for (Value &init : inits)
    init = WorkspaceOp::create(b, sizes, b.getF32Type());
  Int matrices = countMatrices(b, maxima);
  Int ctas = grid.countCtas(matrices, getMatrixSizes(b, inits[0]));

  return emitKernel(
      b, "merge", {maxima, sums}, inits, ctas, grid.tile,
      [&](ValueRange arguments) {
        TileGrid::Place place =
            grid.locate(b, getMatrixSizes(b, arguments[2]), rows != 0);
        AwaitKernelOp::create(b, /*release_next=*/true);
        auto views = llvm::map_to_vector(arguments, [&](Value each) {
          return getMatrix(b, each, place.matrix);
        });
        buildMerge(b, views, grid.tile, getMatrixSizes(b, arguments[0])[0],
                   place.origin[1]);
      });
}
