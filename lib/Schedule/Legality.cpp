//===- Legality.cpp - Which schedules can be compiled ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

static constexpr int64_t kInvariantSpan = 128;

static std::optional<std::string> explainShape(const Problem &,
                                               const Schedule &s) {
  if (s.tileM % kMmaRows != 0)
    return formatv(
        "the tile has {0} rows, but an MMA has {1}: use 64, 128, 192 "
        "or 256, or `swap = true` for few rows",
        s.tileM, kMmaRows);
  if (s.tileM % (s.mathGroups * kMmaRows) != 0)
    return formatv("{0} math groups cannot share {1} rows in MMAs of {2}: set "
                   "`math_groups = {3}`",
                   s.mathGroups, s.tileM, kMmaRows,
                   s.tileM == 256 ? 2 : s.tileM / kMmaRows);
  if (s.clusterM > 2 || !llvm::isPowerOf2_64(s.clusterN) ||
      s.clusterM * s.clusterN > 8)
    return formatv("a cluster has 1 or 2 CTAs down, a power of two across and "
                   "at most 8 in all, but this one is [{0}, {1}]",
                   s.clusterM, s.clusterN);
  if (s.tileN % (8 * s.clusterM) != 0)
    return formatv("the tile has {0} columns, but needs a multiple of {1}{2}",
                   s.tileN, 8 * s.clusterM,
                   s.clusterM > 1 ? " for the cluster to share them" : "");
  if (s.mmaN % 8 != 0 || s.tileN % s.mmaN != 0)
    return formatv("mma_n is {0}, but must be a multiple of 8 that divides the "
                   "tile's {1} columns",
                   s.mmaN, s.tileN);
  if (s.splitK > 1 && s.clusterM * s.clusterN > 1)
    return std::string("a cluster either splits K or shares operands: set "
                       "`split_k = 1` or `cluster = [1, 1]`");
  return std::nullopt;
}

static std::optional<std::string> explainFamily(const Problem &problem,
                                                const Schedule &s) {
  if (s.overlap && !problem.mma->isAwaited())
    return formatv("only wgmma can be told to overlap, and this target uses "
                   "{0}: set `overlap = false`",
                   stringifyMmaFamily(problem.mma->core.family));
  if (s.holdStores == 1 && !problem.mma->isAwaited())
    return formatv(
        "only a loop of wgmma starts deferred stores, and this target "
        "uses {0}: set `hold_stores = false`",
        stringifyMmaFamily(problem.mma->core.family));
  if (!problem.usesTensorMemory())
    return std::nullopt;
  if (s.tileM != kTensorLanes || s.tileN % (16 * s.clusterM) != 0)
    return formatv("a tile in tensor memory has {0} rows and a multiple of {1} "
                   "columns, but this one is [{2}, {3}]",
                   kTensorLanes, 16 * s.clusterM, s.tileM, s.tileN);
  if (s.clusterN > 1 && (s.clusterM > 1 || problem.a.isSparse))
    return std::string(
        "neither a pair of CTAs nor a sparse tile in tensor memory can use "
        "multicast: use `cluster = [1, 1]` or `[2, 1]`");
  if (s.ctasPerSm > 1)
    return std::string(
        "an SM's tensor memory serves one CTA: set `ctas_per_sm = 1`");
  if (countAccumulatorSlots(problem, s) == 0)
    return std::string(
        "the accumulators do not fit into tensor memory: use fewer columns");
  return std::nullopt;
}

static std::optional<std::string> explainFeatures(const Schedule &s,
                                                  const Target &target) {
  if (s.clusterM * s.clusterN > 1 && !target.has(Target::Multicast))
    return formatv("{0} has no multicast: set `cluster = [1, 1]`", target.name);
  if (s.prefetch > 0 && !target.has(Target::Tma))
    return formatv("{0} has no TMA: set `prefetch = 0`", target.name);
  if (s.splitK > 1 && !target.has(Target::Tma))
    return formatv("{0} has no clusters: set `split_k = 1`", target.name);
  return std::nullopt;
}

