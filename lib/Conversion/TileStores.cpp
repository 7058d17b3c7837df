//===- TileStores.cpp - Between registers and global memory ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

//===----------------------------------------------------------------------===//
// Element by element
//===----------------------------------------------------------------------===//

static SmallVector<Value> lowerRead(ImplicitLocOpBuilder &b, ReadOp op,
                                    AdaptorOf<ReadOp>) {
  FragmentLayout layout(b);
  Matrix matrix(b, op.getSource());
  SmallVector<Value> values;
  for (int64_t i :
       llvm::seq(FragmentLayout::countElements(op.getType().getDimSize(1)))) {
    Int row = layout.getRow(i) + op.getRow();
    Value address =
        matrix.getClampedAddress(row, layout.getColumn(i) + op.getColumn());
    values.push_back(
        LLVM::LoadOp::create(b, op.getType().getElementType(), address));
  }
  return values;
}

/// `value` is one element, or a vector of elements that lie side by side.
static void storeIfInside(ImplicitLocOpBuilder &b, Value value,
                          const Matrix &matrix, Int row, Int column, bool add) {
  emitIf(b, matrix.contains(row, column), [&] {
    Value address = matrix.getAddress(row, column);
    if (add)
      value = arith::AddFOp::create(
          b, value, LLVM::LoadOp::create(b, value.getType(), address));
    LLVM::StoreOp::create(b, value, address);
  });
}

