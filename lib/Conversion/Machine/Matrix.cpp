//===- Matrix.cpp - Addresses in a view of global memory ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Matrix.h"

#include "Machine/Machine.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Int fp8gemm::getWordOffset(Int row) {
  Int offset = row % 32 * 16;
  return offset + row % kSwizzledTileRows / 32 * kScalesPerWord;
}

/// Turns the indices of a scale or of a byte of metadata into those of the
/// entry that holds it. Gives the byte within that entry.
static Int locateEntry(Operation *packing, Int &row, Int &column) {
  Int none = column * 0;
  auto scales = dyn_cast<UnpackOp>(packing);
  if (!scales) {
    Int inTile = row % kMetadataRows * kMetadataRowBytes;
    inTile = inTile + column % kMetadataRowBytes;
    column = column / kMetadataRowBytes * kMetadataK + inTile;
    row = row / kMetadataRows;
    return none;
  }
  Int byte = column % kScalesPerWord;
  row = row * scales.getEvery();
  column = column / kScalesPerWord;
  if (scales.getLayout() != ScaleLayout::Swizzled)
    return byte;
  // The entries are bytes, and may have any stride.
  column = column * kSwizzledTileBytes;
  column = column + getWordOffset(row) + byte;
  row = row / kSwizzledTileRows;
  return none;
}

/// The address and the strides of one of `matrices`, by a binary search.
static SmallVector<Value> search(ImplicitLocOpBuilder &b, ValueRange matrices,
                                 Int index) {
  if (matrices.size() == 1)
    return {AddressOp::create(b, matrices[0]),
            StrideOp::create(b, matrices[0], 0),
            StrideOp::create(b, matrices[0], 1)};
  int64_t half = llvm::size(matrices) / 2;
  return emitChoice(
      b, index < half,
      [&] { return search(b, matrices.take_front(half), index); },
      [&] { return search(b, matrices.drop_front(half), index - half); });
}

Matrix::Matrix(ImplicitLocOpBuilder &b, Value view) : b(b), argument(view) {
  while (
      isa_and_present<ClipOp, TakeOp, TransposeOp>(argument.getDefiningOp())) {
    if (auto clip = argument.getDefiningOp<ClipOp>()) {
      Value &end = ends[getDimension(clip.getAxis()) ^ transposed];
      end = end ? Int(b, end).min(clip.getEnd()) : Value(clip.getEnd());
    } else if (auto take = argument.getDefiningOp<TakeOp>()) {
      ids[getDimension(take.getAxis()) ^ transposed] = take.getIds();
    } else {
      transposed = !transposed;
    }
    argument = argument.getDefiningOp()->getOperand(0);
  }
  if (isa_and_present<UnpackOp, MetadataRowsOp>(argument.getDefiningOp())) {
    packing = argument.getDefiningOp();
    argument = packing->getOperand(0);
  }
  cycle = argument.getDefiningOp<CycleOp>();
  if (cycle) {
    argument = cycle.getSource();
  } else if (auto stack = argument.getDefiningOp<GroupOp>()) {
    group = stack.getGroup();
    argument = stack.getSource();
  } else if (auto choice = argument.getDefiningOp<SelectMatrixOp>()) {
    selected = search(b, choice->getOperands().drop_front(),
                      Int(b, choice.getIndex()));
    argument = choice.getFirst();
  }
}

Type Matrix::getElementType() const {
  return cast<MatrixType>(
             (packing ? packing->getResult(0) : argument).getType())
      .getElementType();
}

Matrix Matrix::transpose() const {
  Matrix result = *this;
  result.transposed = !transposed;
  std::swap(result.ends[0], result.ends[1]);
  std::swap(result.ids[0], result.ids[1]);
  return result;
}

Matrix Matrix::getUntaken() const {
  Matrix result = *this;
  for (int64_t dimension : {0, 1})
    if (isTaken(dimension))
      result.ids[dimension] = result.ends[dimension] = nullptr;
  return result;
}

Int Matrix::loadId(int64_t dimension, Int index) const {
  Matrix vector(b, ids[dimension]);
  Int size = getSize(dimension);
  Int id(b, LLVM::LoadOp::create(b, vector.getElementType(),
                                 vector.getAddress(index.min(size - 1))));
  // Read as unsigned, a negative id is past the end too.
  Int isNamed = id < getUntaken().getSize(dimension).resize(
                         vector.getElementType().getIntOrFloatBitWidth());
  Int isInside = isNamed & (index < size);
  return isInside.select(id.resize(32), Int(b, -1));
}

int64_t Matrix::getArgumentDimension(int64_t dimension) const {
  return (dimension ^ transposed) + (group ? 1 : 0);
}

