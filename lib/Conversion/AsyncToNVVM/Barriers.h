//===- Barriers.h - What channels are made of -------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_ASYNCTONVVM_BARRIERS_H
#define FP8GEMM_CONVERSION_ASYNCTONVVM_BARRIERS_H

#include "Machine/Machine.h"
#include "Machine/Variables.h"

namespace mlir::fp8gemm {

/// An array of mbarriers in shared memory.
class Barriers {
public:
  Barriers() = default;
  /// Allocates and initializes them at `b`, which stands before the roles part.
  Barriers(ImplicitLocOpBuilder &b, int64_t count, Value arrivals);

  Value get(ImplicitLocOpBuilder &b, Int index) const;

private:
  Value base;
};

/// Where a thread stands in a ring of slots. The phase flips each time that it
/// has gone round.
struct RingPosition {
  RingPosition() = default;
  RingPosition(ImplicitLocOpBuilder &b, int64_t stages)
      : stages(stages), stage(b), phase(b) {}

  void advance(ImplicitLocOpBuilder &b) const;

  int64_t stages = 0;
  Variable stage, phase;
};

/// Makes the initialized barriers visible to every thread that may use them.
void publishBarriers(ImplicitLocOpBuilder &b);
void arrive(ImplicitLocOpBuilder &b, Value barrier);
/// Arrives, and keeps the phase open until copies have delivered `bytes`.
void arriveExpecting(ImplicitLocOpBuilder &b, Value barrier, int64_t bytes);
/// Waits until the phase of this parity has completed.
void awaitPhase(ImplicitLocOpBuilder &b, Value barrier, Value parity);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_ASYNCTONVVM_BARRIERS_H
