//===- StagedStores.cpp - Stores through shared memory --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Copy/StagedStore.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void StagedStore::sendInBulk() {
  Value map = matrix.getTensorMap(rows, columns);
  SmallVector<Value> origin = matrix.getCoordinates(row, column);
  Value policy = op.getEvictFirst() ? getEvictFirstPolicy(b) : Value();
  emitElected(b, [&] {
    if (op.getAdd())
      NVVM::CpAsyncBulkTensorReduceOp::create(
          b, map, box, NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
          origin, policy);
    else
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          b, map, box, origin, policy, NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
  });
}

/// Each lane copies `width` elements at a time.
void StagedStore::sendByLanes(int64_t width) {
  Type type = getStorageType(matrix.getElementType());
  if (width > 1)
    type = VectorType::get(width, type);
  // With such rows this is the usual way, and so worth more code.
  int64_t inFlight =
      width == 1 && matchPattern(Value(hasWholeRows()), m_Zero()) ? 8 : 1;
  auto load = [&](Int boxRow, Int boxColumn) -> Value {
    return LLVM::LoadOp::create(b, type, getAddress(boxRow, boxColumn));
  };
  copyByLanes(
      width, inFlight, load, [&](Value value, Int boxRow, Int boxColumn) {
        Int down = row + boxRow;
        storeIfInside(b, value, matrix, down, column + boxColumn, op.getAdd());
      });
}

/// Whether the matrix's rows consist of whole 16-byte pieces.
Int StagedStore::hasWholeRows() {
  return matrix.getSize(1) % (kCopyAlignment / elementBytes) == 0;
}

/// TMA writes whole pieces, so the box must reach no partial one.
Int StagedStore::hasWholePieces() {
  if (columns < kCopyAlignment / elementBytes || matrix.isClipped(1) ||
      matrix.isTaken(1))
    return {b, 0, b.getI1Type()};
  Int last = column + (columns - 1);
  Int endsInside = last < matrix.getSize(1);
  Int isWhole = endsInside | hasWholeRows();
  return isWhole & matrix.isAligned();
}

/// TMA would also run over the end of a group, into the next.
Int StagedStore::endsInGroup() {
  Int last = row + (rows - 1);
  return last < matrix.getSize(0);
}

Int StagedStore::fitsBulk() {
  Int fits = hasWholePieces();
  return matrix.isClipped(0) ? fits & endsInGroup() : fits;
}

void StagedStore::send() {
  int64_t piece = kCopyAlignment / elementBytes;
  Value isWhole = hasWholePieces();
  if (matchPattern(isWhole, m_Zero()))
    return sendByLanes(/*width=*/1);

  auto sendPieces = [&] {
    if (!hasTma(op) || matrix.isTaken(0))
      return sendByLanes(piece);
    if (!matrix.isClipped(0))
      return sendInBulk();
    Int end = matrix.getSize(0);
    emitIf(
        b, endsInGroup(), [&] { sendInBulk(); },
        [&] { emitIf(b, row < end, [&] { sendByLanes(piece); }); });
  };
  emitIf(b, isWhole, sendPieces, [&] { sendByLanes(/*width=*/1); });
}

static SmallVector<Value> lowerStartStore(ImplicitLocOpBuilder &b,
                                          AsyncStoreOp op,
                                          AdaptorOf<AsyncStoreOp> adaptor) {
  StagedStore store(b, op);
  store.write(adaptor.getValue());
  if (op.getQueue())
    return {};
  if (hasTma(op))
    fenceAsyncProxy(b);
  syncWarp(b);
  store.send();
  if (hasTma(op))
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  return {};
}

static SmallVector<Value> lowerAwaitStores(ImplicitLocOpBuilder &b,
                                           AwaitStoresOp op,
                                           AdaptorOf<AwaitStoresOp>) {
  if (hasTma(op))
    NVVM::CpAsyncBulkWaitGroupOp::create(b, op.getYounger(),
                                         /*read=*/b.getUnitAttr());
  // Only the lane that started a store has waited for it.
  syncWarp(b);
  return {};
}

void fp8gemm::addStagedStorePatterns(TilePatterns &patterns) {
  patterns.add(lowerStartStore);
  patterns.add(lowerAwaitStores);
}
