//===- LowerTileLoop.cpp - Deal the tiles out to CTAs ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Variables.h"
#include "TileScheduler/GroupChecks.h"
#include "TileScheduler/GroupTable.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Schedule/Resources.h"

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

/// Where a CTA's tile starts.
struct Place {
  Pair origin;
  /// Whether the cluster's other tile is above or below; null without `pivot`.
  Value isUpright;
};

/// A CTA's tile in a ragged group.
struct Tile {
  Place place;
  Int group, groupEnd;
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
  Place locate(const Units &units, Int unit,
               function_ref<Int(Int)> mayStandAt = nullptr);
  Int countClusters();
  void forEachUnit(Int count, function_ref<void(Int)> body);
  void forEachUnitByLanes(Int count, function_ref<Tile(Int)> find,
                          function_ref<void(const Tile &)> body);
  void forEachTile(Int count, function_ref<Tile(Int)> find,
                   function_ref<void(const Tile &)> body);
  void inlineBody(const Place &place, ValueRange otherArguments);
  void inlineBody(const Tile &tile);
  bool keepsTensorCoresWaiting();

  Pair getRangeOfK();
  void lowerDense();
  void lowerEqualGroups();
  void lowerRaggedGroups();
  void lowerRowIds();
  void lowerSingleRows();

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

/// This CTA's tile in unit number `unit`. Units are numbered by raster group,
/// and within one column by column.
///
/// With `pivot`, two units that lie one above the other divide their four tiles
/// by columns instead of by rows, unless `mayStandAt` refuses their first row.
Place TileLoop::locate(const Units &units, Int unit,
                       function_ref<Int(Int)> mayStandAt) {
  // `max` keeps an empty result, for which nothing runs, from dividing by zero.
  Int rasterUnits = units.along[1].max(1) * s.raster;
  Int rasterStart = unit / rasterUnits * s.raster;
  Int rasterHeight = (units.along[0] - rasterStart).min(s.raster);
  Int inRaster = unit % rasterUnits;
  Int level = inRaster % rasterHeight;
  Int down = (rasterStart + level) * s.clusterM;
  Int across = inRaster / rasterHeight * s.clusterN;
  if (!s.pivot)
    return {{(down + rank % s.clusterM) * s.tileM,
             (across + rank / s.clusterM % s.clusterN) * s.tileN},
            {}};

  Int half = level % 2, top = down - half;
  Int isUpright = (level | 1) < rasterHeight;
  if (mayStandAt)
    isUpright = isUpright & mayStandAt(top * s.tileM);
  return {{(top + isUpright.select(rank, half)) * s.tileM,
           (across + isUpright.select(half, rank)) * s.tileN},
          isUpright};
}

Int TileLoop::countClusters() {
  return Int(b, NVVM::GridDimXOp::create(b, b.getI32Type())) /
         s.getClusterSize();
}

void TileLoop::forEachUnit(Int count, function_ref<void(Int)> body) {
  Int cluster = getCtaId(b) / s.getClusterSize();
  // Most warps of a K split end in their tile.
  if (tiles.getFirst() || s.splitK > 1)
    return emitIf(b, cluster < count, [&] { body(cluster); });
  emitFor(b, cluster, count, countClusters(), body);
}

/// Each lane finds one of the next 32 tiles and keeps it, so that the warp
/// waits for one search instead of 32.
void TileLoop::forEachUnitByLanes(Int count, function_ref<Tile(Int)> find,
                                  function_ref<void(const Tile &)> body) {
  Variable turn(b);
  std::array<Variable, 4> kept;
  for (Variable &variable : kept)
    variable = Variable(b);

  forEachUnit(count, [&](Int unit) {
    Int lane = turn.get(b);
    turn.set(b, (lane + 1) % kWarpSize);
    emitIf(b, lane == 0, [&] {
      Int ahead = getLaneId(b);
      ahead = ahead * countClusters();
      Int last = count - 1;
      auto [place, group, end] = find((unit + ahead).min(last));
      for (auto [value, variable] : llvm::zip(
               std::array{place.origin[0], place.origin[1], group, end}, kept))
        variable.set(b, value);
    });
    auto take = [&](size_t index) {
      return Int(b, shuffle(b, NVVM::ShflKind::idx, kept[index].get(b), lane));
    };
    Pair origin = {take(0), take(1)};
    // No math group asks how its cluster stands.
    Value unused = s.pivot ? Value(Int(b, 0, b.getI1Type())) : Value();
    body({{origin, unused}, take(2), take(3)});
  });
}

void TileLoop::inlineBody(const Place &place, ValueRange otherArguments) {
  SmallVector<Value> values = {place.origin[0], place.origin[1]};
  llvm::append_range(values, otherArguments);
  if (place.isUpright)
    values.push_back(place.isUpright);
  Block *body = tiles.getBody();
  for (auto [argument, value] : llvm::zip_equal(body->getArguments(), values))
    argument.replaceAllUsesWith(value);
  b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                       body->getOperations());
}

