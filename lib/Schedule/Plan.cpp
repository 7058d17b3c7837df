//===- Plan.cpp - The roles, channels and buffers of a kernel -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Plan.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// One warp takes about 300 cycles for a step's scales of both kinds, which is
/// longer than a small tile's MMAs do.
static bool wantsWarpForBlocks(const Problem &p, const Schedule &s) {
  return p.mma->isAwaited() && s.ctasPerSm == 1 && !p.a.isDecoded() &&
         !p.fusesQuantizer() && variesAlongK(p.a.block) &&
         variesAlongK(p.b.block) &&
         (p.a.block.getRows() == 1) != (p.b.block.getRows() == 1);
}

RolePlan::RolePlan(const Problem &p, const Schedule &s, const Target &target) {
  roles.push_back({roles::kMath, s.getMathWarps()});
  if (p.convertsInto(MemorySpace::Shared) || p.fusesQuantizer())
    roles.push_back({roles::kConvert, kWarpsPerGroup});
  roles.push_back({roles::kOperands, 1, /*isElected=*/target.has(Target::Tma)});
  if ((p.a.isGathered || p.b.isGathered || p.a.isPadded || p.b.isPadded) &&
      target.has(Target::Tma))
    roles.push_back({roles::kGather, 1});
  roles.push_back({roles::kScales, 1});
  if (wantsWarpForBlocks(p, s))
    roles.push_back({roles::kBlockScales, 1});
  if (p.usesTensorMemory())
    roles.push_back({roles::kMma, 1, /*isElected=*/true});

  // Each quarter of an SM has its own registers, for every fourth warp.
  int64_t warps = 0;
  for (const Role &role : roles)
    warps += role.warps;
  int64_t groups = llvm::divideCeilSigned(warps * s.ctasPerSm, kWarpsPerGroup);
  int64_t even = kSmRegisters / (groups * kWarpsPerGroup * kWarpSize) / 8 * 8;
  constexpr int64_t kMaxRegisters = 255;
  mathRegisters = std::min(even, kMaxRegisters);
  // A kernel that hands over takes all registers, and so keeps the next
  // kernel's CTAs from starting beside it. Small tiles do without.
  if (!target.has(Target::Tma) || even >= kMaxRegisters || s.ctasPerSm > 1 ||
      countAccumulators(p, s) < 48)
    return;

  producerRegisters = s.mathGroups == 2 ? 40 : 32;
  // Copying words of scales keeps an address for each 32 rows.
  if (llvm::any_of(target.mmas, [](const MmaInstruction &mma) {
        return mma.has(MmaInstruction::BlockScales);
      }))
    *producerRegisters += 32;
  converterRegisters = *producerRegisters;
  // A thread holds 128 weights in 64 registers until it knows their scale.
  if (p.fusesQuantizer()) {
    producerRegisters = 32;
    converterRegisters = 80;
  }
  int64_t left = even * groups - converterRegisters -
                 *producerRegisters * (groups - s.mathGroups - 1);
  mathRegisters = std::min(left / s.mathGroups, kMaxRegisters) / 8 * 8;
}

int64_t fp8gemm::countAccumulatorSlots(const Problem &p, const Schedule &s) {
  // These columns are kept for scales and metadata.
  int64_t staging = p.scalesInMma || p.a.isSparse ? 32 : 0;
  // Partial sums go one at a time. More than four slots gain nothing.
  int64_t columns = (p.promotes ? 1 : p.countProducts()) * s.tileN;
  return std::min<int64_t>((kTensorColumns - staging) / columns, 4);
}

static int64_t countVectorBytes(int64_t floats) {
  return llvm::alignTo(floats * sizeof(float), kCopyAlignment);
}

namespace {
/// The tiles in one slot, by what reads them and how often.
struct SlotBytes {
  SlotBytes(const Problem &p, const Schedule &s);

  int64_t toMultiply = 0, toConvert = 0, quantized = 0, stepScales = 0,
          perTile = 0;

private:
  void add(const Problem &p, const Problem::Side &side, int64_t rows,
           int64_t tileK);
};
} // namespace

void SlotBytes::add(const Problem &p, const Problem::Side &side, int64_t rows,
                    int64_t tileK) {
  int64_t operand = rows * side.getRowBytes(tileK);
  if (side.isFused) {
    toConvert = operand;
    quantized = operand / 2 + countVectorBytes(1);
    perTile += side.vectors * countVectorBytes(rows);
    return;
  }
  if (side.isConverted() && p.convertsInto(MemorySpace::Shared)) {
    toConvert += operand;
    operand = operand * side.mmaBits / side.bits;
  }
  toMultiply +=
      operand + (p.scalesInMma ? side.parts * getScaleWordBytes(rows) : 0);
  perTile += side.vectors * countVectorBytes(rows);
  if (side.globalBlock)
    perTile += side.parts *
               countVectorBytes(side.globalBlock.getRows() == 1 ? rows : 1);
  // Whoever decodes reads the stored scales, unless they are left to promotion.
  if (side.storedScaleK != 0)
    (!side.block && toConvert != 0 ? toConvert : stepScales) +=
        side.parts * rows * kCopyAlignment;
  if (!side.block || side.storedScaleK != 0)
    return;
  int64_t lead =
      isUnaligned(side.grouping) || side.parts > 1 ? kLeadingScales : 0;
  int64_t scales =
      side.parts * countVectorBytes(rows / side.getScaleStep(rows) + lead);
  if (variesAlongK(side.block))
    stepScales += scales * llvm::divideCeilSigned(tileK, side.block.getK());
  else
    perTile += scales;
}

