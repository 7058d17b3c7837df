//===- TileStagedStores.cpp - Stores through shared memory ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// One warp's 16 rows of a fragment on their way to memory. They pass through
/// a box in shared memory that lies as the matrix does, transposed or not, and
/// is swizzled as the tensor map expects.
class StagedStore {
public:
  StagedStore(ImplicitLocOpBuilder &b, StartStoreOp op);

  void stage(ValueRange values);
  /// Sends the box on its way, as fast as the destination allows.
  void send();

private:
  Value getAddress(Int boxRow, Int boxColumn, int64_t moreRows = 0,
                   int64_t moreColumns = 0);
  void stageHalves(ValueRange values);
  void sendInBulk();
  void sendByLanes(int64_t width);

  ImplicitLocOpBuilder &b;
  StartStoreOp op;
  FragmentLayout layout;
  bool isTransposed;
  /// These describe the memory, and not the fragment.
  Matrix matrix;
  Int row, column;
  int64_t rows = kWarpRows, columns, elementBytes;
  Value box;
};
} // namespace

static Matrix undoTranspose(const Matrix &matrix) {
  return matrix.isTransposed() ? matrix.transpose() : matrix;
}

StagedStore::StagedStore(ImplicitLocOpBuilder &b, StartStoreOp op)
    : b(b), op(op), layout(b),
      isTransposed(Matrix(b, op.getDestination()).isTransposed()),
      matrix(undoTranspose(Matrix(b, op.getDestination()))),
      row(layout.warpRow + op.getRow()), column(b, op.getColumn()),
      columns(op.getValue().getType().getDimSize(1)),
      elementBytes(getByteWidth(matrix.getElementType())),
      box(addBytes(b, op.getBuffer(),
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
  emitElected(b, [&] {
    if (op.getAdd())
      NVVM::CpAsyncBulkTensorReduceOp::create(
          b, map, box, NVVM::TMAReduxKind::ADD, NVVM::TMAStoreMode::TILE,
          origin, /*l2CacheHint=*/Value());
    else
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          b, map, box, origin, /*l2CacheHint=*/Value(),
          NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
  });
}

/// Each lane copies `width` elements at a time.
void StagedStore::sendByLanes(int64_t width) {
  Type type = getStorageType(matrix.getElementType());
  if (width > 1)
    type = VectorType::get(width, type);
  Int begin = layout.lane * width;
  Int end(b, rows * columns), step(b, kWarpSize * width);
  emitFor(b, begin, end, step, [&](Int element) {
    Int boxRow = element / columns, boxColumn = element % columns;
    Value value = LLVM::LoadOp::create(b, type, getAddress(boxRow, boxColumn));
    Int down = row + boxRow;
    storeIfInside(b, value, matrix, down, column + boxColumn, op.getAdd());
  });
}

void StagedStore::send() {
  // The copy engine writes whole 16-byte pieces, so a row must consist of them.
  int64_t piece = kCopyAlignment / elementBytes;
  if (columns < piece || matrix.isClipped(1))
    return sendByLanes(/*width=*/1);
  Int hasWholePieces = matrix.getSize(1) % piece == 0;
  hasWholePieces = hasWholePieces & matrix.isAligned();

  auto sendPieces = [&] {
    if (!hasCopyEngine(op))
      return sendByLanes(piece);
    if (!matrix.isClipped(0))
      return sendInBulk();
    // It would also run over the end of a group, into the next.
    Int end = matrix.getSize(0);
    emitIf(
        b, row + (rows - 1) < end, [&] { sendInBulk(); },
        [&] { emitIf(b, row < end, [&] { sendByLanes(piece); }); });
  };
  emitIf(b, hasWholePieces, sendPieces, [&] { sendByLanes(/*width=*/1); });
}

static SmallVector<Value> lowerStartStore(ImplicitLocOpBuilder &b,
                                          StartStoreOp op,
                                          AdaptorOf<StartStoreOp> adaptor) {
  StagedStore store(b, op);
  store.stage(adaptor.getValue());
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
