//===- Slices.cpp - One matrix of a stack, and its scales -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Slices.h"

#include "Machine/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

SmallVector<Value>
fp8gemm::emitChoice(ImplicitLocOpBuilder &b, Value condition,
                    function_ref<SmallVector<Value>()> then,
                    function_ref<SmallVector<Value>()> otherwise) {
  auto branch = scf::IfOp::create(
      b, condition,
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, then()); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, otherwise()); });
  return branch.getResults();
}

Slice Slice::of(ImplicitLocOpBuilder &b, Value argument, Int index) {
  auto type = cast<MatrixType>(argument.getType());
  Matrix matrix(b, argument);
  auto getByteStride = [&](int64_t dimension) {
    return matrix.getStride(dimension) * getByteWidth(type.getElementType());
  };
  Value base = AddressOp::create(b, argument);
  int64_t rows = llvm::size(type.getShape()) - 2;
  if (rows == 1)
    base = addBytes(b, base, index.resize(64) * getByteStride(0));
  return {type.getElementType(),
          base,
          {matrix.getSize(rows), matrix.getSize(rows + 1)},
          {getByteStride(rows), getByteStride(rows + 1)}};
}

/// The base and the strides of an argument, by a binary search.
static SmallVector<Value> search(ImplicitLocOpBuilder &b, ValueRange arguments,
                                 Int index) {
  if (arguments.size() == 1) {
    Slice slice = Slice::of(b, arguments.front(), index);
    return {slice.base, slice.byteStrides[0], slice.byteStrides[1]};
  }
  int64_t half = llvm::size(arguments) / 2;
  return emitChoice(
      b, index < half,
      [&] { return search(b, arguments.take_front(half), index); },
      [&] { return search(b, arguments.drop_front(half), index - half); });
}

Slice Slice::choose(ImplicitLocOpBuilder &b, ValueRange arguments, Int index) {
  Slice slice = of(b, arguments.front(), index);
  SmallVector<Value> found = search(b, arguments, index);
  slice.base = found[0];
  slice.byteStrides = {Int(b, found[1]), Int(b, found[2])};
  return slice;
}

Slice Slice::transpose() const {
  return {
      element, base, {sizes[1], sizes[0]}, {byteStrides[1], byteStrides[0]}};
}

Value Slice::getAddress(ImplicitLocOpBuilder &b, Int row, Int column) const {
  Value line = addBytes(b, base, row.resize(64) * byteStrides[0]);
  return addBytes(b, line, column.resize(64) * byteStrides[1]);
}

Int Slice::hasAlignedLines(ImplicitLocOpBuilder &b, int64_t along,
                           int64_t bytes) const {
  Int address(b, LLVM::PtrToIntOp::create(b, b.getI64Type(), base));
  Int isAligned = (address | byteStrides[1 - along]) % bytes == 0;
  return isAligned & (byteStrides[along] == getByteWidth(element));
}

Slice Slice::assumeContiguous(ImplicitLocOpBuilder &b, int64_t along) const {
  Slice slice = *this;
  slice.byteStrides[along] = Int(b, getByteWidth(element), b.getI64Type());
  return slice;
}

Value ScaleSlice::getAddress(Int row, Int k) const {
  Int block = getBlockOf(k, scales.block.getK());
  if (scales.layout == ScaleLayout::Plain)
    return entries.getAddress(b, getBlockOf(row, scales.block.getRows()),
                              block);

  ScaleLocation location(scales.layout, row, block);
  return addBytes(b, entries.getAddress(b, location.row, location.column),
                  location.byte);
}

Value ScaleSlice::load(Int row, Int k) const {
  int64_t rows = scales.block.getRows();
  Value address = getAddress(getBlockOf(row, rows) * rows, k);
  if (scales.arePowersOfTwo())
    return decodeE8M0(b, LLVM::LoadOp::create(b, b.getI8Type(), address));
  Value scale = LLVM::LoadOp::create(b, entries.element, address);
  if (entries.element.isF32())
    return scale;
  return arith::ExtFOp::create(b, b.getF32Type(), scale);
}

void ScaleSlice::store(Int row, Int k, Value scale) const {
  Value entry = scales.arePowersOfTwo() ? encodeE8M0(b, scale) : scale;
  LLVM::StoreOp::create(b, entry, getAddress(row, k));
}
