//===- Tcgen05Copy.cpp - From shared to tensor memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Row r of the source goes to lane r, four bytes to a column; 32 rows go to
// each quarter of the lanes. Each CTA of a pair copies from its own memory.
//
//===----------------------------------------------------------------------===//

#include "Tcgen05.h"

using namespace fp8gemm::sim;

constexpr unsigned kCellBytes = 4;

static Action decodeCopy(Decoder &decoder) {
  unsigned ctaGroup = decodeCtaGroup(decoder);
  unsigned shape = decoder.requireOneOf({"32x128b", "128x128b", "128x256b"});
  unsigned rows = shape == 0 ? 32 : kTensorLanes;
  unsigned rowBytes = shape == 2 ? 32 : 16;
  if (shape == 0)
    decoder.require("warpx4");
  TensorOperand destination(decoder, 0);
  auto source = decoder.use<uint64_t>(1);

  return [=](Warp &warp, LaneMask lanes) {
    warp.forEachLane(lanes, [&](unsigned lane) {
      uint32_t column = destination.readColumn(warp, lane, 4, "a copy");
      auto matrix = MatrixDescriptor::ofTcgen05(
          warp.registers.get(source, lane), rowBytes);
      PipelinedWork work(warp, lane);
      for (Cta *cta : ctasOfGroup(warp.cta, ctaGroup)) {
        work.claim(*cta,
                   {TensorRegion::kAllBands, column, rowBytes / kCellBytes},
                   {TensorClaim::Copy});
        auto put = [&](unsigned row, unsigned k, const uint8_t *bytes) {
          for (unsigned to = row; to < kTensorLanes; to += rows)
            std::memcpy(cta->tensorMemory.lane(to) + column + k / kCellBytes,
                        bytes, kChunkBytes);
        };
        work.read(*cta, matrix, rows, put);
        warp.cta.cluster.launch.steps += rows / 2;
      }
    });
  };
}

void fp8gemm::sim::addTcgen05CopyInstructions(InstructionSet &set) {
  set.opcodes["tcgen05.cp"] = decodeCopy;
}
