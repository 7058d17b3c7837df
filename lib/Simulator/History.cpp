//===- History.cpp - What is known to have happened before ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "History.h"

#include "Error.h"

#include <algorithm>

using namespace fp8gemm::sim;

void History::include(const History &other) {
  warps.resize(std::max(warps.size(), other.warps.size()));
  for (size_t i = 0; i < other.warps.size(); ++i) {
    Times &mine = warps[i];
    const Times &theirs = other.warps[i];
    mine.known = std::max(mine.known, theirs.known);
    mine.sharedFenced = std::max(mine.sharedFenced, theirs.sharedFenced);
    mine.globalFenced = std::max(mine.globalFenced, theirs.globalFenced);
  }
  hasAwaitedKernel |= other.hasAwaitedKernel;
}

WarpHistory::WarpHistory(unsigned warp, unsigned warpsInCluster) : own(warp) {
  warps.resize(warpsInCluster);
  warps[own].known = 1;
}

void WarpHistory::releaseTo(History &barrier) {
  barrier.include(*this);
  ++warps[own].known;
}

void WarpHistory::fenceShared(unsigned first, unsigned count) {
  for (unsigned i = first; i < first + count; ++i)
    warps[i].sharedFenced = warps[i].known;
  ++warps[own].known;
}

void WarpHistory::fenceGlobal() {
  for (Times &times : warps)
    times.globalFenced = times.known;
  ++warps[own].known;
}

void GenericAccesses::record(Access kind, Accessor who) {
  Entry latest{static_cast<uint16_t>(who.history->warp()), kind,
               who.history->time(), who.line};
  for (Entry &entry : entries) {
    if (entry.warp == latest.warp && entry.kind == kind) {
      entry = latest;
      return;
    }
  }
  entries.push_back(latest);
}

std::string GenericAccesses::findMissingFence(Space space, Access kind,
                                              Accessor who) const {
  for (const Entry &entry : entries)
    if ((kind == Access::Write || entry.kind == Access::Write) &&
        !who.history->isFenced(space, entry.warp, entry.time))
      return concat("with no fence.proxy.async after the ",
                    entry.kind == Access::Read ? "read" : "write", " of line ",
                    entry.line);
  return {};
}
