//===- StagedReads.cpp - Reads through shared memory ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each warp has a channel, with a phase for each of its batches of reads. As
// with deferred stores, the main loop gets only TMA's instructions, and what
// needs more waits for the loop's end.
//
//===----------------------------------------------------------------------===//

#include "Machine/Variables.h"
#include "TileToNVVM/Copy/StagingBox.h"
#include "fp8gemm/Schedule/Resources.h"
#include "mlir/IR/Dominance.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// A box on its way from global memory.
class StagedRead : public StagingBox {
public:
  using StagingBox::StagingBox;

  int64_t countBytes() const { return rows * columns * elementBytes; }
  Int fitsBulk();
  void loadByTma(Value barrier);
  void loadByLanes();
};

/// The reads that one `async.load_inputs` serves.
struct Batch {
  LoadInputsOp load;
  SmallVector<BufferedReadOp> reads;
};

class InputLoader {
public:
  explicit InputLoader(RoleOp role);

  void startEarly(LoadInputsOp op, const Batch &batch);
  void complete(const Batch &batch);

private:
  Int fitsBulk(MutableArrayRef<StagedRead> boxes);
  void loadByTma(MutableArrayRef<StagedRead> boxes);

  int64_t warps;
  ImplicitLocOpBuilder b;
  Value channels;
  /// Whether the main loop has started the batch.
  Variable isStarted;
};
} // namespace

/// A box starts at a multiple of 16 bytes, and a group anywhere.
Int StagedRead::fitsBulk() {
  int64_t piece = kCopyAlignment / elementBytes;
  if (columns < piece)
    return {b, 0, b.getI1Type()};
  Int startsAtPiece = column % piece == 0;
  return startsAtPiece & matrix.isAligned();
}

void StagedRead::loadByTma(Value barrier) {
  Value map = matrix.getTensorMap(rows, columns);
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, box, map, matrix.getCoordinates(row, column), barrier,
      /*im2colOffsets=*/ValueRange(), /*multicastMask=*/Value(),
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE,
      /*isCTAOnly=*/true, /*group=*/nullptr, /*predicate=*/Value());
}

void StagedRead::loadByLanes() {
  Type type = getStorageType(matrix.getElementType());
  auto load = [&](Int boxRow, Int boxColumn) -> Value {
    Int down = row + boxRow;
    return LLVM::LoadOp::create(
        b, type, matrix.getClampedAddress(down, column + boxColumn));
  };
  copyByLanes(/*width=*/1, /*inFlight=*/8, load,
              [&](Value value, Int boxRow, Int boxColumn) {
                LLVM::StoreOp::create(b, value, getAddress(boxRow, boxColumn));
              });
}

static SmallVector<int64_t> listWidths(BufferedReadOp read) {
  return getBoxWidths(read.getType().getDimSize(1),
                      getByteWidth(read.getType().getElementType()));
}

static std::vector<StagedRead> listBoxes(ImplicitLocOpBuilder &b,
                                         ArrayRef<BufferedReadOp> reads) {
  std::vector<StagedRead> boxes;
  for (BufferedReadOp read : reads) {
    Int column(b, read.getColumn());
    for (auto [width, buffer] :
         llvm::zip(listWidths(read), read.getBuffers())) {
      boxes.emplace_back(
          b, StagingBox::Place{read.getSource(), read.getRow(), column, buffer},
          read.getType().clone({kMmaRows, width}));
      column = column + width;
    }
  }
  return boxes;
}

InputLoader::InputLoader(RoleOp role)
    : warps(role.getWarps()), b(role.getLoc(), role),
      channels(createWarpChannels(role, WarpChannels::forInputs(warps))),
      isStarted(b) {}

Int InputLoader::fitsBulk(MutableArrayRef<StagedRead> boxes) {
  Int fits(b, 1, b.getI1Type());
  for (StagedRead &box : boxes)
    fits = fits & box.fitsBulk();
  return fits;
}

void InputLoader::loadByTma(MutableArrayRef<StagedRead> boxes) {
  int64_t bytes = 0;
  for (StagedRead &box : boxes)
    bytes += box.countBytes();
  Int warp = getWarpId(b);
  WarpExpectOp::create(b, channels, warp, bytes);
  emitElected(b, [&] {
    Value barrier = WarpSlotOp::create(b, channels, warp).getBarrier();
    for (StagedRead &box : boxes)
      box.loadByTma(barrier);
  });
}

