//===- BufferedReads.h - Fetch the epilogue's matrices ahead ----*- C++ -*-===//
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
/// Gives the fetch of each batch of reads that the ring has room for.
SmallVector<FetchReadsOp> bufferReads(ForEachTileOp tiles,
                                      ArrayRef<Value> ring);

/// Works out where the reads of `fetch` lie before `op` does anything.
void locateReadsBefore(FetchReadsOp fetch, Operation *op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_TRANSFORMS_PIPELINING_BUFFEREDREADS_H