static SmallVector<Value> lowerStore(ImplicitLocOpBuilder &b, StoreOp op,
                                     AdaptorOf<StoreOp> adaptor) {
  FragmentLayout layout(b);
  Matrix matrix(b, op.getDestination());
  int64_t i = 0;
  for (Value value : adaptor.getValue()) {
    Int row = layout.getRow(i) + op.getRow();
    storeIfInside(b, value, matrix, row, layout.getColumn(i++) + op.getColumn(),
                  op.getAdd());
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Through shared memory
//===----------------------------------------------------------------------===//

namespace {
/// One warp's 16 rows in a store buffer, swizzled as the tensor map expects.
struct WarpBuffer {
  /// The swizzle exchanges the 16-byte pieces of a row by the number of the
  /// 128-byte line that they are in.
  Value getAddress(ImplicitLocOpBuilder &b, Int row, Int column) const {
    Int offset = row * getRowBytes();
    offset = offset + column * elementBytes;
    Int line = offset / kSwizzleBytes % (getRowBytes() / 16);
    return addBytes(b, base, offset ^ line * 16);
  }
  int64_t getRowBytes() const { return columns * elementBytes; }

  Value base;
  int64_t columns, elementBytes;
};
} // namespace

static void stageFloats(ImplicitLocOpBuilder &b, const FragmentLayout &layout,
                        ValueRange values, const WarpBuffer &buffer) {
  for (int64_t i = 0; i < llvm::size(values); i += 2) {
    Value pair = packVector(b, values.slice(i, 2));
    Int row = layout.laneRow + FragmentLayout::getRowOffset(i);
    LLVM::StoreOp::create(b, pair,
                          buffer.getAddress(b, row, layout.getColumn(i)));
  }
}

/// stmatrix stores up to four 8 x 8 matrices, which are in the accumulator's
/// order already. Lane l gives the address of row l % 8 of matrix l / 8.
static void stageHalves(ImplicitLocOpBuilder &b, const FragmentLayout &layout,
                        ValueRange values, const WarpBuffer &buffer) {
  int64_t width = std::min<int64_t>(buffer.columns, 16);
  int64_t count = FragmentLayout::countElements(width);
  Int row = layout.lane % kWarpRows;
  Int column = layout.lane / kWarpRows * 8 % width;
  for (int64_t first = 0; first < llvm::size(values); first += count) {
    SmallVector<Value> pairs;
    for (int64_t i = first; i < first + count; i += 2)
      pairs.push_back(LLVM::BitcastOp::create(
          b, b.getI32Type(), packVector(b, values.slice(i, 2))));
    NVVM::StMatrixOp::create(
        b,
        buffer.getAddress(b, row,
                          column + FragmentLayout::getColumnOffset(first)),
        pairs, NVVM::MMALayout::row, b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
        NVVM::LdStMatrixEltType::B16);
  }
}

static void storeInBulk(ImplicitLocOpBuilder &b, StartStoreOp op,
                        const WarpBuffer &buffer, Int row) {
  Matrix destination(b, op.getDestination());
  Value map = destination.getTensorMap(kWarpRows, buffer.columns);
  SmallVector<Value> origin = destination.getCoordinates(row, op.getColumn());
  emitElected(b, [&] {
    if (op.getAdd())
      NVVM::CpAsyncBulkTensorReduceOp::create(
          b, map, buffer.base, NVVM::TMAReduxKind::ADD,
          NVVM::TMAStoreMode::TILE, origin, /*l2CacheHint=*/Value());
    else
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          b, map, buffer.base, origin, /*l2CacheHint=*/Value(),
          NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
  });
}

/// Each lane copies `width` elements at a time.
static void storeByLanes(ImplicitLocOpBuilder &b, StartStoreOp op,
                         const WarpBuffer &buffer, Int firstRow,
                         int64_t width) {
  Matrix destination(b, op.getDestination());
  Type type = destination.getElementType();
  if (width > 1)
    type = VectorType::get(width, type);
  Int begin = getLaneId(b) * width;
  Int end(b, kWarpRows * buffer.columns), step(b, kWarpSize * width);
  emitFor(b, begin, end, step, [&](Int element) {
    Int row = element / buffer.columns, column = element % buffer.columns;
    Value value =
        LLVM::LoadOp::create(b, type, buffer.getAddress(b, row, column));
    row = row + firstRow;
    storeIfInside(b, value, destination, row, column + op.getColumn(),
                  op.getAdd());
  });
}

/// Sends a filled buffer on its way, as fast as the destination allows.
static void storeBuffer(ImplicitLocOpBuilder &b, StartStoreOp op,
                        const WarpBuffer &buffer, Int row) {
  Matrix destination(b, op.getDestination());
  // The copy engine may write whole 16-byte pieces, so a row must end with one.
  int64_t piece = kCopyAlignment / buffer.elementBytes;
  Int hasWholePieces = destination.getSize(1) % piece == 0;
  hasWholePieces = hasWholePieces & destination.isAligned();

  // It would also run over the end of a group, into the next.
  Int fitsBox(b, 1, b.getI1Type());
  if (destination.isClipped(0))
    fitsBox = row + (kWarpRows - 1) < destination.getSize(0);
  if (destination.isClipped(1))
    fitsBox = fitsBox & (Int(b, op.getColumn()) + (buffer.columns - 1) <
                         destination.getSize(1));

  auto inBulk = [&] { storeInBulk(b, op, buffer, row); };
  auto inPieces = [&] {
    if (matchPattern(Value(fitsBox), m_One()))
      return inBulk();
    emitIf(b, fitsBox, inBulk, [&] {
      emitIf(b, row < destination.getSize(0),
             [&] { storeByLanes(b, op, buffer, row, piece); });
    });
  };
  emitIf(b, hasWholePieces, inPieces,
         [&] { storeByLanes(b, op, buffer, row, /*width=*/1); });
}

static SmallVector<Value> lowerStartStore(ImplicitLocOpBuilder &b,
                                          StartStoreOp op,
                                          AdaptorOf<StartStoreOp> adaptor) {
  FragmentLayout layout(b);
  VectorType type = op.getValue().getType();
  WarpBuffer buffer{
      addBytes(b, op.getBuffer(), getWarpId(b) * (kWarpRows * kSwizzleBytes)),
      type.getDimSize(1), getByteWidth(type.getElementType())};
  (type.getElementType().isF32() ? stageFloats : stageHalves)(
      b, layout, adaptor.getValue(), buffer);
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  syncWarp(b);

  storeBuffer(b, op, buffer, layout.warpRow + op.getRow());
  NVVM::CpAsyncBulkCommitGroupOp::create(b);
  return {};
}

static SmallVector<Value> lowerAwaitStores(ImplicitLocOpBuilder &b,
                                           AwaitStoresOp op,
                                           AdaptorOf<AwaitStoresOp>) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, op.getYounger(),
                                       /*read=*/b.getUnitAttr());
  // Only the lane that started a store has waited for it.
  syncWarp(b);
  return {};
}

void fp8gemm::addStorePatterns(TilePatterns &patterns) {
  patterns.add(lowerRead);
  patterns.add(lowerStore);
  patterns.add(lowerStartStore);
  patterns.add(lowerAwaitStores);
}
