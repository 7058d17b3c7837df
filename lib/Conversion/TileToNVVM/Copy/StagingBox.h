//===- StagingBox.h - A warp's rows in shared memory ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGINGBOX_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGINGBOX_H

#include "TileToNVVM/TilePatterns.h"

namespace mlir::fp8gemm {

/// One warp's 16 rows of a fragment, between its registers and global memory.
/// They lie in shared memory as the matrix does, transposed or not, and are
/// swizzled as the tensor map expects.
class StagingBox {
public:
  /// Of the fragment.
  struct Place {
    Value matrix, row, column, buffer;
  };

  StagingBox(ImplicitLocOpBuilder &b, const Place &place,
             RankedTensorType tile);

  void write(ValueRange values);
  SmallVector<Value> read();

protected:
  Value getAddress(Int boxRow, Int boxColumn, int64_t moreRows = 0,
                   int64_t moreColumns = 0);
  /// The lanes copy the box, each `width` elements at a time. They `load` up to
  /// `inFlight` of those, by their row and column in it, before they `store`.
  void copyByLanes(int64_t width, int64_t inFlight,
                   function_ref<Value(Int, Int)> load,
                   function_ref<void(Value, Int, Int)> store);

  ImplicitLocOpBuilder &b;
  ThreadLayout layout;
  bool isTransposed;
  /// These describe the memory, and not the fragment.
  Matrix matrix;
  Int row, column;
  int64_t rows = kWarpRows, columns, elementBytes;
  Value box;

private:
  int64_t getWidth() const { return isTransposed ? rows : columns; }
  bool movesMatrices();
  int64_t countElementsAtOnce();
  Value locate(int64_t element);
  NVVM::MMALayout getMatrixLayout() const {
    return isTransposed ? NVVM::MMALayout::col : NVVM::MMALayout::row;
  }
};

/// Replaces each `async.load_inputs` of the queue.
LogicalResult lowerInputLoads(QueueOp queue);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGINGBOX_H
