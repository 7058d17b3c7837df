//===- Schedule.h - How a matmul is mapped to the GPU -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_SCHEDULE_H
#define FP8GEMM_IR_SCHEDULE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/Support/raw_ostream.h"

#include <cstdint>

namespace mlir {
class AsmParser;
} // namespace mlir

namespace mlir::fp8gemm {

constexpr int64_t kWarpSize = 32;
constexpr int64_t kWarpsPerGroup = 4;
constexpr int64_t kSmRegisters = 65536;
/// The rows of one MMA, of which each warp of the group holds 16.
constexpr int64_t kMmaRows = 64;
constexpr int64_t kWarpRows = kMmaRows / kWarpsPerGroup;
/// What one MMA instruction reads of each row of A.
constexpr int64_t kMmaRowBytes = 32;
/// The widest swizzle, and the bytes after which its pattern repeats.
constexpr int64_t kSwizzleBytes = 128;
constexpr int64_t kSwizzlePeriod = 8 * kSwizzleBytes;
/// A sparse MMA spans twice the K of a dense one. Metadata has a bit for each
/// of K, and is stored in tiles of 8 rows.
constexpr int64_t kSparseMmaK = 2 * kMmaRowBytes;
constexpr int64_t kMetadataK = 128, kMetadataRows = 8;
constexpr int64_t kMetadataRowBytes = kMetadataK / 8;
/// What TMA asks of addresses and pitches.
constexpr int64_t kCopyAlignment = 16;
/// Tensor memory has a lane for each row of an accumulator, and a column for
/// each of its columns.
constexpr int64_t kTensorLanes = 128;
constexpr int64_t kTensorColumns = 512;
/// The K that an FP8 MMA which applies scales covers with one load of them.
constexpr int64_t kScaledMmaK = 128;
/// A thread decodes 4-bit elements for so many bytes of an MMA's rows at a
/// time.
constexpr int64_t kDecodedRowBytes = 128;
/// The rows and the K of the weights that a fused quantizer takes in a step.
constexpr int64_t kFusedBlock = 128;
constexpr int64_t kBarrierBytes = 8;
/// A word of packed scales, and a row of a swizzled tile, hold this many.
constexpr int64_t kScalesPerWord = 4;
constexpr int64_t kSwizzledTileRows = 128;
constexpr int64_t kSwizzledTileBytes = kSwizzledTileRows * kScalesPerWord;

/// Of a word of scales for each of `rows`, in whole swizzled tiles.
constexpr int64_t getScaleWordBytes(int64_t rows) {
  return (rows + kSwizzledTileRows - 1) / kSwizzledTileRows *
         kSwizzledTileBytes;
}

/// The contents of `#fp8gemm.schedule`; docs/internals/schedules.md explains
/// the fields. M and N are the MMA's axes, so `swap` exchanges their meaning.
struct Schedule {
  /// A field that the compiler is to choose.
  static constexpr int64_t kAuto = -1;

  int64_t tileM = kAuto, tileN = kAuto;
  int64_t swap = kAuto;
  int64_t tileK = kAuto;
  int64_t mathGroups = kAuto;
  int64_t mmaN = kAuto;
  int64_t stages = kAuto;
  int64_t clusterM = kAuto, clusterN = kAuto;
  int64_t pivot = kAuto;
  int64_t splitK = kAuto;
  int64_t raster = kAuto;
  int64_t unroll = kAuto;
  int64_t overlap = kAuto;
  int64_t storeBuffers = kAuto;
  int64_t holdStores = kAuto;
  int64_t ctasPerSm = kAuto;
  int64_t prefetch = kAuto;
  int64_t keepLogits = kAuto;
  int64_t evictA = kAuto, evictB = kAuto;
  int64_t evictResult = kAuto;
  /// These change the problem that the other fields are for, so they are never
  /// open.
  int64_t dequantize = 0, fuseQuantizer = 0;

  /// Whether no field is `kAuto`.
  bool isComplete() const;
  int64_t getClusterSize() const { return clusterM * clusterN * splitK; }
  int64_t getGroupRows() const { return tileM / mathGroups; }
  int64_t getMathWarps() const { return mathGroups * kWarpsPerGroup; }

  /// Parses `<tile = [128, 256], ...>`.
  static ParseResult parse(AsmParser &parser, Schedule &schedule);
};

bool operator==(const Schedule &lhs, const Schedule &rhs);
llvm::hash_code hash_value(const Schedule &schedule); // NOLINT: LLVM's name.
llvm::raw_ostream &operator<<(llvm::raw_ostream &os, const Schedule &schedule);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_SCHEDULE_H
