//===- Windows.cpp - Groups that are padded to 128 rows -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

PlanGroupsOp fp8gemm::emitWindows(ImplicitLocOpBuilder &b, Value source,
                                  Grouping grouping, Value groups,
                                  Value transposed, Value paddedCounts,
                                  int64_t spare) {
  Int count = getSize(b, groups, 0);
  Int pieces = getSize(b, transposed, 1) / kGroupAlignment;
  Int mostPadded = count * (kGroupAlignment - 1);
  mostPadded = mostPadded + getSize(b, source, 0);
  Int mostPieces = mostPadded / kGroupAlignment;
  require(b, count < kMaxGroups + 1,
          "there may be at most " + Twine(kMaxGroups) + " groups");
  require(b, mostPieces < pieces + 1,
          "for M rows in G groups, K must be at least floor((M + 127 G) / 128) "
          "* 128");

  Value windows = WorkspaceOp::create(
      b, {b.getIndexAttr(2), getAsOpFoldResult(pieces + spare)},
      b.getI32Type());
  return PlanGroupsOp::create(b, source, grouping, groups, windows,
                              paddedCounts);
}

IntPair fp8gemm::readWindow(ImplicitLocOpBuilder &b, Value windows,
                            Int paddedRow) {
  auto read = [&](int64_t field) {
    Int row(b, field);
    return Int(b, ReadElementOp::create(b, b.getI32Type(), windows, row,
                                        paddedRow / kGroupAlignment));
  };
  return {read(0), read(1)};
}

/// Emits `for (i = begin; i < end; ++i) value = next(i, value);`.
static Value emitFold(ImplicitLocOpBuilder &b, Int begin, Int end, Value value,
                      function_ref<Value(Int, Value)> next) {
  return scf::ForOp::create(
             b, begin, end, Int(b, 1), value,
             [&](OpBuilder &, Location, Value i, ValueRange carried) {
               scf::YieldOp::create(b, next(Int(b, i), carried.front()));
             })
      .getResult(0);
}

/// `matrices` are the partials, any counts as one row, and the result.
static void buildSums(ImplicitLocOpBuilder &b, ValueRange matrices,
                      const TileGrid &grid) {
  Value partials = matrices.front(), result = matrices.back();
  IntPair origin =
      grid.locate(b, getMatrixSizes(b, result), /*isStack=*/false).origin;
  AwaitKernelOp::create(b, /*release_next=*/true);
  Int zero(b, 0), begin = zero, end = getMatrixSizes(b, partials)[0];
  if (matrices.size() == 3) {
    auto add = [&](Int group, Value pieces) -> Value {
      Int count(b, ReadElementOp::create(b, b.getI32Type(), matrices[1], zero,
                                         group));
      return count / kGroupAlignment + pieces;
    };
    begin = Int(b, emitFold(b, zero, origin[0], zero, add));
    end = Int(b, add(origin[0], begin));
  }
  Value sum = emitFold(
      b, begin, end, splat(b, grid.tile, 0),
      [&](Int row, Value earlier) -> Value {
        return arith::AddFOp::create(
            b, earlier, ReadOp::create(b, grid.tile, partials, row, origin[1]));
      });
  StoreOp::create(b, sum, result, origin[0], origin[1]);
}

Value fp8gemm::emitSums(ImplicitLocOpBuilder &b, Value partials, Value counts,
                        Value init) {
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {1, 1}, "ccccccc"), b.getF32Type())};
  SmallVector<Value> inputs = {partials};
  if (counts) {
    auto vector = cast<RankedTensorType>(counts.getType());
    inputs.push_back(tensor::ExpandShapeOp::create(
        b, vector.clone({1, vector.getDimSize(0)}), counts,
        ReassociationIndices{0, 1}));
  }
  Int ctas = grid.countCtas(countMatrices(b, init), getMatrixSizes(b, init));
  return emitKernel(
      b, "sum", inputs, init, ctas, grid.tile,
      [&](ValueRange matrices) { buildSums(b, matrices, grid); })[0];
}
