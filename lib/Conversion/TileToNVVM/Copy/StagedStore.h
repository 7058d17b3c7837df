//===- StagedStore.h - A store through shared memory ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGEDSTORE_H
#define FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGEDSTORE_H

#include "TileToNVVM/Copy/StagingBox.h"

namespace mlir::fp8gemm {

/// A box on its way to global memory.
class StagedStore : public StagingBox {
public:
  StagedStore(ImplicitLocOpBuilder &b, AsyncStoreOp op)
      : StagedStore(b, op,
                    {op.getDestination(), op.getRow(), op.getColumn(),
                     op.getBuffer()}) {}
  /// A store like `op`, at another place.
  StagedStore(ImplicitLocOpBuilder &b, AsyncStoreOp op, const Place &place)
      : StagingBox(b, place, op.getValue().getType()), op(op) {}

  /// Sends the box on its way, as fast as the destination allows.
  void send();
  /// Whether TMA can take the box.
  Int fitsBulk();
  void sendInBulk();

private:
  Int hasWholeRows();
  Int hasWholePieces();
  Int endsInGroup();
  void sendByLanes(int64_t width);

  AsyncStoreOp op;
};

/// Lowers a queue of loads or of stores.
LogicalResult lowerQueue(QueueOp queue);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILETONVVM_COPY_STAGEDSTORE_H