void InputLoader::startEarly(LoadInputsOp op, const Batch &batch) {
  b.setInsertionPoint(op);
  // The warps take turns from 3/16 to 13/16 of the loop: once the previous
  // tile's stores have left, and in time for the last copy to arrive.
  Int turn = getWarpId(b) * 10 + 3 * warps;
  Int isDue = Int(b, op.getKTotal()) / (16 * warps) * turn < op.getKDone();
  emitIf(b, isDue & (isStarted.get(b) == 0), [&] {
    std::vector<StagedRead> boxes = listBoxes(b, batch.reads);
    emitIf(b, fitsBulk(boxes), [&] {
      NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, /*read=*/b.getUnitAttr());
      loadByTma(boxes);
      isStarted.set(b, Int(b, 1));
    });
  });
}

void InputLoader::complete(const Batch &batch) {
  b.setInsertionPoint(batch.load);
  std::vector<StagedRead> boxes = listBoxes(b, batch.reads);
  auto inBulk = [&] {
    emitIf(b, isStarted.get(b) == 0, [&] { loadByTma(boxes); });
    WarpWaitOp::create(b, channels, getWarpId(b));
    isStarted.set(b, Int(b, 0));
  };
  emitIf(b, fitsBulk(boxes), inBulk, [&] {
    for (StagedRead &box : boxes)
      box.loadByLanes();
  });
  syncWarp(b);
}

/// Sorts the reads into `batches`, and lists the loads that start `early`.
static LogicalResult collect(QueueOp queue, SmallVector<Batch> &batches,
                             SmallVector<LoadInputsOp> &early) {
  SmallVector<Operation *> ops;
  for (Operation *user : queue->getUsers()) {
    if (auto load = dyn_cast<LoadInputsOp>(user); load && load.getKDone())
      early.push_back(load);
    else if (ops.empty() || user->getBlock() == ops.front()->getBlock())
      ops.push_back(user);
    else
      return queue.emitOpError("needs its loads and its reads in one block");
  }
  llvm::sort(ops,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  for (Operation *op : ops) {
    if (auto load = dyn_cast<LoadInputsOp>(op)) {
      batches.push_back({load, {}});
      continue;
    }
    auto read = dyn_cast<BufferedReadOp>(op);
    if (!read || batches.empty())
      return op->emitOpError("must follow an async.load_inputs in its block");
    if (listWidths(read).size() != read.getBuffers().size())
      return op->emitOpError()
             << "needs " << listWidths(read).size() << " buffer(s)";
    batches.back().reads.push_back(read);
  }
  return success();
}

static LogicalResult checkLoad(LoadInputsOp load,
                               ArrayRef<BufferedReadOp> reads,
                               const DominanceInfo &dominance) {
  auto isKnown = [&](BufferedReadOp read) {
    return llvm::all_of(read->getOperands(), [&](Value operand) {
      return dominance.properlyDominates(operand, load);
    });
  };
  if (reads.empty() || !llvm::all_of(reads, isKnown))
    return load.emitOpError(
        "needs reads whose places and buffers are known before it");
  return success();
}

LogicalResult fp8gemm::lowerInputLoads(QueueOp queue) {
  SmallVector<Batch> batches;
  SmallVector<LoadInputsOp> early;
  if (failed(collect(queue, batches, early)))
    return failure();
  DominanceInfo dominance;
  for (const Batch &batch : batches)
    if (failed(checkLoad(batch.load, batch.reads, dominance)))
      return failure();
  for (LoadInputsOp load : early)
    if (failed(checkLoad(load,
                         batches.empty() ? ArrayRef<BufferedReadOp>()
                                         : batches.front().reads,
                         dominance)))
      return failure();

  InputLoader loader(cast<RoleOp>(queue->getParentOp()));
  for (LoadInputsOp load : early) {
    loader.startEarly(load, batches.front());
    load.erase();
  }
  for (Batch &batch : batches) {
    loader.complete(batch);
    batch.load.erase();
  }
  return success();
}

static SmallVector<Value> lowerBufferedRead(ImplicitLocOpBuilder &b,
                                            BufferedReadOp op,
                                            AdaptorOf<BufferedReadOp>) {
  SmallVector<Value> values;
  for (StagedRead &box : listBoxes(b, op))
    values.append(box.read());
  // A store may overwrite what other lanes read.
  syncWarp(b);
  return values;
}

void fp8gemm::addStagedReadPatterns(TilePatterns &patterns) {
  patterns.add(lowerBufferedRead);
}
