//===- LowerTileLoop.cpp - Deal the tiles out to CTAs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "GroupTable.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Target/Resources.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERTILELOOPPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Rows and columns.
using Pair = std::array<Int, 2>;

/// A result or one group of it, in units of what one cluster computes at a
/// time.
struct Units {
  Units(const Pair &sizes, const Schedule &s)
      : along{sizes[0].ceilDiv(s.tileM * s.clusterM),
              sizes[1].ceilDiv(s.tileN * s.clusterN)},
        count(along[0] * along[1]) {}

  Pair along;
  Int count;
};

/// A unit, and the range of K that a cluster sums in it.
struct Share {
  Int unit, begin, end;
};

/// Turns one role's `for_each_tile` into a loop over the units of its cluster.
class TileLoop {
public:
  /// `table` is null if the grouping needs none.
  TileLoop(ForEachTileOp tiles, const Schedule &schedule,
           const GroupTable *table)
      : tiles(tiles), s(schedule), table(table), b(tiles.getLoc(), tiles),
        sizes{Int(b, tiles.getRows()), Int(b, tiles.getColumns())},
        axis(getDimension(tiles.getGroupAxis())),
        rank(getClusterRank(b, s.getClusterSize())) {}

  void lower();

private:
  Pair locate(const Units &units, Int unit);
  void forEachUnit(Int count, function_ref<void(Share)> body);
  void streamUnits(Int count, Int cluster, Int clusters,
                   function_ref<void(Share)> body);
  void inlineBody(const Pair &origin, ValueRange otherArguments);

  void lowerSplit();
  void lowerDense();
  void lowerEqualGroups();
  void lowerRaggedGroups();
  void lowerRowIds();

  ForEachTileOp tiles;
  const Schedule &s;
  const GroupTable *table;
  ImplicitLocOpBuilder b;
  Pair sizes;
  /// The dimension that ragged groups divide.
  int64_t axis;
  Int rank;
};
} // namespace

/// The first row and column of this CTA's tile in unit number `unit`. Units are
/// numbered band by band, and within a band column by column.
Pair TileLoop::locate(const Units &units, Int unit) {
  // `max` keeps an empty result, for which nothing runs, from dividing by zero.
  Int bandUnits = units.along[1].max(1) * s.raster;
  Int bandStart = unit / bandUnits * s.raster;
  Int bandHeight = (units.along[0] - bandStart).min(s.raster);
  Int inBand = unit % bandUnits;
  Int down = (bandStart + inBand % bandHeight) * s.clusterM;
  Int across = inBand / bandHeight * s.clusterN;
  return {(down + rank % s.clusterM) * s.tileM,
          (across + rank / s.clusterM % s.clusterN) * s.tileN};
}

/// Deals out all but the last two waves, and cuts those into equal runs of
/// steps. A run is at least a unit long, and is worked through from its last
/// unit to its first. So the unit that a cluster starts for the next one comes
/// first, and the one that it finishes for the previous one comes last, when
/// that has long done its part.
void TileLoop::streamUnits(Int count, Int cluster, Int clusters,
                           function_ref<void(Share)> body) {
  Int zero(b, 0), depth(b, tiles.getDepth());
  Int steps = depth.ceilDiv(kTileDepth);
  Int waves = (count / clusters).max(1) - 1;
  Int spare = count.max(clusters) % clusters;
  // The unit and the K at which a cluster's run starts.
  auto findStart = [&](Int runner) -> Pair {
    Int extra = runner * spare;
    Int unit = waves * clusters + runner;
    Int fraction = extra % clusters;
    Int step = fraction * (steps / clusters);
    step = step + fraction * (steps % clusters) / clusters;
    return {unit + extra / clusters, step * kTileDepth};
  };
  Pair start = findStart(cluster), stop = findStart(cluster + 1);
  Int endUnit = stop[0] + (stop[1] != 0).resize(32);
  Int turns = (cluster < count).select(waves + (endUnit - start[0]), zero);

  auto takeTurn = [&](Int turn) {
    Int dealt = turn * clusters + cluster;
    Int unit = (turn < waves).select(dealt, endUnit - 1 - (turn - waves));
    Int begin = (unit == start[0]).select(start[1], zero);
    body({unit, begin, (unit == stop[0]).select(stop[1], depth)});
  };
  if (tiles.getFirst())
    return emitIf(b, turns != 0, [&] { takeTurn(zero); });
  emitFor(b, zero, turns, Int(b, 1), takeTurn);
}

void TileLoop::forEachUnit(Int count, function_ref<void(Share)> body) {
  Int cluster = getCtaId(b) / s.getClusterSize();
  Int clusters =
      Int(b, NVVM::GridDimXOp::create(b, b.getI32Type())) / s.getClusterSize();
  if (s.streamK)
    return streamUnits(count, cluster, clusters, body);
  auto takeWhole = [&](Int unit) {
    body({unit, Int(b, 0), Int(b, tiles.getDepth())});
  };
  if (tiles.getFirst())
    return emitIf(b, cluster < count, [&] { takeWhole(cluster); });
  emitFor(b, cluster, count, clusters, takeWhole);
}

