//===- BufferedReads.h - Load the epilogue's matrices ahead -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_TRANSFORMS_PIPELINING_BUFFEREDREADS_H
#define FP8GEMM_LIB_TRANSFORMS_PIPELINING_BUFFEREDREADS_H

#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

/// Moves the reads of a math group's tile in front of `mainLoop`, if they take
/// few registers. Says whether it did.
bool hoistSmallReads(ForEachTileOp tiles, scf::ForOp mainLoop);

/// Sends the reads through the `ring` of buffers that the tile's stores use.
/// Gives the load of each batch of reads that the ring has room for.
SmallVector<LoadInputsOp> bufferReads(ForEachTileOp tiles, ArrayRef<Value> ring,
                                      Value queue);

/// Works out where the reads of `load` lie before `op` does anything.
void locateReadsBefore(LoadInputsOp load, Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_PIPELINING_BUFFEREDREADS_H
