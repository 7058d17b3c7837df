//===- Warp.cpp - 32 threads, and where each of them is -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Warp.h"

#include "Cluster.h"

#include <algorithm>
#include <utility>

using namespace fp8gemm::sim;

Warp::Warp(Cta &cta, unsigned index, Row *rows)
    : cta(cta), kernel(cta.cluster.launch.kernel), index(index),
      registers(rows), local(size_t{kernel.localBytes} * kWarpSize, 0xff),
      asyncRegisters(kernel.numRows),
      history(cta.rank * cta.cluster.launch.warpsPerCta() + index,
              cta.cluster.launch.warpsPerCluster()) {
  const Launch &launch = cta.cluster.launch;
  const runtime::LaunchConfig &config = launch.config;
  unsigned numLanes = std::min(kWarpSize, config.block - index * kWarpSize);
  live = kAllLanes >> (kWarpSize - numLanes);
  addPath(0, live);

  // A register that was never written reads as NaN.
  std::memset(rows, 0xff, kernel.numRows * sizeof(Row));
  ThreadPosition position{0,
                          config.block,
                          cta.index,
                          config.grid,
                          config.cluster,
                          static_cast<uint32_t>(launch.options.smCount),
                          config.sharedBytes};
  for (const Preset &preset : kernel.presets) {
    rows[preset.row].fill(preset.value);
    for (unsigned lane = 0; preset.ofThread && lane < kWarpSize; ++lane) {
      position.thread = index * kWarpSize + lane;
      rows[preset.row][lane] += preset.ofThread(position);
    }
  }
}

void Warp::addPath(uint32_t at, LaneMask lanes, WaitReason reason) {
  auto it = std::find_if(paths.begin(), paths.end(),
                         [&](const Path &path) { return path.pc >= at; });
  if (it == paths.end() || it->pc != at) {
    paths.insert(it, {at, lanes, std::move(reason)});
    return;
  }
  // The newcomers may be what the others were parked for.
  it->lanes |= lanes;
  it->waitReason = nullptr;
}

bool Warp::canRun() const {
  return std::any_of(paths.begin(), paths.end(),
                     [](const Path &path) { return !path.waitReason; });
}

void Warp::wake() {
  failedPolls = 0;
  for (Path &path : paths)
    path.waitReason = nullptr;
}

void Warp::run(unsigned budget, uint64_t choice) {
  unsigned executed = 0;
  try {
    if (size_t first = choice % paths.size(); !paths[first].waitReason)
      executed += runPath(first, budget);
    for (size_t i = 0; i < paths.size() && executed < budget;) {
      if (paths[i].waitReason) {
        ++i;
        continue;
      }
      executed += runPath(i, budget - executed);
      i = 0;
    }
  } catch (const Error &error) {
    fail(locate(instruction()), error.what());
  }
  // Going through the lanes one by one costs several steps.
  cta.cluster.launch.steps += executed + std::exchange(laneVisits, 0) / 4;
}

/// Runs a path until it branches, parks, exits or catches up with the next.
unsigned Warp::runPath(size_t pathIndex, unsigned budget) {
  pc = paths[pathIndex].pc;
  active = paths[pathIndex].lanes;
  auto next = paths.erase(paths.begin() + static_cast<ptrdiff_t>(pathIndex));
  if (next != paths.end())
    budget = std::min(budget, next->pc - pc);

  unsigned executed = 0;
  for (branched = false; executed < budget && active != 0 && !branched;
       ++executed, ++pc) {
    const Instruction &current = instruction();
    LaneMask lanes = active;
    if (current.guard)
      lanes &= registers.lanesWhere(*current.guard);
    if (lanes == 0)
      continue;
    asyncRegisters.check(current);
    current.action(*this, lanes);
  }
  if (active != 0)
    addPath(pc, active);
  return executed;
}

void Warp::jump(LaneMask lanes, uint32_t target) {
  addPath(target, lanes);
  active &= ~lanes;
  branched = true;
}

void Warp::park(LaneMask lanes, WaitReason reason) {
  addPath(pc, lanes, std::move(reason));
  active &= ~lanes;
}

void Warp::exit(LaneMask lanes) {
  live &= ~lanes;
  active &= ~lanes;
  // Barriers no longer wait for these lanes.
  cta.cluster.wake();
  if (live == 0)
    cta.noteWarpExit();
}

bool Warp::converge(LaneMask lanes, LaneMask needed) {
  if ((lanes & ~needed) != 0)
    fail("lanes ", Hex{lanes & ~needed}, " are not in the member mask ",
         Hex{needed});
  LaneMask missing = needed & live & ~lanes;
  if (missing != 0)
    park(lanes, [missing] {
      return concat("for lanes ", Hex{missing}, " of its warp");
    });
  return missing == 0;
}

bool Warp::convergeWholeWarp(LaneMask lanes) {
  if (live != kAllLanes)
    fail("needs all 32 lanes, but lanes ", Hex{~live}, " have exited");
  return converge(lanes);
}

std::string Warp::locate(const Instruction &instruction) const {
  return concat("CTA ", cta.index, ", warp ", index,
                currentLane ? concat(", lane ", *currentLane) : "", ", line ",
                instruction.line, ": ", instruction.opcode, ": ");
}

std::string Warp::describePaths() const {
  std::string text;
  for (const Path &path : paths) {
    text += concat("\n  CTA ", cta.index, ", warp ", index);
    if (path.lanes != kAllLanes)
      text += concat(", lanes ", Hex{path.lanes});
    text += concat(", line ", kernel.instructions[path.pc].line, ": ",
                   path.waitReason ? "waits " + path.waitReason() : "runs");
  }
  return text;
}