/// The CTA's part of K.
Pair TileLoop::getRangeOfK() {
  Int k(b, tiles.getK());
  if (s.splitK == 1)
    return {Int(b, 0), k};
  Int steps = k.ceilDiv(s.tileK);
  auto getStart = [&](Int part) { return steps * part / s.splitK * s.tileK; };
  return {getStart(rank), getStart(rank + 1)};
}

void TileLoop::lowerDense() {
  Units units(sizes, s);
  auto body = [&](Int unit) {
    Place place = locate(units, unit);
    auto [kBegin, kEnd] = getRangeOfK();
    inlineBody(place, {kBegin, kEnd});
  };
  // A K split launches a cluster for each unit.
  s.splitK > 1 ? body(getCtaId(b) / s.splitK) : forEachUnit(units.count, body);
}

/// Each group has a whole result: a batch, or groups along K.
void TileLoop::lowerEqualGroups() {
  Units units(sizes, s);
  Int unitsPerGroup = units.count.max(1);
  forEachUnit(units.count * tiles.getGroupCount(), [&](Int unit) {
    Int group = unit / unitsPerGroup;
    auto [kBegin, kEnd] = getRangeOfK();
    if (table) {
      GroupTable::Group range = table->lookUp(b, group);
      kBegin = range.begin;
      kEnd = range.begin + range.size;
    }
    inlineBody(locate(units, unit % unitsPerGroup),
               {kBegin, kEnd, group, sizes[axis]});
  });
}

/// The producers run ahead of the MMAs, and only they ask how a cluster stands.
bool TileLoop::keepsTensorCoresWaiting() {
  return holds(tiles, llvm::IsaPred<AsyncMmaOp>) &&
         (!s.pivot || tiles.getBody()->getArguments().back().use_empty());
}

void TileLoop::forEachTile(Int count, function_ref<Tile(Int)> find,
                           function_ref<void(const Tile &)> body) {
  if (s.splitK == 1 && keepsTensorCoresWaiting())
    forEachUnitByLanes(count, find, body);
  else
    forEachUnit(count, [&](Int unit) { body(find(unit)); });
}

void TileLoop::inlineBody(const Tile &tile) {
  auto [kBegin, kEnd] = getRangeOfK();
  inlineBody(tile.place, {kBegin, kEnd, tile.group, tile.groupEnd});
}

/// The table's pieces are a cluster high, so each is one line of units.
void TileLoop::lowerRaggedGroups() {
  Int unitsPerPiece = Units(sizes, s).along[1 - axis];
  auto find = [&](Int unit) -> Tile {
    Int group = table->findGroup(b, unit / unitsPerPiece.max(1));
    GroupTable::Group range = table->lookUp(b, group);
    Pair groupSizes = sizes;
    groupSizes[axis] = range.size;
    Units units(groupSizes, s);
    Place place = locate(units, unit - range.firstPiece * unitsPerPiece);
    place.origin[axis] = place.origin[axis] + range.begin;
    return {place, group, range.begin + range.size};
  };
  forEachTile(table->countPieces(b) * unitsPerPiece, find,
              [&](const Tile &tile) { inlineBody(tile); });
}

/// A unit lies within one aligned run of rows, whose first row names its group.
void TileLoop::lowerRowIds() {
  Units units(sizes, s);
  Int groups(b, tiles.getGroupCount());
  auto loadId = [&](Int row) {
    return loadClamped(b, tiles.getGroupValues(), row.min(sizes[axis] - 1),
                       /*least=*/-1, groups);
  };
  auto find = [&](Int unit) -> Tile {
    Place place = locate(units, unit, [&](Int row) {
      Int upper = loadId(row);
      return upper == loadId(row + s.tileM);
    });
    int64_t unitRows = axis == 0 ? s.tileM * s.clusterM : s.tileN * s.clusterN;
    Int first = place.origin[axis] / unitRows * unitRows;
    Int group = loadId(first);
    Int last = findLast(b, unitRows,
                        [&](Int row) { return loadId(first + row) == group; });
    return {place, group, (first + last + 1).min(sizes[axis])};
  };
  forEachTile(units.count, find, [&](const Tile &tile) {
    // Read as unsigned, padding's -1 is no group either.
    emitIf(b, tile.group < groups, [&] { inlineBody(tile); });
  });
}

