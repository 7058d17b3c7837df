//===- SplitFragments.cpp - From a CTA's tile to fragments ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Loops, reductions and stores are rebuilt for each fragment. The ops that
// feed them are rebuilt on demand, right where the fragment is needed, so all
// the work on one fragment ends up together.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Resources.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SPLITFRAGMENTSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// 64 rows and some columns, counted from the math group's first row.
struct Fragment {
  int64_t row, column, width;
};

class Splitter {
public:
  Splitter(RoleOp role, const Schedule &schedule);

  LogicalResult run();

private:
  LogicalResult check();
  void splitBlock(Block &block);
  void splitLoop(scf::ForOp loop);
  void splitPromotion(PromoteOp promote);
  void splitReduction(ReduceSplitKOp reduction);
  void splitReduction(ReduceOp reduce);
  void splitStore(StoreOp store);
  void splitBlockStore(StoreBlocksOp store);
  void splitWrite(AsyncWriteOp write);

  IRMapping keepSharedScales(const IRMapping &taken) const;
  SmallVector<Value> takeAll(ValueRange wholes);
  Value take(Value whole, Fragment fragment, IRMapping &taken);
  Value rebuild(Operation *op, Fragment fragment, IRMapping &taken);
  Value sliceRows(TypedValue<TileType> tile, Value row, int64_t rows);
  Value takeOperand(Value whole, Value row, int64_t k, int64_t sizeK);
  void recordPieces(ValueRange wholes, ValueRange parts);
  RankedTensorType getType(int64_t width, Type element) {
    return RankedTensorType::get({kMmaRows, width}, element, layout);
  }

  Int getRow(Fragment fragment) {
    return Int(b, groupRow) +
           fragment.row / kMmaRows * layout.getFragmentPitch();
  }
  /// Where `fragment` starts along `axis`, if the tile starts at `first`.
  Int advance(Value first, Fragment fragment, Axis axis) {
    return axis == Axis::Rows ? Int(b, first) + getRow(fragment)
                              : Int(b, first) + fragment.column;
  }

  RoleOp role;
  Schedule schedule;
  ImplicitLocOpBuilder b;
  RegisterLayoutAttr layout;
  /// Of a tile, for each group of the role.
  int64_t groupRows;
  Value groupRow;
  /// A math group's fragments for MMAs, column by column.
  SmallVector<Fragment> fragments;
  /// The values that exist as `fragments` already.
  DenseMap<Value, SmallVector<Value>> pieces;
};
} // namespace

static bool isRegisterTile(Type type) { return isa<RankedTensorType>(type); }

static bool isFirstOperand(OpOperand &use) {
  return isa<MmaOp, BlockMmaOp, AsyncWriteOp>(use.getOwner()) &&
         use.getOperandNumber() == 0;
}

/// Whether `op` is on an operand's way from shared memory, and so spans K and
/// not the result's columns.
static bool convertsOperand(Operation *op) {
  return isa_and_present<ToRegistersOp, DecodeOp>(op) ||
         (isa_and_present<ExtractOp, arith::ExtFOp, arith::SIToFPOp>(op) &&
          convertsOperand(op->getOperand(0).getDefiningOp()));
}

Splitter::Splitter(RoleOp role, const Schedule &schedule)
    : role(role), schedule(schedule), b(role.getLoc(), role),
      layout(RegisterLayoutAttr::getAccumulator(
          role.getContext(), holds(role, llvm::IsaPred<ReadAccumulatorOp>)
                                 ? MemorySpace::Tensor
                                 : MemorySpace::Registers)),
      groupRows(schedule.tileM * kWarpsPerGroup / role.getWarps()) {
  for (int64_t column = 0; column < schedule.tileN; column += schedule.mmaN)
    for (int64_t row = 0; row < groupRows; row += kMmaRows)
      fragments.push_back({row, column, schedule.mmaN});
}

Value Splitter::sliceRows(TypedValue<TileType> tile, Value row, int64_t rows) {
  TileType type = tile.getType().resize(rows, tile.getType().getShape()[1]);
  if (type == tile.getType())
    return tile;
  return SliceOp::create(b, type, tile, row, 0);
}

