//===- Resources.h - What a schedule takes from an SM -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_SCHEDULE_RESOURCES_H
#define FP8GEMM_SCHEDULE_RESOURCES_H

#include "fp8gemm/Schedule/Plan.h"
#include "fp8gemm/Target/Target.h"

namespace mlir::fp8gemm {

/// Of the matrices that a math group's epilogue reads: so few that registers
/// can hold them throughout the main loop.
constexpr int64_t kMaxHoistedElements = 16 * kWarpsPerGroup * kWarpSize;
/// More are read without buffers. Each takes several tensor maps, of which a
/// kernel's parameters hold few.
constexpr int64_t kMaxBufferedMatrices = 2;

/// A cluster lies within one GPC, so clusters of more than two leave some SMs
/// unused.
template <typename Number>
Number countUsableSms(Number sms, const Schedule &schedule) {
  return schedule.getClusterSize() > 2 ? sms * 10 / 11 : sms;
}

/// The columns of each box in which a fragment passes through shared memory.
SmallVector<int64_t> getBoxWidths(int64_t columns, int64_t elementBytes);

// These take the problem as the schedule orients it.

/// The stores with which one warp writes its part of a tile.
int64_t countStores(const Problem &problem, const Schedule &schedule);
/// Whether the epilogue's matrices pass through the stores' buffers.
bool buffersReads(const Problem &problem, const Schedule &schedule);
/// Whether some of those can only be loaded after the main loop.
bool readsLate(const Problem &problem, const Schedule &schedule);
/// An estimate of the registers that a math thread needs.
int64_t estimateRegisters(const Problem &problem, const Schedule &schedule);
/// Whether ptxas may spill though the estimate fits. Such a schedule is legal,
/// but the selector avoids it.
bool isLikelyToSpill(const Problem &problem, const Schedule &schedule,
                     const Target &target);

/// What one CTA loads of the weights in one step.
int64_t countWeightBytes(const Problem &problem, const Schedule &schedule);

bool fitsRegisters(const Problem &problem, const Schedule &schedule,
                   const Target &target);
bool fitsSharedMemory(const Problem &problem, const Schedule &schedule,
                      const Target &target);
/// Whether a CTA of the next kernel, if that is alike, fits into the SM too.
bool leavesRoomForNextKernel(const Problem &problem, const Schedule &schedule,
                             const Target &target);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_SCHEDULE_RESOURCES_H