void TileLoop::inlineBody(const Pair &origin, ValueRange otherArguments) {
  SmallVector<Value> values = {origin[0], origin[1]};
  llvm::append_range(values, otherArguments);
  Block *body = tiles.getBody();
  for (auto [argument, value] : llvm::zip_equal(body->getArguments(), values))
    argument.replaceAllUsesWith(value);
  b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                       body->getOperations());
}

void TileLoop::lowerSplit() {
  Units units(sizes, s);
  Pair origin = locate(units, getCtaId(b) / s.splitK);
  Int steps = Int(b, tiles.getDepth()).ceilDiv(kTileDepth);
  auto getStart = [&](Int part) {
    return steps * part / s.splitK * kTileDepth;
  };
  inlineBody(origin, {getStart(rank), getStart(rank + 1)});
}

void TileLoop::lowerDense() {
  Units units(sizes, s);
  forEachUnit(units.count, [&](Share share) {
    inlineBody(locate(units, share.unit), {share.begin, share.end});
  });
}

/// Each group has a whole result: a batch, or groups along K.
void TileLoop::lowerEqualGroups() {
  Units units(sizes, s);
  Int unitsPerGroup = units.count.max(1);
  forEachUnit(units.count * tiles.getGroupCount(), [&](Share share) {
    Int group = share.unit / unitsPerGroup;
    if (table) {
      GroupTable::Group range = table->lookUp(b, group);
      share.begin = range.begin;
      share.end = range.begin + range.size;
    }
    inlineBody(locate(units, share.unit % unitsPerGroup),
               {share.begin, share.end, group, sizes[axis]});
  });
}

/// The table's pieces are a cluster high, so each is one line of units.
void TileLoop::lowerRaggedGroups() {
  Int unitsPerPiece = Units(sizes, s).along[1 - axis];
  forEachUnit(table->countPieces(b) * unitsPerPiece, [&](Share share) {
    Int group = table->findGroup(b, share.unit / unitsPerPiece.max(1));
    GroupTable::Group range = table->lookUp(b, group);
    Pair groupSizes = sizes;
    groupSizes[axis] = range.size;
    Units units(groupSizes, s);
    Pair origin = locate(units, share.unit - range.firstPiece * unitsPerPiece);
    origin[axis] = origin[axis] + range.begin;
    inlineBody(origin,
               {share.begin, share.end, group, range.begin + range.size});
  });
}

/// A unit lies within one aligned run of rows, whose first row names its group.
void TileLoop::lowerRowIds() {
  Units units(sizes, s);
  Int groups(b, tiles.getGroupCount());
  auto loadId = [&](Int row) {
    return loadClamped(b, tiles.getGroupValues(), row.min(sizes[axis] - 1),
                       /*least=*/-1, groups);
  };
  forEachUnit(units.count, [&](Share share) {
    Pair origin = locate(units, share.unit);
    int64_t unitRows = axis == 0 ? s.tileM * s.clusterM : s.tileN * s.clusterN;
    Int first = origin[axis] / unitRows * unitRows;
    Int group = loadId(first);
    Int isFull = loadId(first + (unitRows - 1)) == group;
    // Read as unsigned, padding's -1 is no group either.
    emitIf(b, group < groups, [&] {
      auto last = scf::IfOp::create(
          b, isFull,
          [&](OpBuilder &, Location) {
            scf::YieldOp::create(b, Value(Int(b, unitRows - 1)));
          },
          [&](OpBuilder &, Location) {
            scf::YieldOp::create(b, Value(findLast(b, unitRows, [&](Int row) {
                                   return loadId(first + row) == group;
                                 })));
          });
      Int end = (first + last.getResult(0) + 1).min(sizes[axis]);
      inlineBody(origin, {share.begin, share.end, group, end});
    });
  });
}

void TileLoop::lower() {
  std::optional<Grouping> grouping = tiles.getGrouping();
  if (!grouping)
    s.splitK > 1 ? lowerSplit() : lowerDense();
  else if (grouping == Grouping::RowIds)
    lowerRowIds();
  else if (!table || grouping == Grouping::AlongK)
    lowerEqualGroups();
  else
    lowerRaggedGroups();
  tiles.erase();
}

//===----------------------------------------------------------------------===//
/// Makes the rest of a tile the alternative to suspending it. Slots that the
/// tile holds are released either way.
static void branchOnSuspension(SuspendOp suspend) {
  Block *tile = suspend->getBlock();
  ImplicitLocOpBuilder b(suspend.getLoc(), suspend);
  auto branch =
      scf::IfOp::create(b, suspend.getCondition(), /*withElseRegion=*/true);
  suspend->replaceAllUsesWith(suspend.getSums());
  suspend->moveBefore(branch.thenYield());
  Block *rest = branch.elseBlock();
  rest->getOperations().splice(rest->begin(), tile->getOperations(),
                               std::next(branch->getIterator()), tile->end());
  b.setInsertionPoint(suspend);
  for (ReleaseOp release : rest->getOps<ReleaseOp>())
    if (release.getSlot().getParentBlock() == tile)
      b.clone(*release);
}