/// The 64 rows from `row` of an operand, which may be converted on its way from
/// shared memory.
Value Splitter::takeOperand(Value whole, Value row, int64_t k, int64_t sizeK) {
  if (auto tile = dyn_cast<TileType>(whole.getType())) {
    TileType type = tile.resize(kMmaRows, sizeK);
    return type == tile ? whole : SliceOp::create(b, type, whole, row, k);
  }
  Operation *op = whole.getDefiningOp();
  if (auto extract = dyn_cast<ExtractOp>(op))
    return takeOperand(extract.getSource(), row, k + extract.getColumn(),
                       sizeK);
  Type element = getElementTypeOrSelf(whole);
  if (auto decode = dyn_cast<DecodeOp>(op)) {
    Value codes = sliceRows(decode.getCodes(), row, kMmaRows);
    Value scales = decode.getScales()
                       ? sliceRows(decode.getScales(), row, kMmaRows)
                       : Value();
    auto type = RankedTensorType::get({kMmaRows, sizeK}, element,
                                      RegisterLayoutAttr::getOperand(element));
    return DecodeOp::create(b, type, codes, decode.getColumn() + k, scales,
                            decode.getK(), decode.getSpanAttr(),
                            decode.getRepacked());
  }
  IRMapping parts;
  for (Value operand : op->getOperands())
    if (isa<ShapedType>(operand.getType()))
      parts.map(operand, takeOperand(operand, row, k, sizeK));
  Value result = b.clone(*op, parts)->getResult(0);
  result.setType(getType(sizeK, element));
  return result;
}

Value Splitter::rebuild(Operation *op, Fragment fragment, IRMapping &taken) {
  RankedTensorType type =
      getType(fragment.width, getElementTypeOrSelf(op->getResult(0)));
  for (OpOperand &operand : op->getOpOperands())
    if (isRegisterTile(operand.get().getType()) && !isFirstOperand(operand))
      take(operand.get(), fragment, taken);

  return TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp splat) {
        return arith::ConstantOp::create(
            b, cast<SplatElementsAttr>(splat.getValue()).resizeSplat(type));
      })
      .Case([&](MmaOp mma) {
        Value aPart = takeOperand(mma.getA(), getRow(fragment), 0,
                                  mma.getA().getType().getDimSize(1));
        Value bPart =
            sliceRows(mma.getB(), Int(b, fragment.column), fragment.width);
        return MmaOp::create(b, type, aPart, bPart,
                             taken.lookupOrNull<Value>(mma.getAccumulator()),
                             mma.getMma());
      })
      .Case([&](BlockMmaOp mma) {
        Value aPart = takeOperand(mma.getA(), getRow(fragment), 0,
                                  mma.getA().getType().getDimSize(1));
        Value bPart =
            sliceRows(mma.getB(), Int(b, fragment.column), fragment.width);
        Value row = advance(mma.getRow(), fragment, Axis::Rows);
        return BlockMmaOp::create(
            b, aPart, bPart, taken.lookup<Value>(mma.getAccumulator()),
            mma.getAScales(), mma.getBScales(), row,
            advance(mma.getColumn(), fragment, Axis::Columns), mma.getK(),
            mma.getASpan(), mma.getBSpan(), mma.getMma());
      })
      .Case([&](ReadAccumulatorOp read) {
        Value row = advance(read.getRow(), fragment, Axis::Rows);
        return ReadAccumulatorOp::create(
            b, type, read.getSource(), row,
            advance(read.getColumn(), fragment, Axis::Columns),
            read.getIsWritten());
      })
      .Case([&](BroadcastOp scales) {
        Int first = advance(scales.getFirst(), fragment, scales.getAxis());
        return BroadcastOp::create(b, type, scales.getScales(), first,
                                   scales.getAxis(), scales.getStep());
      })
      .Case([&](RowScalesOp scales) {
        Value rows = sliceRows(scales.getScales(), getRow(fragment), kMmaRows);
        return RowScalesOp::create(b, type, rows, scales.getK(),
                                   scales.getSpan());
      })
      .Case([&](IotaOp iota) {
        return IotaOp::create(
            b, type, advance(iota.getFirst(), fragment, iota.getAxis()),
            iota.getAxis());
      })
      .Case([&](ReadOp read) {
        Value row = getRow(fragment) + read.getRow();
        return ReadOp::create(b, type, read.getSource(), row,
                              Int(b, read.getColumn()) + fragment.column);
      })
      .Default([&](Operation *elementwise) {
        Value result = b.clone(*elementwise, taken)->getResult(0);
        result.setType(type);
        return result;
      });
}

