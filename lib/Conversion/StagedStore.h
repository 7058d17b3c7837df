//===- StagedStore.h - A store through shared memory ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_STAGEDSTORE_H
#define FP8GEMM_LIB_CONVERSION_STAGEDSTORE_H

#include "TilePatterns.h"

namespace mlir::fp8gemm {

/// One warp's 16 rows of a fragment on their way to memory. They pass through
/// a box in shared memory that lies as the matrix does, transposed or not, and
/// is swizzled as the tensor map expects.
class StagedStore {
public:
  struct Place {
    Value destination, row, column, buffer;
  };

  StagedStore(ImplicitLocOpBuilder &b, StartStoreOp op)
      : StagedStore(b, op,
                    {op.getDestination(), op.getRow(), op.getColumn(),
                     op.getBuffer()}) {}
  /// A store like `op`, at another place.
  StagedStore(ImplicitLocOpBuilder &b, StartStoreOp op, const Place &place);

  void stage(ValueRange values);
  /// Sends the box on its way, as fast as the destination allows.
  void send();
  /// Whether the copy engine can take the box.
  Int fitsBulk();
  void sendInBulk();

private:
  Value getAddress(Int boxRow, Int boxColumn, int64_t moreRows = 0,
                   int64_t moreColumns = 0);
  void stageHalves(ValueRange values);
  Int hasWholePieces();
  Int endsInGroup();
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

/// Replaces each `async.send_held`, and leaves the held stores only their
/// buffers to fill.
LogicalResult lowerHeldStores(KernelOp kernel);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_STAGEDSTORE_H
