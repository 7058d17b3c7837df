//===- Cluster.cpp - Schedules warps and asynchronous work ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"

#include <memory>

using namespace fp8gemm::sim;

/// A warp runs for up to this many instructions at a time.
constexpr unsigned kMaxTimeSlice = 1024;
/// Asynchronous work mostly completes when no warp can run, so that a missing
/// wait shows. Once in this many slices it completes early.
constexpr unsigned kEarlyCompletionPeriod = 32;

Cta::Cta(Cluster &cluster, uint32_t index, Row *rows)
    : cluster(cluster), index(index),
      rank(index % cluster.launch.config.cluster),
      shared(cluster.launch.kernel, cluster.launch.config.sharedBytes),
      liveWarps(cluster.launch.warpsPerCta()) {
  size_t rowsPerWarp = cluster.launch.kernel.numRows;
  for (unsigned warp = 0; warp < liveWarps; ++warp)
    warps.emplace_back(*this, warp, rows + warp * rowsPerWarp);
}

void Cta::wake() {
  for (Warp &warp : warps)
    warp.wake();
}

void Cta::noteWarpExit() {
  if (--liveWarps != 0)
    return;
  if (uint32_t columns = tensorMemory.numAllocatedColumns())
    fail("the CTA exits with ", columns,
         " columns of tensor memory that no tcgen05.dealloc has freed");
  if (tensorMemory.isPaired() &&
      peer().tensorMemory.requests().size() > tensorMemory.requests().size())
    fail("the CTA exits before it has joined the other CTA of its pair in "
         "allocating or freeing tensor memory");
  for (Warp &warp : warps) {
    if (warp.mmas.size() != 0)
      fail("the CTA exits while an MMA of warp ", warp.index,
           " is still reading its shared memory");
    for (CopyQueues &queues : warp.copyQueues) {
      if (queues.bulkReads.size() != 0)
        fail("the CTA exits while a bulk store of warp ", warp.index,
             " is still reading its shared memory");
      queues.bulkWrites.completeOperations(queues.bulkWrites.numIssued());
    }
  }
}

void Cta::checkRunning() const {
  if (liveWarps == 0)
    fail("accesses the shared memory of CTA ", index, ", which has exited");
}

Cta &Cta::peer() {
  if (cluster.launch.config.cluster % 2 != 0)
    fail("a pair of CTAs needs a cluster of even size");
  return cluster.ctas[rank ^ 1];
}

Mbarrier &Cta::getMbarrier(uint32_t offset) {
  checkRunning();
  auto it = mbarriers.find(offset);
  if (it == mbarriers.end())
    fail("CTA ", index, " has initialized no mbarrier at ",
         cluster.launch.kernel.describeShared(offset));
  return it->second;
}

Cluster::Cluster(Launch &launch, uint32_t firstCta, Row *rows)
    : launch(launch) {
  size_t rowsPerCta = size_t{launch.kernel.numRows} * launch.warpsPerCta();
  for (uint32_t rank = 0; rank < launch.config.cluster; ++rank) {
    Cta &cta =
        ctas.emplace_back(*this, firstCta + rank, rows + rank * rowsPerCta);
    for (Warp &warp : cta.warps)
      warps.push_back(&warp);
    // Even an empty kernel must reach the step limit in a huge grid.
    launch.steps += rowsPerCta + launch.config.sharedBytes / 64 +
                    launch.warpsPerCta() * (100 + launch.kernel.localBytes / 4);
  }
}

void Cluster::wake() {
  for (Cta &cta : ctas)
    cta.wake();
}

void Cluster::completeLater(const Warp &warp, Completion completion) {
  // Like the hardware's, this queue is finite.
  if (inFlight.size() == kMaxInFlight)
    completeOne();
  inFlight.push_back({&warp, &warp.instruction(), std::move(completion)});
}

void Cluster::completeOne() {
  std::swap(inFlight[launch.random() % inFlight.size()], inFlight.back());
  AsyncOperation operation = std::move(inFlight.back());
  inFlight.pop_back();
  try {
    operation.completion();
  } catch (const Error &error) {
    fail(operation.warp->locate(*operation.instruction), "as it completes, ",
         error.what());
  }
}

Warp *Cluster::pickWarp() {
  size_t i = launch.random() % warps.size();
  for (size_t tried = 0; tried < warps.size(); ++tried) {
    if (warps[i]->canRun())
      return warps[i];
    i = i + 1 == warps.size() ? 0 : i + 1;
  }
  return nullptr;
}

std::string Cluster::describeWarps() const {
  std::string text;
  for (const Warp *warp : warps)
    text += warp->describePaths();
  return text;
}

void Cluster::run() {
  while (true) {
    if (launch.steps > launch.options.stepLimit)
      fail("gave up at the limit of ", launch.options.stepLimit,
           " steps: the kernel loops forever or is too large to simulate",
           describeWarps());
    Warp *warp = pickWarp();
    if (!warp && inFlight.empty())
      break;
    if (warp) {
      unsigned slice = 1 + launch.random() % kMaxTimeSlice;
      warp->run(slice, launch.random());
    }
    if (!inFlight.empty() &&
        (!warp || launch.random() % kEarlyCompletionPeriod == 0))
      completeOne();
  }
  if (std::string waiting = describeWarps(); !waiting.empty())
    fail("deadlock", waiting);
}

void fp8gemm::sim::runGrid(Launch &launch) {
  const runtime::LaunchConfig &config = launch.config;
  // Not zeroed: each warp fills its own part.
  std::unique_ptr<Row[]> rows(new Row[size_t{launch.kernel.numRows} *
                                      launch.warpsPerCta() * config.cluster]);
  for (uint32_t first = 0; first < config.grid; first += config.cluster)
    Cluster(launch, first, rows.get()).run();
  // The next kernel would wait for this one, but not for the previous one.
  if (config.dependent && !launch.awaitedPreviousKernel)
    fail("a dependent launch ends without griddepcontrol.wait");
}