/// Each row is a line of units, so nothing needs to be counted or sorted.
void TileLoop::lowerSingleRows() {
  Pair rowSizes = sizes;
  rowSizes[axis] = Int(b, 1);
  Units units(rowSizes, s);
  Value ids = tiles.getGroupValues();
  if (tiles.getFirst())
    awaitUnlessSettled(b, ids);
  forEachUnit(units.count * sizes[axis], [&](Int unit) {
    Int unitsPerRow = units.count.max(1), groups(b, tiles.getGroupCount());
    Int row = unit / unitsPerRow;
    Int id = loadGroupValue(b, ids, row, /*early=*/tiles.getFirst());
    emitIf(b, isGroup(id, groups), [&] {
      Place place = locate(units, unit % unitsPerRow);
      place.origin[axis] = place.origin[axis] + row;
      auto [kBegin, kEnd] = getRangeOfK();
      inlineBody(place, {kBegin, kEnd, id.resize(32), row + 1});
    });
  });
}

void TileLoop::lower() {
  std::optional<Grouping> grouping = tiles.getGrouping();
  if (!grouping)
    lowerDense();
  else if (grouping == Grouping::RowIds)
    lowerRowIds();
  else if (grouping == Grouping::PerRow)
    lowerSingleRows();
  else if (!table || grouping == Grouping::AlongK)
    lowerEqualGroups();
  else
    lowerRaggedGroups();
  tiles.erase();
}

//===----------------------------------------------------------------------===//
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
    Int pieces = grouping == Grouping::PerRow
                     ? sizes[axis]
                     : (units.along[axis] + sizes[3]).min(sizes[axis]);
    clusters = pieces * units.along[1 - axis];
  }
  if (s.splitK == 1) {
    Int resident = countUsableSms(Int(b, SmCountOp::create(b)), s) *
                   s.ctasPerSm / s.getClusterSize();
    clusters = clusters.min(resident.max(1));
  }
  kernel.getGridMutable().assign(Value(clusters * s.getClusterSize()));

  if (kernel.getOperations())
    return success();
  Int operations = sizes[0] * sizes[1] * sizes[2] * (2 * kernel.getProducts());
  kernel.getOperationsMutable().assign(
      Value(grouping == Grouping::Masked ? operations * sizes[3] : operations));
  return success();
}

/// Fills the table that all roles share, before they part.
static std::optional<GroupTable>
buildTable(KernelOp kernel, ForEachTileOp tiles, const Schedule &s) {
  if (!tiles.getGroupValues() || hasRowIds(tiles.getGrouping()))
    return std::nullopt;
  ImplicitLocOpBuilder b(tiles.getLoc(),
                         kernel.getBody()->findAncestorOpInBlock(*tiles));
  bool overRows = tiles.getGroupAxis() == Axis::Rows;
  Value extent = tiles.getGrouping() == Grouping::AlongK ? tiles.getK()
                 : overRows                              ? tiles.getRows()
                                                         : tiles.getColumns();
  return GroupTable(b, *tiles.getGrouping(), tiles.getGroupValues(),
                    tiles.getGroupCount(), extent,
                    overRows ? s.tileM * s.clusterM : s.tileN * s.clusterN);
}

/// The math warps do it, since they are idle until their first tiles arrive.
static void checkRowIdsBefore(ForEachTileOp tiles) {
  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  auto role = dyn_cast<RoleOp>(tiles->getParentOp());
  Int threads = role ? Int(b, role.getWarps() * kWarpSize)
                     : Int(b, NVVM::BlockDimXOp::create(b, b.getI32Type()));
  bool overRows = tiles.getGroupAxis() == Axis::Rows;
  checkRowIds(b, tiles.getGroupValues(),
              Int(b, overRows ? tiles.getRows() : tiles.getColumns()),
              Int(b, tiles.getGroupCount()), threads);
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
        (tiles.getGrouping() == Grouping::AlongK && schedule->splitK > 1))
      return tiles.emitOpError("needs the groups of the kernel's other loops, "
                               "and with groups along K no K split");
  for (ForEachTileOp tiles : loops)
    if (tiles.getBody()->getArguments().back().getType().isInteger(1) !=
        static_cast<bool>(schedule->pivot))
      return tiles.emitOpError(
          "needs an i1 argument if the schedule has `pivot`, and else none");
  if (!kernel.getGrid() && failed(sizeGrid(kernel, first, *schedule)))
    return failure();

  if (first.getGrouping() == Grouping::RowIds)
    checkRowIdsBefore(first);
  std::optional<GroupTable> table = buildTable(kernel, first, *schedule);
  if (failed(lowerZeroPadding(kernel, first, table ? &*table : nullptr)))
    return failure();
  for (ForEachTileOp tiles : loops)
    TileLoop(tiles, *schedule, table ? &*table : nullptr).lower();
  return threadVariables(kernel);
}

namespace {
struct LowerTileLoop : fp8gemm::impl::LowerTileLoopPassBase<LowerTileLoop> {
  void runOnOperation() override {
    getOperation().walk(lowerPlanGroups);
    getOperation().walk(lowerSortSlots);
    if (failed(rewriteEach<KernelOp>(getOperation(), lowerTileLoops)))
      signalPassFailure();
  }
};
} // namespace
