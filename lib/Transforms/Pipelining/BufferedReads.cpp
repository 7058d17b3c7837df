//===- BufferedReads.cpp - Load the epilogue's matrices ahead -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A residual is as large as the result, and nothing hides the time that the
// epilogue waits for it. So a small tile of it is loaded into registers before
// the main loop. A large one borrows the buffers of the stores, which are idle
// until then: each piece is read from the buffer that its result will take.
//
//===----------------------------------------------------------------------===//

#include "Pipelining/BufferedReads.h"

#include "fp8gemm/Schedule/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Moves in front of `limit` the index arithmetic that `op` needs.
static void hoistIndices(Operation *op, Operation *limit) {
  for (Value operand : op->getOperands()) {
    Operation *definition = operand.getDefiningOp();
    if (definition && definition->getBlock() == limit->getBlock() &&
        limit->isBeforeInBlock(definition) && isIndexArithmetic(*definition)) {
      hoistIndices(definition, limit);
      definition->moveBefore(limit);
    }
  }
}

/// Whether all that `op` needs exists before `limit`, which is in its block.
static bool isReadyBefore(Operation *op, Operation *limit) {
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *definition = operand.getDefiningOp();
    return !definition || definition->getBlock() != limit->getBlock() ||
           definition->isBeforeInBlock(limit);
  });
}

bool fp8gemm::hoistSmallReads(ForEachTileOp tiles, scf::ForOp mainLoop) {
  auto reads = llvm::to_vector(tiles.getBody()->getOps<ReadOp>());
  int64_t elements = 0;
  for (ReadOp read : reads)
    elements += read.getType().getNumElements();
  if (elements > kMaxHoistedElements)
    return false;
  for (ReadOp read : reads) {
    hoistIndices(read, mainLoop);
    if (isReadyBefore(read, mainLoop))
      read->moveBefore(mainLoop);
  }
  return true;
}

void fp8gemm::locateReadsBefore(LoadInputsOp load, Operation *op) {
  for (Operation *next = load->getNextNode(); next && !isa<LoadInputsOp>(next);
       next = next->getNextNode())
    if (isa<BufferedReadOp>(next))
      hoistIndices(next, op);
}

SmallVector<LoadInputsOp>
fp8gemm::bufferReads(ForEachTileOp tiles, ArrayRef<Value> ring, Value queue) {
  ImplicitLocOpBuilder b(tiles.getLoc(), tiles);
  SmallVector<LoadInputsOp> loads;
  // Both count round the ring. A batch starts at the next store's buffer, and
  // ends if a store overtakes it or it comes full circle.
  size_t nextStore = 0, nextRead = 0, end = 0;
  for (Operation &op : llvm::make_early_inc_range(*tiles.getBody())) {
    nextStore += isa<AsyncStoreOp>(op);
    auto read = dyn_cast<ReadOp>(op);
    if (!read)
      continue;
    size_t pieces = getBoxWidths(read.getType().getDimSize(1),
                                 getByteWidth(read.getType().getElementType()))
                        .size();
    if (pieces == 0 || pieces > ring.size())
      continue;
    b.setInsertionPoint(read);
    if (nextRead < nextStore || nextRead + pieces > end) {
      nextRead = nextStore;
      end = nextStore + ring.size();
      loads.push_back(LoadInputsOp::create(b, queue, /*kDone=*/Value(),
                                           /*kTotal=*/Value()));
    }
    SmallVector<Value> buffers;
    while (buffers.size() < pieces)
      buffers.push_back(ring[nextRead++ % ring.size()]);
    read->replaceAllUsesWith(BufferedReadOp::create(
        b, read.getType(), read.getSource(), read.getRow(), read.getColumn(),
        queue, buffers));
    read.erase();
  }
  for (LoadInputsOp load : loads)
    locateReadsBefore(load, load);
  return loads;
}
