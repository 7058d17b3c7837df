//===- DirectAccesses.cpp - Between registers and global memory -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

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
    values.push_back(LLVM::LoadOp::create(
        b, getStorageType(matrix.getElementType()), address));
  }
  return values;
}

void fp8gemm::storeIfInside(ImplicitLocOpBuilder &b, Value value,
                            const Matrix &matrix, Int row, Int column,
                            bool add) {
  emitIf(b, matrix.contains(row, column), [&] {
    Value address = matrix.getAddress(row, column);
    if (add)
      value = addScalars(b, value,
                         LLVM::LoadOp::create(b, value.getType(), address));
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

static SmallVector<Value> lowerStoreBlocks(ImplicitLocOpBuilder &b,
                                           StoreBlocksOp op,
                                           AdaptorOf<StoreBlocksOp> adaptor) {
  FragmentLayout layout(b);
  Matrix matrix(b, op.getDestination());
  bool overRows = op.getAxis() == Axis::Rows;
  // A block can start only at a thread's first row or its first column.
  Int start = overRows ? layout.getRow(0) + op.getRow()
                       : layout.getColumn(0) + op.getColumn();
  emitIf(b, start % op.getSpan() == 0, [&] {
    Int block = start / op.getSpan();
    for (auto [i, value] : llvm::enumerate(adaptor.getValue())) {
      if (overRows && FragmentLayout::getRowOffset(i) == 0)
        storeIfInside(b, value, matrix, block,
                      layout.getColumn(i) + op.getColumn(), /*add=*/false);
      if (!overRows && FragmentLayout::getColumnOffset(i) == 0)
        storeIfInside(b, value, matrix, layout.getRow(i) + op.getRow(), block,
                      /*add=*/false);
    }
  });
  return {};
}

void fp8gemm::addStorePatterns(TilePatterns &patterns) {
  patterns.add(lowerRead);
  patterns.add(lowerStore);
  patterns.add(lowerStoreBlocks);
}
