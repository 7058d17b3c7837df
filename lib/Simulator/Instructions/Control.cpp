//===- Control.cpp - Branches, exits and registers' budget ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "InstructionSet.h"

#include <algorithm>

using namespace fp8gemm::sim;

static Action decodeBranch(Decoder &decoder) {
  decoder.accept("uni");
  return [target = decoder.label(0)](Warp &warp, LaneMask lanes) {
    warp.jump(lanes, target);
  };
}

static Action decodeIndexedBranch(Decoder &decoder) {
  decoder.accept("uni");
  auto index = decoder.use<uint32_t>(0);
  return
      [index, targets = decoder.branchTargets(1)](Warp &warp, LaneMask lanes) {
        warp.forEachLane(lanes, [&](unsigned lane) {
          uint32_t i = warp.registers.get(index, lane);
          if (i >= targets.size())
            fail("index ", i, " is beyond the ", targets.size(), " targets");
          warp.jump(1u << lane, targets[i]);
        });
      };
}

static Action decodeExit(Decoder &decoder) {
  decoder.accept("uni");
  return [](Warp &warp, LaneMask lanes) { warp.exit(lanes); };
}

static Action decodeTrap(Decoder &) {
  return [](Warp &, LaneMask) { fail("the kernel trapped"); };
}

static Action decodeNanosleep(Decoder &decoder) {
  decoder.require("u32");
  decoder.use<uint32_t>(0);
  return noEffect();
}

/// The previous kernel has always ended, but a warp may not rely on that.
static Action decodeGridDependency(Decoder &decoder) {
  if (decoder.requireOneOf({"wait", "launch_dependents"}) != 0)
    return [](Warp &warp, LaneMask) {
      Launch &launch = warp.cta.cluster.launch;
      launch.trace.hasWaited &=
          !launch.config.dependent || warp.history.followsPreviousKernel();
    };
  return [](Warp &warp, LaneMask) {
    warp.history.awaitPreviousKernel();
    warp.cta.cluster.launch.awaitedPreviousKernel = true;
  };
}

/// The most registers with which a thread can start; 0 if the kernel's bounds
/// do not say, in which case ptxas ignores setmaxnreg.
static unsigned registersAtEntry(const syntax::LaunchBounds &bounds) {
  constexpr uint64_t kRegistersPerSm = 65536, kMaxPerThread = 256;
  uint64_t threads = std::max(bounds.requiredThreads, bounds.maxThreads);
  if (threads == 0 && bounds.maxRegisters == 0)
    return 0;
  uint64_t limit = kMaxPerThread;
  if (bounds.maxRegisters != 0)
    limit = std::min(limit, alignTo(bounds.maxRegisters, 8));
  if (threads != 0) {
    threads = alignTo(threads, uint64_t{kWarpsPerGroup} * kWarpSize) *
              std::max<uint64_t>(bounds.minCtasPerSm, 1);
    limit = std::min(limit, kRegistersPerSm / threads / 8 * 8);
  }
  return limit;
}

static Action decodeSetMaxRegisters(Decoder &decoder) {
  bool grow = decoder.requireOneOf({"inc", "dec"}) == 0;
  for (std::string_view modifier : {"sync", "aligned", "u32"})
    decoder.require(modifier);
  unsigned wanted = decoder.immediate(0, 24, 256);
  if (wanted % 8 != 0)
    fail("the count must be a multiple of 8");

  return [=](Warp &warp, LaneMask lanes) {
    unsigned atEntry = registersAtEntry(warp.kernel.bounds);
    if (!warp.convergeWholeWarp(lanes) || atEntry == 0)
      return;
    unsigned held = warp.registerLimit != 0 ? warp.registerLimit : atEntry;
    // ptxas may start a kernel with fewer registers than its bounds allow.
    if (grow ? wanted < warp.registerLimit : wanted > held)
      fail("the warp has ", held, " registers, so ", wanted, " is no ",
           grow ? "increase" : "decrease");
    Cta &cta = warp.cta;
    if (wanted > held + cta.spareRegisters)
      return warp.park(lanes, [&cta, missing = wanted - held] {
        return concat("for ", missing, " more registers, with ",
                      cta.spareRegisters, " free in the CTA");
      });
    cta.spareRegisters += held - wanted;
    warp.registerLimit = wanted;
    cta.wake();
  };
}

void fp8gemm::sim::addControlInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"bra", decodeBranch},
      {"brx.idx", decodeIndexedBranch},
      {"ret", decodeExit},
      {"exit", decodeExit},
      {"trap", decodeTrap},
      {"nanosleep", decodeNanosleep},
      {"griddepcontrol", decodeGridDependency},
      {"setmaxnreg", decodeSetMaxRegisters},
  });
}
