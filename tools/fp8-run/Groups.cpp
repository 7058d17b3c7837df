//===- Groups.cpp - Random groups, and what they ask for ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Groups.h"

#include <algorithm>
#include <numeric>

namespace fp8gemm::run {

static constexpr int64_t kPaddingId = -1;

/// Splits `total` into `count` random parts. Of three or more, one is empty.
static std::vector<int64_t> split(int64_t total, int64_t count,
                                  Random &random) {
  std::vector<double> weights(count);
  for (double &weight : weights)
    weight = 0.25 + random.uniform();
  if (count >= 3)
    weights[random.bits() % count] = 0;
  std::partial_sum(weights.begin(), weights.end(), weights.begin());

  std::vector<int64_t> parts;
  parts.reserve(count);
  for (double weight : weights)
    parts.push_back(
        std::llround(weight / weights.back() * static_cast<double>(total)));
  std::adjacent_difference(parts.begin(), parts.end(), parts.begin());
  return parts;
}

static std::vector<int64_t> drawRowIds(int64_t m, int64_t count,
                                       Random &random) {
  std::vector<int64_t> ids(m, kPaddingId);
  int64_t first = 0, group = 0;
  for (int64_t runs : split(countBlocks(m, kGroupAlignment), count, random)) {
    int64_t end = std::min(first + runs * kGroupAlignment, m);
    if (end > first) {
      uint64_t lastRun = (end - 1) % kGroupAlignment + 1;
      auto padding = static_cast<int64_t>(random.bits() % lastRun);
      std::fill(ids.begin() + first, ids.begin() + end - padding, group);
    }
    first = end;
    ++group;
  }
  return ids;
}

static std::vector<int64_t> drawValues(const Workload &workload,
                                       Random &random) {
  const Groups &groups = workload.groups;
  int64_t m = workload.m;
  if (groups.kind == GroupKind::RowIds)
    return drawRowIds(m, groups.count, random);

  if (groups.kind == GroupKind::AlongK) {
    std::vector<int64_t> sizes =
        split(workload.k / kGroupAlignment, groups.count, random);
    for (int64_t &size : sizes)
      size *= kGroupAlignment;
    return sizes;
  }

  if (groups.kind == GroupKind::Masked) {
    int64_t typical = groups.expectedRows.value_or((m + 1) / 2);
    std::vector<int64_t> counts =
        split(typical * groups.count, groups.count, random);
    for (int64_t &count : counts)
      count = std::min(count, m);
    return counts;
  }

  std::vector<int64_t> counts = split(m - m / 32, groups.count, random);
  if (groups.kind == GroupKind::Ends)
    std::partial_sum(counts.begin(), counts.end(), counts.begin());
  return counts;
}

void drawGroups(const Workload &workload, Random &random, Matrix &values) {
  int64_t index = 0;
  for (int64_t value : drawValues(workload, random))
    values.setInteger(index++, value);
}

static std::vector<Segment> findRunsOfIds(const Workload &workload,
                                          const Matrix &ids) {
  std::vector<Segment> segments;
  for (int64_t row = 0, above = kPaddingId; row < workload.m; ++row) {
    int64_t id = ids.getInteger(row);
    if (id != kPaddingId && id == above)
      ++segments.back().endRow;
    else if (id != kPaddingId)
      segments.push_back({id, row, row + 1, 0, workload.k});
    above = id;
  }
  return segments;
}

std::vector<Segment> findSegments(const Workload &workload,
                                  const std::vector<Matrix> &arguments) {
  const Groups &groups = workload.groups;
  const Matrix *values = groups.values ? &arguments[*groups.values] : nullptr;
  if (values && groups.kind == GroupKind::RowIds)
    return findRunsOfIds(workload, *values);

  std::vector<Segment> segments;
  Segment previous;
  for (int64_t group = 0; group < groups.count; ++group) {
    Segment segment = {group, 0, workload.m, 0, workload.k};
    int64_t value = values ? values->getInteger(group) : workload.m;
    if (groups.kind == GroupKind::AlongK) {
      segment.firstK = previous.endK;
      segment.endK = previous.endK + value;
    } else {
      segment.firstRow = groups.kind == GroupKind::Masked ? 0 : previous.endRow;
      segment.endRow =
          groups.kind == GroupKind::Ends ? value : segment.firstRow + value;
    }
    if (segment.getRows() > 0)
      segments.push_back(segment);
    previous = segment;
  }
  return segments;
}

} // namespace fp8gemm::run