Int Matrix::getSize(int64_t dimension) const {
  if (isClipped(dimension))
    return {b, ends[dimension]};
  if (isTaken(dimension))
    return Matrix(b, ids[dimension]).getSize(0);
  bool isRows = (dimension ^ transposed) == 0;
  if (cycle && !isRows)
    return {b, cycle.getType().getShape()[1]};
  if (auto scales = dyn_cast_or_null<UnpackOp>(packing))
    return {b, isRows ? scales.getRows() : scales.getColumns()};
  Int size(b,
           b.createOrFold<SizeOp>(argument, getArgumentDimension(dimension)));
  if (!packing)
    return size;
  return isRows ? size * kMetadataRows : size / kMetadataRows;
}

Int Matrix::getStride(int64_t dimension) const {
  dimension = getArgumentDimension(dimension);
  return {b, selected.empty() ? StrideOp::create(b, argument, dimension)
                              : selected[1 + dimension]};
}

Int Matrix::getByteStride(int64_t argumentDimension) const {
  Int stride =
      argumentDimension == contiguous
          ? Int(b, 1, b.getI64Type())
          : Int(b, selected.empty()
                       ? StrideOp::create(b, argument, argumentDimension)
                       : selected[1 + argumentDimension]);
  return stride *
         getByteWidth(cast<MatrixType>(argument.getType()).getElementType());
}

Int Matrix::contains(Int row, Int column) const {
  if (isTaken(0) || isTaken(1))
    return getUntaken().contains(isTaken(0) ? loadId(0, row) : row,
                                 isTaken(1) ? loadId(1, column) : column);
  Int rowIsInside = row < getSize(0);
  return rowIsInside & (column < getSize(1));
}

Value Matrix::getAddress(ArrayRef<Int> indices) const {
  SmallVector<Int, 3> all(indices);
  for (auto [dimension, index] : llvm::enumerate(all))
    if (ids[dimension])
      index = loadId(static_cast<int64_t>(dimension), index);
  if (transposed)
    std::swap(all[0], all[1]);
  if (cycle)
    all[1] = all[1] % cycle.getPeriod() + cycle.getFirst();
  Value byte = packing ? locateEntry(packing, all[0], all[1]) : Value();
  if (group)
    all.insert(all.begin(), Int(b, group));
  Value address =
      selected.empty() ? AddressOp::create(b, argument) : selected[0];
  // The outer indices come first, since they are what loops leave unchanged.
  for (auto [dimension, index] : llvm::enumerate(all)) {
    Int byteStride = getByteStride(dimension);
    address = addBytes(b, address, index.resize(64) * byteStride);
  }
  return byte ? addBytes(b, address, byte) : address;
}

Int Matrix::hasAlignedRows(int64_t bytes) const {
  Int zero(b, 0);
  Int address(
      b, LLVM::PtrToIntOp::create(b, b.getI64Type(), getAddress(zero, zero)));
  Int isAligned =
      (address | getByteStride(getArgumentDimension(0))) % bytes == 0;
  return isAligned & (getStride(1) == 1);
}

Int Matrix::hasWholeRuns(int64_t length) const {
  if (cycle && !transposed && cycle.getPeriod() % length != 0)
    return {b, 0, b.getI1Type()};
  return getSize(1) % length == 0;
}

Matrix Matrix::assumeContiguousRows() const {
  Matrix result = *this;
  result.contiguous = getArgumentDimension(1);
  return result;
}

Int Matrix::hasWholeWords() const {
  if (packing) {
    auto scales = dyn_cast<UnpackOp>(packing);
    return {b,
            scales && scales.getLayout() == ScaleLayout::Packed && !transposed,
            b.getI1Type()};
  }
  Int isAligned = hasAlignedRows(kWordBytes);
  return isAligned & hasWholeRuns(kWordBytes / getByteWidth(getElementType()));
}

Matrix Matrix::assumeWholeWords() const {
  return packing ? *this : assumeContiguousRows();
}

Int Matrix::isUnwritten() const {
  return {b, IsUnwrittenOp::create(b, argument)};
}

Int Matrix::isAligned() const { return {b, IsAlignedOp::create(b, argument)}; }

Value Matrix::getTensorMap(int64_t boxRows, int64_t boxColumns,
                           bool unswizzled) const {
  return TensorMapOp::create(b, argument, boxRows, boxColumns, unswizzled);
}

SmallVector<Value> Matrix::getCoordinates(Value row, Value column) const {
  if (group)
    return {column, row, group};
  return {column, row};
}

Value Matrix::getClampedAddress(Int row, Int column) const {
  row = row.min(getSize(0) - 1);
  return getAddress(row, column.min(getSize(1) - 1));
}
