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

static void storeElement(ImplicitLocOpBuilder &b, Value value,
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
    storeElement(b, value, matrix, row, layout.getColumn(i++) + op.getColumn(),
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
  Value map =
      TensorMapOp::create(b, op.getDestination(), kWarpRows, buffer.columns);
  SmallVector<Value> origin = {op.getColumn(), row};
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

static void storeByLanes(ImplicitLocOpBuilder &b, StartStoreOp op,
                         const WarpBuffer &buffer, Int firstRow, Int lane) {
  Int end(b, kWarpRows * buffer.columns), step(b, kWarpSize);
  emitFor(b, lane, end, step, [&](Int element) {
    Int row = element / buffer.columns, column = element % buffer.columns;
    Value value =
        LLVM::LoadOp::create(b, op.getValue().getType().getElementType(),
                             buffer.getAddress(b, row, column));
    row = row + firstRow;
    storeElement(b, value, Matrix(b, op.getDestination()), row,
                 column + op.getColumn(), op.getAdd());
  });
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

  // The copy engine may write whole 16-byte pieces, so a row must end with one.
  Int rowBytes =
      Matrix(b, op.getDestination()).getSize(1) * buffer.elementBytes;
  Int endsAligned = rowBytes % kCopyAlignment == 0;
  Int row = layout.warpRow + op.getRow();
  emitIf(
      b, endsAligned & IsAlignedOp::create(b, op.getDestination()).getResult(),
      [&] { storeInBulk(b, op, buffer, row); },
      [&] { storeByLanes(b, op, buffer, row, layout.lane); });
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
