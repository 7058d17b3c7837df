//===- StagedReads.cpp - Reads through shared memory ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each warp has a barrier, whose phases follow its batches of reads. As with
// held stores, the main loop gets only the copy engine's instructions, and what
// needs more waits for the loop's end.
//
//===----------------------------------------------------------------------===//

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
  void fetchInBulk(Value barrier);
  void fetchByLanes();
};

/// The reads that one `async.fetch_reads` serves.
struct Batch {
  FetchReadsOp fetch;
  SmallVector<BufferedReadOp> reads;
};

class ReadFetcher {
public:
  explicit ReadFetcher(WarpGroupsOp roles);

  void startEarly(FetchReadsOp op, const Batch &batch);
  void complete(const Batch &batch);

private:
  Int fitsBulk(MutableArrayRef<StagedRead> boxes);
  void fetchInBulk(MutableArrayRef<StagedRead> boxes);

  int64_t warps;
  ImplicitLocOpBuilder b;
  Barriers barriers;
  /// Variables: the barrier's phase, and whether the main loop has started it.
  Value parity, isStarted;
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

void StagedRead::fetchInBulk(Value barrier) {
  Value map = matrix.getTensorMap(rows, columns);
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, box, map, matrix.getCoordinates(row, column), barrier,
      /*im2colOffsets=*/ValueRange(), /*multicastMask=*/Value(),
      /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE,
      /*isCTAOnly=*/true, /*group=*/nullptr, /*predicate=*/Value());
}

void StagedRead::fetchByLanes() {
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
          width);
      column = column + width;
    }
  }
  return boxes;
}

ReadFetcher::ReadFetcher(WarpGroupsOp roles)
    : warps(roles.getMathWarps()), b(roles.getLoc(), roles),
      barriers(roles, warps, /*arrivals=*/Int(b, 1)) {
  b.setInsertionPointToStart(&roles.getMath().front());
  parity = declareCounter(b);
  isStarted = declareCounter(b);
}

Int ReadFetcher::fitsBulk(MutableArrayRef<StagedRead> boxes) {
  Int fits(b, 1, b.getI1Type());
  for (StagedRead &box : boxes)
    fits = fits & box.fitsBulk();
  return fits;
}

void ReadFetcher::fetchInBulk(MutableArrayRef<StagedRead> boxes) {
  // The lanes have read these buffers, for the epilogue or to store them.
  fenceAsyncProxy(b);
  syncWarp(b);
  emitElected(b, [&] {
    Value barrier = barriers.get(b, getWarpId(b));
    int64_t bytes = 0;
    for (StagedRead &box : boxes)
      bytes += box.countBytes();
    arriveExpecting(b, barrier, bytes);
    for (StagedRead &box : boxes)
      box.fetchInBulk(barrier);
  });
}

void ReadFetcher::startEarly(FetchReadsOp op, const Batch &batch) {
  b.setInsertionPoint(op);
  // The warps take turns from 3/16 to 13/16 of the loop: once the previous
  // tile's stores have left, and in time for the last copy to arrive.
  Int turn = getWarpId(b) * 10 + 3 * warps;
  Int isDue = Int(b, op.getDepth()) / (16 * warps) * turn < op.getDone();
  emitIf(b, isDue & (loadInt(b, isStarted) == 0), [&] {
    std::vector<StagedRead> boxes = listBoxes(b, batch.reads);
    emitIf(b, fitsBulk(boxes), [&] {
      NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, /*read=*/b.getUnitAttr());
      fetchInBulk(boxes);
      LLVM::StoreOp::create(b, Int(b, 1), isStarted);
    });
  });
}

void ReadFetcher::complete(const Batch &batch) {
  b.setInsertionPoint(batch.fetch);
  std::vector<StagedRead> boxes = listBoxes(b, batch.reads);
  auto inBulk = [&] {
    emitIf(b, loadInt(b, isStarted) == 0, [&] { fetchInBulk(boxes); });
    Int phase = loadInt(b, parity);
    awaitPhase(b, barriers.get(b, getWarpId(b)), phase);
    LLVM::StoreOp::create(b, phase ^ 1, parity);
    LLVM::StoreOp::create(b, Int(b, 0), isStarted);
  };
  emitIf(b, fitsBulk(boxes), inBulk, [&] {
    for (StagedRead &box : boxes)
      box.fetchByLanes();
  });
  syncWarp(b);
}

/// Sorts the reads into `batches`, and lists the fetches that start `early`.
static LogicalResult collect(KernelOp kernel, SmallVector<Batch> &batches,
                             SmallVector<FetchReadsOp> &early) {
  WalkResult result = kernel.walk([&](Operation *op) -> WalkResult {
    if (!isa<FetchReadsOp, BufferedReadOp>(op))
      return WalkResult::advance();
    if (failed(checkInMathRole(op, kernel)))
      return failure();
    if (auto fetch = dyn_cast<FetchReadsOp>(op)) {
      if (fetch.getDone())
        early.push_back(fetch);
      else
        batches.push_back({fetch, {}});
      return WalkResult::advance();
    }
    auto read = cast<BufferedReadOp>(op);
    if (batches.empty() || batches.back().fetch->getBlock() != op->getBlock())
      return op->emitOpError("must follow an async.fetch_reads in its block");
    if (listWidths(read).size() != read.getBuffers().size())
      return op->emitOpError()
             << "needs " << listWidths(read).size() << " buffer(s)";
    batches.back().reads.push_back(read);
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

static LogicalResult checkFetch(FetchReadsOp fetch,
                                ArrayRef<BufferedReadOp> reads,
                                const DominanceInfo &dominance) {
  auto isKnown = [&](BufferedReadOp read) {
    return llvm::all_of(read->getOperands(), [&](Value operand) {
      return dominance.properlyDominates(operand, fetch);
    });
  };
  if (reads.empty() || !llvm::all_of(reads, isKnown))
    return fetch.emitOpError(
        "needs reads whose places and buffers are known before it");
  return success();
}

LogicalResult fp8gemm::lowerReadFetches(KernelOp kernel) {
  SmallVector<Batch> batches;
  SmallVector<FetchReadsOp> early;
  if (failed(collect(kernel, batches, early)))
    return failure();
  DominanceInfo dominance(kernel);
  for (const Batch &batch : batches)
    if (failed(checkFetch(batch.fetch, batch.reads, dominance)))
      return failure();
  for (FetchReadsOp fetch : early)
    if (failed(checkFetch(fetch,
                          batches.empty() ? ArrayRef<BufferedReadOp>()
                                          : batches.front().reads,
                          dominance)))
      return failure();
  if (batches.empty())
    return success();

  ReadFetcher fetcher(*kernel.getOps<WarpGroupsOp>().begin());
  for (FetchReadsOp fetch : early) {
    fetcher.startEarly(fetch, batches.front());
    fetch.erase();
  }
  for (Batch &batch : batches) {
    fetcher.complete(batch);
    batch.fetch.erase();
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
