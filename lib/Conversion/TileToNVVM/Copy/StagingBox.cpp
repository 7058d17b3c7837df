//===- StagingBox.cpp - A warp's rows in shared memory --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Copy/StagingBox.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Matrix undoTranspose(const Matrix &matrix) {
  return matrix.isTransposed() ? matrix.transpose() : matrix;
}

StagingBox::StagingBox(ImplicitLocOpBuilder &b, const Place &place,
                       RankedTensorType tile)
    : b(b), layout(b, tile),
      isTransposed(Matrix(b, place.matrix).isTransposed()),
      matrix(undoTranspose(Matrix(b, place.matrix))),
      row(layout.warpRow + place.row), column(b, place.column),
      columns(tile.getDimSize(1)),
      elementBytes(getByteWidth(matrix.getElementType())),
      box(addBytes(b, place.buffer, getWarpId(b) * kWarpStoreBytes)) {
  if (isTransposed) {
    std::swap(row, column);
    std::swap(rows, columns);
  }
}

/// The address of `[boxRow + moreRows, boxColumn + moreColumns]`, where neither
/// sum carries. The swizzle exchanges the 16-byte pieces of a row by the number
/// of the 128-byte line that they are in. It is applied to the two terms apart,
/// so that a thread's addresses differ by constants and take few registers.
Value StagingBox::getAddress(Int boxRow, Int boxColumn, int64_t moreRows,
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

void StagingBox::copyByLanes(int64_t width, int64_t inFlight,
                             function_ref<Value(Int, Int)> load,
                             function_ref<void(Value, Int, Int)> store) {
  int64_t stride = kWarpSize * width;
  inFlight = std::clamp<int64_t>(rows * columns / stride, 1, inFlight);
  Int begin = layout.lane * width;
  Int end(b, rows * columns), step(b, inFlight * stride);
  emitFor(b, begin, end, step, [&](Int first) {
    SmallVector<std::tuple<Value, Int, Int>> loaded;
    for (int64_t i = 0; i < inFlight; ++i) {
      Int element = first + i * stride;
      Int boxRow = element / columns, boxColumn = element % columns;
      loaded.emplace_back(load(boxRow, boxColumn), boxRow, boxColumn);
    }
    for (auto [value, boxRow, boxColumn] : loaded)
      store(value, boxRow, boxColumn);
  });
}

/// stmatrix and ldmatrix move up to four 8 x 8 matrices, which are in the
/// accumulator's order already.
bool StagingBox::movesMatrices() {
  return elementBytes == 2 && hasTma(getKernel(b));
}

int64_t StagingBox::countElementsAtOnce() {
  if (movesMatrices())
    return layout.layout.countElements(std::min<int64_t>(getWidth(), 16));
  // Unless they are transposed, a thread's elements come in adjacent pairs.
  return isTransposed ? 1 : 2;
}

/// The address for the access that starts with the thread's `element`.
Value StagingBox::locate(int64_t element) {
  auto [moreRows, moreColumns] = layout.getOffset(element);
  if (!movesMatrices())
    return isTransposed ? getAddress(layout.laneColumn, layout.laneRow,
                                     moreColumns, moreRows)
                        : getAddress(layout.laneRow, layout.laneColumn,
                                     moreRows, moreColumns);
  // Lane l gives the address of stored row l % 8 of matrix l / 8.
  Int down = layout.lane / 8 % 2 * 8;
  Int across = layout.lane / kWarpRows * 8 % std::min<int64_t>(getWidth(), 16);
  Int line = layout.lane % 8;
  return isTransposed ? getAddress(across + line, down, moreColumns, 0)
                      : getAddress(down + line, across, 0, moreColumns);
}

void StagingBox::write(ValueRange values) {
  int64_t count = countElementsAtOnce();
  for (int64_t first = 0; first < llvm::size(values); first += count) {
    if (!movesMatrices()) {
      Value value = count == 1 ? values[first]
                               : packVector(b, values.slice(first, count));
      LLVM::StoreOp::create(b, value, locate(first));
      continue;
    }
    SmallVector<Value> pairs;
    for (int64_t i = first; i < first + count; i += 2)
      pairs.push_back(LLVM::BitcastOp::create(
          b, b.getI32Type(), packVector(b, values.slice(i, 2))));
    NVVM::StMatrixOp::create(b, locate(first), pairs, getMatrixLayout(),
                             b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                             NVVM::LdStMatrixEltType::B16);
  }
}

SmallVector<Value> StagingBox::read() {
  Type type = getStorageType(matrix.getElementType());
  int64_t count = countElementsAtOnce();
  SmallVector<Value> values;
  for (int64_t first = 0; first < layout.size; first += count) {
    if (!movesMatrices()) {
      values.append(loadScalars(b, type, locate(first), count));
      continue;
    }
    for (Value pair :
         loadMatrices(b, locate(first), count / 2, getMatrixLayout()))
      values.append(unpackVector(
          b, LLVM::BitcastOp::create(b, VectorType::get(2, type), pair)));
  }
  return values;
}