static std::optional<std::string> explainGroups(const Problem &problem,
                                                const Schedule &s) {
  if (problem.grouping && s.prefetch > 0)
    return std::string(
        "groups are not known early enough to prefetch: set `prefetch = 0`");
  if (problem.grouping == Grouping::AlongK && s.splitK > 1)
    return std::string("groups along K cannot split it: set `split_k = 1`");
  for (auto [side, rows] : {std::pair(problem.a, s.tileM * s.clusterM),
                            std::pair(problem.b, s.tileN * s.clusterN)})
    if (side.grouping == Grouping::RowIds && kGroupAlignment % rows != 0)
      return formatv("row ids may change every {0} rows, but a cluster would "
                     "span {1}: use a size that divides {0}",
                     kGroupAlignment, rows);
  return std::nullopt;
}

std::optional<std::string> fp8gemm::explainPivot(const Problem &oriented,
                                                 const Schedule &s) {
  if (s.clusterM != 1 || s.clusterN != 2 || s.tileN % 16 != 0)
    return std::string("`pivot` needs `cluster = [1, 2]` and a multiple of 16 "
                       "columns");
  if ((oriented.grouping ? !oriented.a.grouping : s.swap) ||
      oriented.a.isSparse || !oriented.mma->isAwaited() ||
      oriented.countRowCtas(s) > 1)
    return std::string(
        "`pivot` is for wgmma with dense rows of tokens, and not for a softmax "
        "that the cluster shares: set `pivot = false`");
  return std::nullopt;
}

static std::optional<std::string> explainOperands(const Problem &problem,
                                                  const Schedule &s) {
  if (problem.a.mmaBits == 4 && !problem.scalesInMma)
    return std::string("this target has no MMA for 4-bit activations");
  if (problem.mma->has(MmaInstruction::CoarseColumns) && s.mmaN > 32 &&
      s.mmaN % 16 != 0)
    return formatv("an int8 MMA has 8, 16, 24 or a multiple of 16 columns, not "
                   "{0}: use {1} or {2}",
                   s.mmaN, s.mmaN - 8, s.mmaN + 8);
  if (s.dequantize && !problem.wideMma)
    return std::string(
        "`dequantize` is for two FP8 matrices whose E8M0 scales the MMA cannot "
        "apply, with "
        "no groups, row ids, softmax, residual, accumulate or batch_invariant; "
        "and for FP8 by MXFP4 with bounded scales");
  if (problem.b.mustComeFirst())
    return formatv("only an MMA's first operand may be {0}: set `swap = {1}`",
                   problem.b.isSparse        ? "sparse"
                   : problem.b.mmaBits == 16 ? "converted to 16 bits"
                                             : "converted to FP8",
                   !s.swap);
  if (problem.a.isSparse && s.tileM % (kMmaRows * s.clusterN) != 0)
    return formatv("a cluster shares a sparse tile in parts of 64 rows: "
                   "use a multiple of {0} rows",
                   kMmaRows * s.clusterN);
  return std::nullopt;
}

static std::optional<std::string> explainFusion(const Problem &problem,
                                                const Schedule &s) {
  if (!s.fuseQuantizer)
    return std::nullopt;
  if (!problem.fusesQuantizer() || s.dequantize)
    return std::string(
        "`fuse_quantizer` is for wgmma, dense FP8 activations, and 16-bit "
        "weights that are quantized in blocks of [128, 128] for this matmul "
        "alone, with no gating, groups along K or `dequantize`");
  if ((problem.a.isFused ? s.tileM : s.tileN) != kFusedBlock ||
      s.tileK != kFusedBlock || s.ctasPerSm != 1)
    return formatv("a fused quantizer takes one block in each step: use a tile "
                   "that spans {0} of N, `tile_k = {0}` and `ctas_per_sm = 1`",
                   kFusedBlock);
  return std::nullopt;
}