Value Splitter::take(Value whole, Fragment fragment, IRMapping &taken) {
  if (Value part = taken.lookupOrNull(whole))
    return part;

  Value part;
  if (auto known = pieces.find(whole); known != pieces.end()) {
    part = known->second[(fragment.column / schedule.mmaN * groupRows +
                          fragment.row) /
                         kMmaRows];
    if (fragment.width != schedule.mmaN)
      part = ExtractOp::create(
          b, getType(fragment.width, getElementTypeOrSelf(part)), part,
          fragment.column % schedule.mmaN);
  } else {
    part = rebuild(whole.getDefiningOp(), fragment, taken);
  }
  taken.map(whole, part);
  return part;
}

/// What the next fragment down can use again. Loading the scales of the columns
/// takes a quarter of shared memory's time, which the MMAs need. If the rows
/// also share a scale, so do the products of the two.
IRMapping Splitter::keepSharedScales(const IRMapping &taken) const {
  IRMapping kept;
  for (auto [whole, part] : taken.getValueMap())
    if (auto scales = whole.getDefiningOp<BroadcastOp>())
      if (scales.getAxis() == Axis::Columns
              ? scales.getStep() == 1
              : scales.getStep() % groupRows == 0 &&
                    matchPattern(scales.getFirst(), m_Zero()))
        kept.map(whole, part);
  return kept;
}

SmallVector<Value> Splitter::takeAll(ValueRange wholes) {
  SmallVector<Value> parts;
  for (Value whole : wholes) {
    IRMapping taken;
    for (Fragment fragment : fragments) {
      taken = fragment.row == 0 ? IRMapping() : keepSharedScales(taken);
      parts.push_back(take(whole, fragment, taken));
    }
  }
  return parts;
}

void Splitter::recordPieces(ValueRange wholes, ValueRange parts) {
  for (auto [index, whole] : llvm::enumerate(wholes))
    pieces[whole] = parts.slice(index * fragments.size(), fragments.size());
}

/// Leaves the old loop's values in place, unused, for `run` to sweep away.
void Splitter::splitLoop(scf::ForOp loop) {
  auto split = scf::ForOp::create(b, loop.getLowerBound(), loop.getUpperBound(),
                                  loop.getStep(), takeAll(loop.getInitArgs()));
  recordPieces(loop.getRegionIterArgs(), split.getRegionIterArgs());
  recordPieces(loop.getResults(), split.getResults());

  Block *body = split.getBody();
  body->clear();
  Operation *yield = loop.getBody()->getTerminator();
  body->getOperations().splice(body->end(), loop.getBody()->getOperations(),
                               loop.getBody()->begin(), yield->getIterator());
  loop.getInductionVar().replaceAllUsesWith(split.getInductionVar());
  splitBlock(*body);

  // What is rebuilt must come before the slot that it reads is released.
  b.setInsertionPointToEnd(body);
  while (b.getInsertionPoint() != body->begin() &&
         isa<ReleaseOp>(*std::prev(b.getInsertionPoint())))
    b.setInsertionPoint(&*std::prev(b.getInsertionPoint()));
  SmallVector<Value> yielded = takeAll(yield->getOperands());
  b.setInsertionPointToEnd(body);
  scf::YieldOp::create(b, yielded);
}

/// A partial sum in tensor memory is released before the next is awaited, so
/// its promotion cannot be put off.
void Splitter::splitPromotion(PromoteOp promote) {
  if (layout.getFragmentPitch() != kMmaRows)
    recordPieces(promote.getResult(), takeAll(promote.getResult()));
}