// Once for each kernel
//===----------------------------------------------------------------------===//

/// What the host knows a size inside the kernel as; null if it does not.
static Value getHostSize(ImplicitLocOpBuilder &b, KernelOp kernel, Value size) {
  if (std::optional<int64_t> constant = getConstantIntValue(size))
    return Int(b, *constant, b.getIndexType());
  if (auto quotient = size.getDefiningOp<arith::DivUIOp>()) {
    Value dividend = getHostSize(b, kernel, quotient.getLhs()),
          divisor = getHostSize(b, kernel, quotient.getRhs());
    return dividend && divisor ? Value(Int(b, dividend) / divisor) : nullptr;
  }
  auto query = size.getDefiningOp<SizeOp>();
  auto matrix = query ? dyn_cast<BlockArgument>(query.getMatrix()) : nullptr;
  if (!matrix || matrix.getOwner() != kernel.getBody())
    return nullptr;
  return getSize(b, kernel.getTensor(matrix), query.getDimension());
}

static LogicalResult sizeGrid(KernelOp kernel, ForEachTileOp tiles,
                              const Schedule &s) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  std::optional<Grouping> grouping = tiles.getGrouping();
  // M, N, K and the groups.
  SmallVector<Int, 4> sizes;
  for (Value size : tiles.getOperands().take_front(grouping ? 4 : 3)) {
    Value hostSize = getHostSize(b, kernel, size);
    if (!hostSize)
      return tiles.emitOpError(
          "needs constants or sizes of the kernel's matrices");
    sizes.emplace_back(b, hostSize);
  }

  // The host does not know the groups, so it counts the most that they may
  // need.
  Units units({sizes[0], sizes[1]}, s);
  Int clusters = units.count;
  if (grouping == Grouping::Masked || grouping == Grouping::AlongK) {
    clusters = clusters * sizes[3];
  } else if (isUnaligned(grouping)) {
    int64_t axis = getDimension(tiles.getGroupAxis());
    Int pieces = (units.along[axis] + sizes[3]).min(sizes[axis]);
    clusters = pieces * units.along[1 - axis];
  }
  if (s.splitK == 1) {
    Int resident = countUsableSms(Int(b, SmCountOp::create(b)), s) *
                   s.ctasPerSm / s.getClusterSize();
    clusters = clusters.min(resident.max(1));
  }
  kernel.getGridMutable().assign(Value(clusters * s.getClusterSize()));

  Int operations = sizes[0] * sizes[1] * sizes[2] * (2 * kernel.getProducts());
  kernel.getOperationsMutable().assign(
      Value(grouping == Grouping::Masked ? operations * sizes[3] : operations));
  return success();
}

/// Fills the table that all roles share, before they part.
static std::optional<GroupTable>
buildTable(KernelOp kernel, ForEachTileOp tiles, const Schedule &s) {
  if (!tiles.getGroupValues() || tiles.getGrouping() == Grouping::RowIds)
    return std::nullopt;
  ImplicitLocOpBuilder b(tiles.getLoc(),
                         kernel.getBody()->findAncestorOpInBlock(*tiles));
  bool overRows = tiles.getGroupAxis() == Axis::Rows;
  Value extent = tiles.getGrouping() == Grouping::AlongK ? tiles.getDepth()
                 : overRows                              ? tiles.getRows()
                                                         : tiles.getColumns();
  return GroupTable(b, *tiles.getGrouping(), tiles.getGroupValues(),
                    tiles.getGroupCount(), extent,
                    overRows ? s.tileM * s.clusterM : s.tileN * s.clusterN);
}

static LogicalResult lowerTileLoops(KernelOp kernel) {
  SmallVector<ForEachTileOp> loops;
  kernel.walk([&](ForEachTileOp tiles) { loops.push_back(tiles); });
  if (loops.empty())
    return success();
  ForEachTileOp first = loops.front();
  FailureOr<Schedule> schedule = getKernelSchedule(first);
  if (failed(schedule))
    return failure();
  for (ForEachTileOp tiles : loops)
    if (tiles.getGrouping() != first.getGrouping() ||
        tiles.getGroupValues() != first.getGroupValues() ||
        (tiles.getGrouping() && schedule->splitK > 1))
      return tiles.emitOpError("needs the groups of the kernel's other loops, "
                               "and with groups no K split");
  if (!kernel.getGrid() && failed(sizeGrid(kernel, first, *schedule)))
    return failure();

  std::optional<GroupTable> table = buildTable(kernel, first, *schedule);
  for (ForEachTileOp tiles : loops) {
    for (SuspendOp suspend : llvm::to_vector(tiles.getOps<SuspendOp>()))
      branchOnSuspension(suspend);
    TileLoop(tiles, *schedule, table ? &*table : nullptr).lower();
  }
  return success();
}

namespace {
struct LowerTileLoop : fp8gemm::impl::LowerTileLoopPassBase<LowerTileLoop> {
  void runOnOperation() override {
    if (failed(rewriteEach<KernelOp>(getOperation(), lowerTileLoops)))
      signalPassFailure();
  }
};
} // namespace
