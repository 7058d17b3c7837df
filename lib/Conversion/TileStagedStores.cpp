//===- TileStagedStores.cpp - Stores through shared memory ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "StagedStore.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Matrix undoTranspose(const Matrix &matrix) {
  return matrix.isTransposed() ? matrix.transpose() : matrix;
}

StagedStore::StagedStore(ImplicitLocOpBuilder &b, StartStoreOp op,
                         const Place &place)
    : b(b), op(op), layout(b),
      isTransposed(Matrix(b, place.destination).isTransposed()),
      matrix(undoTranspose(Matrix(b, place.destination))),
      row(layout.warpRow + place.row), column(b, place.column),
      columns(op.getValue().getType().getDimSize(1)),
      elementBytes(getByteWidth(matrix.getElementType())),
      box(addBytes(b, place.buffer,
                   getWarpId(b) * (kWarpRows * kSwizzleBytes))) {
  if (isTransposed) {
    std::swap(row, column);
    std::swap(rows, columns);
  }
}

/// The address of `[boxRow + moreRows, boxColumn + moreColumns]`, where neither
/// sum carries. The swizzle exchanges the 16-byte pieces of a row by the number
/// of the 128-byte line that they are in. It is applied to the two terms apart,
/// so that a thread's addresses differ by constants and take few registers.
Value StagedStore::getAddress(Int boxRow, Int boxColumn, int64_t moreRows,
                              int64_t moreColumns) {
  int64_t rowBytes = columns * elementBytes;
  int64_t pieceBits = std::max<int64_t>(rowBytes - 16, 0);
  auto swizzle = [&](auto offset) {
    return offset ^ (offset / (kSwizzleBytes / 16) & pieceBits);
  };
  Int own = boxRow * rowBytes;
  own = swizzle(own + boxColumn * elementBytes);
  int64_t more = swizzle(moreRows * rowBytes + moreColumns * elementBytes);
  Value piece = addBytes(b, box, own ^ (more & pieceBits));
  return addBytes(b, piece, Int(b, more & ~pieceBits));
}

void StagedStore::stage(ValueRange values) {
  if (elementBytes == 2 && hasCopyEngine(op))
    return stageHalves(values);
  // Unless they are transposed, a thread's elements come in adjacent pairs.
  int64_t width = isTransposed ? 1 : 2;
  for (int64_t i = 0; i < llvm::size(values); i += width) {
    Value value =
        isTransposed ? values[i] : packVector(b, values.slice(i, width));
    int64_t down = FragmentLayout::getRowOffset(i);
    int64_t across = FragmentLayout::getColumnOffset(i);
    LLVM::StoreOp::create(
        b, value,
        isTransposed
            ? getAddress(layout.laneColumn, layout.laneRow, across, down)
            : getAddress(layout.laneRow, layout.laneColumn, down, across));
  }
}

/// stmatrix stores up to four 8 x 8 matrices, which are in the accumulator's
/// order already. Lane l gives the address of stored row l % 8 of matrix l / 8.
void StagedStore::stageHalves(ValueRange values) {
  int64_t width = std::min<int64_t>(isTransposed ? rows : columns, 16);
  int64_t count = FragmentLayout::countElements(width);
  Int down = layout.lane / 8 % 2 * 8;
  Int across = layout.lane / kWarpRows * 8 % width;
  Int line = layout.lane % 8;
  for (int64_t first = 0; first < llvm::size(values); first += count) {
    SmallVector<Value> pairs;
    for (int64_t i = first; i < first + count; i += 2)
      pairs.push_back(LLVM::BitcastOp::create(
          b, b.getI32Type(), packVector(b, values.slice(i, 2))));
    int64_t left = FragmentLayout::getColumnOffset(first);
    Value address = isTransposed ? getAddress(across + line, down, left, 0)
                                 : getAddress(down + line, across, 0, left);
    NVVM::StMatrixOp::create(b, address, pairs,
                             isTransposed ? NVVM::MMALayout::col
                                          : NVVM::MMALayout::row,
                             b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                             NVVM::LdStMatrixEltType::B16);
  }
}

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
  // Most tiles of small groups come this way, so their loads are to overlap.
  int64_t stride = kWarpSize * width, elements = rows * columns;
  int64_t turns = width > 1 && hasCopyEngine(op)
                      ? std::max<int64_t>(elements / stride, 1)
                      : 1;
  Int begin = layout.lane * width;
  Int end(b, elements), step(b, turns * stride);
  emitFor(b, begin, end, step, [&](Int first) {
    SmallVector<std::tuple<Value, Int, Int>> loaded;
    for (int64_t turn = 0; turn < turns; ++turn) {
      Int element = first + turn * stride;
      Int boxRow = element / columns, boxColumn = element % columns;
      loaded.emplace_back(
          LLVM::LoadOp::create(b, type, getAddress(boxRow, boxColumn)), boxRow,
          boxColumn);
    }
    for (auto [value, boxRow, boxColumn] : loaded) {
      Int down = row + boxRow;
      storeIfInside(b, value, matrix, down, column + boxColumn, op.getAdd());
    }
  });
}

/// The copy engine writes whole 16-byte pieces, so a row must consist of them.
Int StagedStore::hasWholePieces() {
  int64_t piece = kCopyAlignment / elementBytes;
  if (columns < piece || matrix.isClipped(1))
    return {b, 0, b.getI1Type()};
  Int isMultiple = matrix.getSize(1) % piece == 0;
  return isMultiple & matrix.isAligned();
}

/// The copy engine would also run over the end of a group, into the next.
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
    if (!hasCopyEngine(op))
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
                                          StartStoreOp op,
                                          AdaptorOf<StartStoreOp> adaptor) {
  StagedStore store(b, op);
  store.stage(adaptor.getValue());
  if (op.getHold())
    return {};
  if (hasCopyEngine(op))
    fenceSharedWrites(b);
  syncWarp(b);
  store.send();
  if (hasCopyEngine(op))
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
  return {};
}

static SmallVector<Value> lowerAwaitStores(ImplicitLocOpBuilder &b,
                                           AwaitStoresOp op,
                                           AdaptorOf<AwaitStoresOp>) {
  if (hasCopyEngine(op))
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
