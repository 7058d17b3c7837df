//===- LowerTileLoop.cpp - Deal the tiles out to CTAs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILELOOPPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// The result, in units of what one cluster computes at a time.
struct Units {
  Units(Int rows, Int columns, const Schedule &s)
      : down(rows.ceilDiv(s.tileM * s.clusterM)),
        across(columns.ceilDiv(s.tileN * s.clusterN)), count(down * across) {}

  Int down, across, count;
};
} // namespace

/// What the host knows a size inside the kernel as; null if it does not.
static Value getHostSize(ImplicitLocOpBuilder &b, KernelOp kernel, Value size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return Int(b, *constant, b.getIndexType());
  auto query = size.getDefiningOp<SizeOp>();
  auto matrix = query ? dyn_cast<BlockArgument>(query.getMatrix()) : nullptr;
  if (!matrix || matrix.getOwner() != kernel.getBody())
    return nullptr;
  return tensor::DimOp::create(b, kernel.getTensor(matrix),
                               query.getDimension());
}

static LogicalResult sizeGrid(KernelOp kernel, ForEachTileOp tiles,
                              const Schedule &s) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  SmallVector<Int, 3> sizes;
  for (Value size : tiles.getOperands()) {
    Value hostSize = getHostSize(b, kernel, size);
    if (!hostSize)
      return tiles.emitOpError(
          "needs constants or sizes of the kernel's matrices");
    sizes.emplace_back(b, hostSize);
  }

  Int clusters = Units(sizes[0], sizes[1], s).count;
  if (s.splitK == 1) {
    Int resident =
        Int(b, SmCountOp::create(b)) * s.ctasPerSm / s.getClusterSize();
    clusters = clusters.min(resident.max(1));
  }
  kernel.getGridMutable().assign(Value(clusters * s.getClusterSize()));
  kernel.getOperationsMutable().assign(
      Value(sizes[0] * sizes[1] * sizes[2] * 2));
  return success();
}

/// The first row and column of this CTA's tile in unit number `unit`. Units are
/// numbered band by band, and within a band column by column.
static SmallVector<Value> locateTile(const Units &units, Int unit, Int rank,
                                     const Schedule &s) {
  // `max` keeps an empty result, for which nothing runs, from dividing by zero.
  Int bandUnits = units.across.max(1) * s.raster;
  Int bandStart = unit / bandUnits * s.raster;
  Int bandHeight = (units.down - bandStart).min(s.raster);
  Int inBand = unit % bandUnits;
  Int down = (bandStart + inBand % bandHeight) * s.clusterM;
  Int across = inBand / bandHeight * s.clusterN;
  Int row = (down + rank % s.clusterM) * s.tileM;
  Int column = (across + rank / s.clusterM % s.clusterN) * s.tileN;
  return {row, column};
}

static void inlineBody(ImplicitLocOpBuilder &b, ForEachTileOp tiles,
                       ValueRange arguments) {
  Block *body = tiles.getBody();
  for (auto [argument, value] :
       llvm::zip_equal(body->getArguments(), arguments))
    argument.replaceAllUsesWith(value);
  b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                       body->getOperations());
}

static LogicalResult lowerTileLoop(ForEachTileOp tiles) {
  FailureOr<Schedule> schedule = getKernelSchedule(tiles);
  if (failed(schedule))
    return failure();
  const Schedule &s = *schedule;
  auto kernel = tiles->getParentOfType<KernelOp>();
  if (!kernel.getGrid() && failed(sizeGrid(kernel, tiles, s)))
    return failure();

  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  Units units(Int(b, tiles.getRows()), Int(b, tiles.getColumns()), s);
  Int cluster = getCtaId(b) / s.getClusterSize();
  Int rank = getClusterRank(b, s.getClusterSize());

  if (s.splitK > 1) {
    SmallVector<Value> arguments = locateTile(units, cluster, rank, s);
    Int steps = Int(b, tiles.getDepth()).ceilDiv(kTileDepth);
    for (Int part : {rank, rank + 1})
      arguments.push_back(steps * part / s.splitK * kTileDepth);
    inlineBody(b, tiles, arguments);
  } else {
    Int clusters = Int(b, NVVM::GridDimXOp::create(b, b.getI32Type())) /
                   s.getClusterSize();
    emitFor(b, cluster, units.count, clusters, [&](Int unit) {
      SmallVector<Value> arguments = locateTile(units, unit, rank, s);
      arguments.append({Int(b, 0), tiles.getDepth()});
      inlineBody(b, tiles, arguments);
    });
  }
  tiles.erase();
  return success();
}

namespace {
struct LowerTileLoop : fp8gemm::impl::LowerTileLoopPassBase<LowerTileLoop> {
  void runOnOperation() override {
    if (failed(rewriteEach<ForEachTileOp>(getOperation(), lowerTileLoop)))
      signalPassFailure();
  }
};
} // namespace
