//===- Overlap.cpp - Whether strided tensors share memory -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// Two elements coincide if a sum of strides, each taken a bounded number of
// times, equals a distance. That is a knapsack problem, but the views that
// occur in practice leave only a few choices for each stride.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Overlap.h"

#include <algorithm>
#include <numeric>

namespace fp8gemm::runtime {

/// Far above any memory, and low enough that sums of spans cannot overflow.
static constexpr int64_t kMaxSpanBytes = int64_t(1) << 60;
static constexpr int kMaxSearchSteps = 1 << 16;

namespace {

/// `stride`, taken from 0 to `maxCount` times.
struct Step {
  int64_t stride;
  int64_t maxCount;
};

/// Decides whether some steps can add up to a distance.
class StepSum {
public:
  void add(int64_t stride, int64_t maxCount) {
    if (stride == 0 || maxCount == 0)
      return;
    int index = numSteps++;
    for (; index > 0 && steps[index - 1].stride > stride; --index)
      steps[index] = steps[index - 1];
    steps[index] = {stride, maxCount};
  }

  bool mayReach(int64_t distance) {
    mergeSteps();
    reach[0] = divisor[0] = 0;
    for (int i = 0; i < numSteps; ++i) {
      reach[i + 1] = reach[i] + steps[i].stride * steps[i].maxCount;
      divisor[i + 1] = std::gcd(divisor[i], steps[i].stride);
    }
    return search(numSteps, distance);
  }

private:
  /// A step that fills the gaps of a multiple of itself absorbs that multiple.
  void mergeSteps() {
    int kept = 0;
    for (int i = 0; i < numSteps; ++i) {
      Step step = steps[i];
      if (kept > 0) {
        Step &smaller = steps[kept - 1];
        int64_t ratio = step.stride / smaller.stride;
        if (step.stride % smaller.stride == 0 &&
            smaller.maxCount >= ratio - 1) {
          smaller.maxCount += step.maxCount * ratio;
          continue;
        }
      }
      steps[kept++] = step;
    }
    numSteps = kept;
  }

  /// Tries the `count` smallest steps, the largest of them first.
  bool search(int count, int64_t distance) {
    if (--budget < 0 || distance == 0)
      return true;
    if (distance < 0 || distance > reach[count] ||
        distance % divisor[count] != 0)
      return false;
    Step step = steps[count - 1];
    int64_t most = std::min(step.maxCount, distance / step.stride);
    for (int64_t taken = most;
         taken >= 0 && distance - taken * step.stride <= reach[count - 1];
         --taken)
      if (search(count - 1, distance - taken * step.stride))
        return true;
    return false;
  }

  /// Two regions, each with a step for the bytes within an element.
  static constexpr int kMaxSteps = 2 * (kMaxRank + 1);

  /// By rising stride.
  Step steps[kMaxSteps];
  /// The largest sum and the common divisor of the first i steps.
  int64_t reach[kMaxSteps + 1];
  int64_t divisor[kMaxSteps + 1];
  int numSteps = 0;
  int budget = kMaxSearchSteps;
};

} // namespace

static bool isEmpty(const MemoryRegion &region) {
  for (int d = 0; d < region.rank; ++d)
    if (region.sizes[d] == 0)
      return true;
  return false;
}

std::optional<int64_t> getSpanBytes(const MemoryRegion &region) {
  if (isEmpty(region))
    return 0;
  int64_t span = 1;
  for (int d = 0; d < region.rank; ++d) {
    int64_t extent = 0;
    if (__builtin_mul_overflow(region.sizes[d] - 1, region.strides[d],
                               &extent) ||
        __builtin_add_overflow(span, extent, &span))
      return std::nullopt;
  }
  uint64_t end = 0;
  if (__builtin_mul_overflow(span, region.elementBytes, &span) ||
      span > kMaxSpanBytes ||
      __builtin_add_overflow(region.address, span, &end))
    return std::nullopt;
  return span;
}

/// Whether it is a matrix whose rows, or whose columns, follow one another.
static bool isPlainMatrix(const MemoryRegion &region) {
  auto runsAlong = [&](int d) {
    return region.strides[d] == 1 && region.strides[1 - d] >= region.sizes[d];
  };
  return region.rank == 2 && (runsAlong(1) || runsAlong(0));
}

bool overlapsItself(const MemoryRegion &region) {
  if (isEmpty(region) || isPlainMatrix(region))
    return false;
  // Let d be the first dimension in which the two elements' indices differ.
  // There the difference is from 1 to size - 1, and in later dimensions from
  // 1 - size to size - 1. Shift each range to start at 0.
  for (int d = 0; d < region.rank; ++d) {
    if (region.sizes[d] == 1)
      continue;
    if (region.strides[d] == 0)
      return true;
    StepSum sum;
    sum.add(region.strides[d], region.sizes[d] - 2);
    int64_t distance = -region.strides[d];
    for (int later = d + 1; later < region.rank; ++later) {
      if (region.strides[later] == 0)
        continue;
      sum.add(region.strides[later], 2 * (region.sizes[later] - 1));
      distance += region.strides[later] * (region.sizes[later] - 1);
    }
    if (distance >= 0 && sum.mayReach(distance))
      return true;
  }
  return false;
}

bool overlap(const MemoryRegion &first, const MemoryRegion &second) {
  int64_t firstSpan = getSpanBytes(first).value_or(0);
  int64_t secondSpan = getSpanBytes(second).value_or(0);
  if (firstSpan == 0 || secondSpan == 0 ||
      first.address + firstSpan <= second.address ||
      second.address + secondSpan <= first.address)
    return false;

  // Step forward from the start of one and backward from the end of the other.
  StepSum sum;
  for (const MemoryRegion *region : {&first, &second}) {
    sum.add(1, region->elementBytes - 1);
    for (int d = 0; d < region->rank; ++d)
      if (region->sizes[d] > 1)
        sum.add(region->strides[d] * region->elementBytes,
                region->sizes[d] - 1);
  }
  uint64_t lastByte = second.address + secondSpan - 1;
  return sum.mayReach(static_cast<int64_t>(lastByte - first.address));
}

} // namespace fp8gemm::runtime
