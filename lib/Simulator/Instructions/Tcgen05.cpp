//===- Tcgen05.cpp - What the tcgen05 instructions share ------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tcgen05.h"

using namespace fp8gemm;
using namespace fp8gemm::sim;

void sim::requireTensorMemory(const Decoder &decoder) {
  decoder.requireTarget(
      {"sm_100a", "sm_100f", "sm_103a", "sm_103f", "sm_110a", "sm_110f"});
}

unsigned sim::decodeCtaGroup(Decoder &decoder) {
  requireTensorMemory(decoder);
  return 1 + decoder.requireOneOf({"cta_group::1", "cta_group::2"});
}

std::vector<Cta *> sim::ctasOfGroup(Cta &cta, unsigned ctaGroup) {
  cta.tensorMemory.noteCtaGroup(ctaGroup);
  if (ctaGroup == 1)
    return {&cta};
  Cta &peer = cta.peer();
  if (peer.numLiveWarps() == 0)
    fail("CTA ", peer.index, ", the other of the pair, has exited");
  if (peer.rank < cta.rank)
    return {&peer, &cta};
  return {&cta, &peer};
}

void sim::checkColumnAlignment(uint32_t column, unsigned alignment,
                               const char *what) {
  if (column % alignment != 0)
    fail(what, " must start at a multiple of ", alignment, " columns, not at ",
         column);
}

uint32_t TensorOperand::readColumn(const Warp &warp, unsigned lane,
                                   unsigned alignment, const char *what) const {
  TensorAddress start = in(warp, lane);
  if (start.lane != 0)
    fail(what, " must start at lane 0 of tensor memory, not ", start.lane);
  checkColumnAlignment(start.column, alignment, what);
  return start.column;
}

void PipelinedWork::claim(Cta &cta, TensorRegion region, TensorClaim claim) {
  Accessor who = warp.accessor();
  claim.line = who.line;
  claim.thread = warp.history.warp() * kWarpSize + lane;
  cta.tensorMemory.claim(region, claim);
  warp.copyQueues[lane].tensorCore.push([&cta, region, kind = claim.kind] {
    cta.tensorMemory.release(region, kind);
  });
}