void Splitter::splitReduction(ReduceSplitKOp reduction) {
  SmallVector<Value> parts = takeAll(reduction.getParts());
  recordPieces(reduction.getResults(),
               ReduceSplitKOp::create(b, ValueRange(parts).getTypes(), parts,
                                      reduction.getSplits())
                   .getResults());
}

/// Each line of fragments along the axis is reduced by itself.
void Splitter::splitReduction(ReduceOp reduce) {
  // What is reduced is usually needed again, and must not be computed twice.
  Value source = reduce.getParts().front();
  if (auto magnitude = source.getDefiningOp<math::AbsFOp>())
    recordPieces(magnitude.getOperand(), takeAll(magnitude.getOperand()));
  SmallVector<Value> parts = takeAll(source);
  recordPieces(source, parts);

  llvm::MapVector<int64_t, SmallVector<size_t>> lines;
  for (auto [index, fragment] : llvm::enumerate(fragments))
    lines[reduce.getBlock().getRows() != 1 ? fragment.column : fragment.row]
        .push_back(index);
  for (ArrayRef<size_t> line : llvm::make_second_range(lines)) {
    auto operands =
        llvm::map_to_vector(line, [&](size_t index) { return parts[index]; });
    auto split = ReduceOp::create(b, ValueRange(operands).getTypes(), operands,
                                  reduce.getKind(), reduce.getBlock());
    for (auto [index, result] : llvm::zip(line, split.getResults()))
      parts[index] = result;
  }
  recordPieces(reduce.getResults(), parts);
}

void Splitter::splitBlockStore(StoreBlocksOp store) {
  // Of a block of columns, only the first few are needed.
  bool overColumns = store.getBlock().getRows() == 1;
  int64_t step = overColumns ? store.getBlock().getColumns() : schedule.mmaN;
  for (int64_t column = 0; column < schedule.tileN; column += step) {
    for (int64_t row = 0; row < groupRows; row += kMmaRows) {
      Fragment fragment{row, column, overColumns ? 8 : schedule.mmaN};
      IRMapping taken;
      Value value = take(store.getValue(), fragment, taken);
      Value firstRow = advance(store.getRow(), fragment, Axis::Rows);
      StoreBlocksOp::create(b, value, store.getDestination(), firstRow,
                            advance(store.getColumn(), fragment, Axis::Columns),
                            store.getBlock(), store.getMax());
    }
  }
}

void Splitter::splitStore(StoreOp store) {
  int64_t elementBytes =
      getByteWidth(store.getValue().getType().getElementType());
  for (Fragment fragment : fragments) {
    for (int64_t width : getBoxWidths(schedule.mmaN, elementBytes)) {
      fragment.width = width;
      IRMapping taken;
      Value value = take(store.getValue(), fragment, taken);
      Value row = getRow(fragment) + store.getRow();
      StoreOp::create(b, value, store.getDestination(), row,
                      Int(b, store.getColumn()) + fragment.column,
                      store.getAdd());
      fragment.column += width;
    }
  }
}

void Splitter::splitWrite(AsyncWriteOp write) {
  int64_t sizeK = write.getTile().getType().getDimSize(1);
  for (int64_t row = 0; row < groupRows; row += kMmaRows) {
    Int first = getRow({row, 0, sizeK});
    Value value = takeOperand(write.getValue(), first, 0, sizeK);
    AsyncWriteOp::create(b, value,
                         takeOperand(write.getTile(), first, 0, sizeK));
  }
}

void Splitter::splitBlock(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    b.setInsertionPoint(op);
    TypeSwitch<Operation *>(op)
        .Case([&](ForEachTileOp tiles) { splitBlock(*tiles.getBody()); })
        .Case([&](scf::ForOp loop) { splitLoop(loop); })
        .Case([&](PromoteOp promote) { splitPromotion(promote); })
        .Case([&](ReduceSplitKOp reduction) { splitReduction(reduction); })
        .Case([&](ReduceOp reduce) { splitReduction(reduce); })
        .Case([&](StoreBlocksOp store) { splitBlockStore(store); })
        .Case([&](AsyncWriteOp write) { splitWrite(write); })
        .Case([&](StoreOp store) { splitStore(store); });
  }
}