static std::optional<std::string> explainTileK(const Problem &problem,
                                               const Schedule &s) {
  if (!llvm::isPowerOf2_64(s.tileK))
    return formatv("tile_k is {0}, but must be 64, 128 or 256", s.tileK);
  if (int64_t sizeK = problem.a.isSparse ? kMetadataK : problem.scaledK;
      (problem.a.isSparse || problem.scalesInMma) && s.tileK != sizeK)
    return formatv("sparse metadata, and scales that the MMA applies, come "
                   "in tiles of {0}: set `tile_k = {0}`",
                   sizeK);
  if (problem.a.storedScaleK != 0 && s.tileK > problem.a.storedScaleK)
    return formatv("a step loads these scales for {0} of K: set `tile_k = {0}`",
                   problem.a.storedScaleK);
  if (problem.grouping == Grouping::AlongK && s.tileK > kGroupAlignment)
    return formatv("a group along K may end after any {0}: set `tile_k = {0}`",
                   kGroupAlignment);
  return std::nullopt;
}

static std::optional<std::string> explainEpilogue(const Problem &problem,
                                                  const Schedule &s) {
  for (auto [side, rows] :
       {std::pair(problem.a, s.tileM), std::pair(problem.b, s.tileN)})
    if (side.resultBlock != 0 && rows % side.resultBlock != 0)
      return formatv("{0} elements share a scale of the result, but the tile "
                     "spans {1}: use a multiple of {0}",
                     side.resultBlock, rows);
  if (problem.b.storesBytes && s.mmaN % kCopyAlignment != 0)
    return formatv("an 8-bit result needs an mma_n that is a multiple of {0}",
                   kCopyAlignment);
  if (s.holdStores == 1 && (problem.a.isScattered || problem.b.isScattered))
    return std::string(
        "TMA cannot scatter deferred stores: set `hold_stores = false`");
  if (s.keepLogits && (!problem.needsStatistics(s) || s.splitK > 1))
    return std::string(
        "only a softmax whose rows span several clusters, and that does not "
        "split K, keeps its logits: set `keep_logits = false`");
  if (problem.a.countReductions() != 0 && s.splitK > 1)
    return std::string("with swapped operands, a softmax or a result with a "
                       "scale cannot split K: set `split_k = 1`");
  return std::nullopt;
}

/// Nothing else in a schedule changes the order in which a row is summed.
static std::optional<std::string> explainInvariance(const Problem &problem,
                                                    const Schedule &s) {
  if (!problem.isBatchInvariant)
    return std::nullopt;
  if (s.splitK > 1)
    return std::string(
        "a batch-invariant matmul cannot split K: set `split_k = 1`");
  if (problem.promotes && s.tileK < kPromotionK)
    return formatv("a batch-invariant matmul always promotes the same partial "
                   "sums: set `tile_k = {0}`",
                   kPromotionK);
  if ((problem.a.hasSoftmax &&
       (!problem.a.mustComeFirst() || s.tileM != kInvariantSpan)) ||
      (problem.b.hasSoftmax && s.tileN != kInvariantSpan))
    return formatv("a batch-invariant softmax needs a tile that spans {0} of "
                   "N, and `swap` only for sparse or converted weights",
                   kInvariantSpan);
  return std::nullopt;
}

std::optional<std::string> fp8gemm::explainMismatch(const Problem &oriented,
                                                    const Schedule &s) {
  for (auto explain :
       {explainFamily, explainShape, explainGroups, explainOperands,
        explainFusion, explainTileK, explainEpilogue, explainInvariance})
    if (std::optional<std::string> reason = explain(oriented, s))
      return reason;
  return s.pivot == 1 ? explainPivot(oriented, s) : std::nullopt;
}

std::optional<std::string> fp8gemm::explainIllegal(const Problem &problem,
                                                   const Schedule &s,
                                                   const Target &target) {
  Problem oriented = problem.orient(s);
  if (std::optional<std::string> reason = explainFeatures(s, target))
    return reason;
  if (std::optional<std::string> reason = explainMismatch(oriented, s))
    return reason;
  if (!fitsRegisters(oriented, s, target))
    return formatv("a math thread would need about {0} registers, but has {1}: "
                   "use a smaller tile or mma_n",
                   estimateRegisters(oriented, s),
                   RolePlan(oriented, s, target).mathRegisters);
  if (!fitsSharedMemory(oriented, s, target))
    return formatv(
        "a CTA would need {0} bytes of shared memory, but has {1} on "
        "{2}: use fewer stages or a smaller tile",
        MemoryPlan(oriented, s, target).countBytes(),
        target.getSharedBytesPerCta(s.ctasPerSm), target.name);
  return std::nullopt;
}