SlotBytes::SlotBytes(const Problem &p, const Schedule &s) {
  add(p, p.a, s.tileM, s.tileK);
  add(p, p.b, s.tileN, s.tileK);
  if (p.isPaired(s))
    toMultiply -= s.tileN / 2 * p.b.getRowBytes(s.tileK);
  perTile += p.scalars * countVectorBytes(1);
  if (p.needsStatistics(s))
    perTile += 2 * countVectorBytes(p.b.hasSoftmax ? s.tileM : s.tileN);
}

MemoryPlan::MemoryPlan(const Problem &p, const Schedule &s,
                       const Target &target) {
  auto addChannel = [&](StringRef name, int64_t stages, int64_t slotBytes) {
    channels.push_back({name, stages, slotBytes + 2 * kBarrierBytes});
  };
  auto addWarpChannels = [&](StringRef name, WarpChannels each,
                             int64_t copies) {
    channels.push_back({name, each.stages,
                        copies * each.count * (each.bytes + kBarrierBytes)});
  };
  auto addBuffers = [&](StringRef name, int64_t count, int64_t bytes) {
    if (count > 0)
      buffers.push_back({name, count, bytes});
  };

  SlotBytes slot(p, s);
  if (slot.quantized != 0) {
    // The quantizer's registers are a third stage. More measure no faster.
    addChannel(allocations::kConvertStep, 2, slot.toConvert);
    addChannel(allocations::kQuantized, 2, slot.quantized);
    addBuffers("amaxes", 1, kAmaxBytes);
  } else if (slot.toConvert != 0) {
    addChannel(allocations::kConvertStep, s.stages, slot.toConvert);
  }
  if (p.usesTensorMemory()) {
    addChannel(allocations::kMmaStep, s.stages,
               std::exchange(slot.toMultiply, 0));
    addChannel(allocations::kAccumulators, countAccumulatorSlots(p, s), 0);
    addBuffers("tmem_address", 1, kCopyAlignment);
  }
  addChannel(allocations::kMathStep, s.stages,
             slot.toMultiply + slot.stepScales);
  // This tile's, and the next one's.
  addChannel(allocations::kMathTile, 2, slot.perTile);

  int64_t warps = s.getMathWarps();
  if (s.splitK > 1)
    addWarpChannels(
        "split_k",
        WarpChannels::forSplitK(warps, s.splitK, countAccumulators(p, s)), 1);
  // Each fragment of rows exchanges its maxima and its sums.
  if (int64_t ctas = p.countRowCtas(s); ctas > 1)
    addWarpChannels("row_reductions",
                    WarpChannels::forRowReduction(warps, ctas),
                    2 * s.getGroupRows() / kMmaRows);
  if ((p.countMatrices() != 0 || s.keepLogits == 1) && target.has(Target::Tma))
    addWarpChannels(allocations::kInputs, WarpChannels::forInputs(warps), 1);

  addBuffers(allocations::kStores, s.storeBuffers, warps * kWarpStoreBytes);
  addBuffers("column_reductions", p.a.countReductions(),
             getColumnReductionBytes(s.tileM, s.tileN));
  addBuffers("groups", p.tableGroups != 0, getGroupTableBytes(p.tableGroups));
}

int64_t MemoryPlan::countBytes() const {
  int64_t bytes = 0;
  for (const Allocation &each :
       llvm::concat<const Allocation>(channels, buffers))
    bytes += each.count * each.bytes;
  return bytes;
}

PlanAttr fp8gemm::getPlan(MLIRContext *context, const Problem &oriented,
                          const Schedule &schedule, const Target &target) {
  RolePlan threads(oriented, schedule, target);
  auto roles =
      llvm::map_to_vector(threads.roles, [&](const RolePlan::Role &role) {
        int64_t registers = threads.producerRegisters.value_or(0);
        if (registers != 0 && role.name == roles::kMath)
          registers = threads.mathRegisters;
        if (role.name == roles::kConvert)
          registers = threads.converterRegisters;
        return RoleAttr::get(context, role.name, role.warps, registers,
                             role.isElected);
      });
  MemoryPlan memory(oriented, schedule, target);
  auto convert = [&](const MemoryPlan::Allocation &each) {
    return AllocationAttr::get(context, each.name, each.count, each.bytes);
  };
  return PlanAttr::get(context, roles,
                       llvm::map_to_vector(memory.channels, convert),
                       llvm::map_to_vector(memory.buffers, convert));
}