static bool canSplit(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<SplatElementsAttr>(constant.getValue());
  if (isa<scf::ForOp>(op))
    return llvm::all_of(op->getResultTypes(), isRegisterTile);
  if (op->hasTrait<OpTrait::Elementwise>())
    return op->getNumResults() == 1;
  // A block lies along one axis, and a warp has a multiple of 16 rows or 8
  // columns of it.
  auto isLine = [](SpanAttr block) {
    return block.getRows() == 1
               ? block.getColumns() % 8 == 0
               : block.getColumns() == 1 && block.getRows() % kWarpRows == 0;
  };
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getParts().size() == 1 && isLine(reduce.getBlock());
  if (auto store = dyn_cast<StoreBlocksOp>(op))
    return isLine(store.getBlock());
  if (isa<MmaOp, BlockMmaOp, AsyncWriteOp>(op))
    return isa<TileType>(op->getOperand(0).getType()) ||
           convertsOperand(op->getOperand(0).getDefiningOp());
  return isa<ReadAccumulatorOp, BroadcastOp, RowScalesOp, IotaOp, FitScaleOp,
             NarrowOp, ReadOp, PromoteOp, ReduceSplitKOp, StoreOp,
             scf::YieldOp>(op);
}

static bool touchesRegisterTiles(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isRegisterTile) ||
         llvm::any_of(op->getResultTypes(), isRegisterTile);
}

LogicalResult Splitter::check() {
  auto isWhole = [&](Value value) {
    auto type = dyn_cast<RankedTensorType>(value.getType());
    return !type || convertsOperand(value.getDefiningOp()) ||
           (type.getShape() == ArrayRef({schedule.tileM, schedule.tileN}) &&
            role.getRegion().isAncestor(value.getParentRegion()));
  };
  WalkResult result = role.getBody()->walk([&](Operation *op) -> WalkResult {
    if (convertsOperand(op))
      return WalkResult::advance();
    bool isLoop = isa<ForEachTileOp, scf::ForOp>(op);
    if ((op->getNumRegions() != 0 && !isLoop) ||
        ((touchesRegisterTiles(op) || (isLoop && op->getNumResults() != 0)) &&
         !canSplit(op)))
      return op->emitOpError("cannot be split into fragments");
    if (!llvm::all_of(op->getOperands(), isWhole) ||
        !llvm::all_of(op->getResults(), isWhole))
      return op->emitOpError("must work on tiles of the schedule's size");
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

LogicalResult Splitter::run() {
  if (failed(check()))
    return failure();
  SmallVector<Operation *> wholes;
  role.walk([&](Operation *op) {
    if (touchesRegisterTiles(op) || isa<scf::ForOp>(op))
      wholes.push_back(op);
  });

  b.setInsertionPointToStart(role.getBody());
  groupRow = role.getWarps() == kWarpsPerGroup
                 ? Int(b, 0)
                 : getWarpId(b) / kWarpsPerGroup *
                       (groupRows / kMmaRows * layout.getFragmentPitch());
  splitBlock(*role.getBody());

  for (Operation *op : wholes)
    op->dropAllReferences();
  for (Operation *op : wholes)
    op->erase();
  return success();
}

static LogicalResult splitFragments(RoleOp role) {
  // A fused quantizer's tile has come with its layout.
  if (!holds(role, touchesRegisterTiles) || holds(role, llvm::IsaPred<AmaxOp>))
    return success();
  FailureOr<Schedule> schedule = getKernelSchedule(role);
  if (failed(schedule))
    return failure();
  if (role.getWarps() % kWarpsPerGroup != 0 ||
      schedule->tileM % (role.getWarps() * kWarpRows) != 0)
    return role.emitOpError(
        "needs whole warp groups that can share the tile's rows");
  return Splitter(role, *schedule).run();
}

namespace {
struct SplitFragments : fp8gemm::impl::SplitFragmentsPassBase<SplitFragments> {
  void runOnOperation() override {
    if (failed(rewriteEach<RoleOp>(getOperation(), splitFragments)))
      signalPassFailure();
  }
};
} // namespace
