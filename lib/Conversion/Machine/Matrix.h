//===- Matrix.h - Addresses in a view of global memory ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_MACHINE_MATRIX_H
#define FP8GEMM_CONVERSION_MACHINE_MATRIX_H

#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

constexpr int64_t kWordBytes = 4;

/// Of a row's word of scales within a swizzled tile.
Int getWordOffset(Int row);

/// A matrix argument of the kernel, or a view of one.
class Matrix {
public:
  Matrix(ImplicitLocOpBuilder &b, Value view);

  Type getElementType() const;
  /// Whether the view's rows are the argument's columns.
  bool isTransposed() const { return transposed; }
  Matrix transpose() const;
  /// Whether the argument holds packed or swizzled scales, or metadata.
  bool isPacked() const { return packing != nullptr; }
  /// Where the view is clipped, if it is.
  Int getSize(int64_t dimension) const;
  Int getStride(int64_t dimension) const;
  bool isClipped(int64_t dimension) const {
    return static_cast<bool>(ends[dimension]);
  }
  /// Whether ids name the view's rows or its columns.
  bool isTaken(int64_t dimension) const {
    return static_cast<bool>(ids[dimension]);
  }
  /// The view without those ids and its clipping.
  Matrix getUntaken() const;
  /// What `index` is in that view, or -1 if it names nothing or is clipped.
  Int loadId(int64_t dimension, Int index) const;
  Int contains(Int row, Int column) const;
  Value getAddress(ArrayRef<Int> indices) const;
  Value getAddress(Int row, Int column) const {
    return getAddress({row, column});
  }
  /// The address of the element that is nearest to `[row, column]`.
  Value getClampedAddress(Int row, Int column) const;

  /// Whether each row is contiguous, and starts at a multiple of `bytes`.
  Int hasAlignedRows(int64_t bytes) const;
  /// Whether each aligned run of a row is whole, and adjacent in the argument.
  Int hasWholeRuns(int64_t length) const;
  /// This matrix, for code that runs only where its rows are contiguous.
  Matrix assumeContiguousRows() const;
  /// Whether each row consists of whole and aligned words of 32 bits.
  Int hasWholeWords() const;
  /// This matrix, for code that runs only where that holds.
  Matrix assumeWholeWords() const;
  /// Whether it is the caller's, and no kernel of this call has written it.
  Int isUnwritten() const;

  // For TMA, which sees neither clipping nor transposing.
  Int isAligned() const;
  Value getTensorMap(int64_t boxRows, int64_t boxColumns,
                     bool unswizzled = false) const;
  SmallVector<Value> getCoordinates(Value row, Value column) const;

private:
  int64_t getArgumentDimension(int64_t dimension) const;
  Int getByteStride(int64_t argumentDimension) const;

  ImplicitLocOpBuilder &b;
  Value argument;
  bool transposed = false;
  /// Null unless the view is one group of `argument`.
  Value group;
  std::array<Value, 3> ends, ids;
  /// The op through which the view sees packed scales or metadata, if any.
  Operation *packing = nullptr;
  /// Null unless the view repeats some of the argument's columns.
  mutable CycleOp cycle;
  /// The address and the strides of a matrix that is chosen at run time.
  SmallVector<Value, 3> selected;
  /// The argument's dimension whose stride is known to be 1, if any.
  int64_t contiguous = -1;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_MACHINE_MATRIX_H
