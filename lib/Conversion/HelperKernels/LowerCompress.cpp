//===- LowerCompress.cpp - The kernel that makes a sparse operand ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A CTA writes one row of the metadata. Each of its warps goes along one row of
// the source, so it finds that row's first violation without atomics. In each
// step a lane makes one byte of metadata.
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Quantizers.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/IR/CompressOps.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERCOMPRESSPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// The K that a byte of metadata describes.
static constexpr int64_t kByteK = 2 * kSparseSpan;
static constexpr int64_t kTileRowBytes = kMetadataK / kByteK;
/// Unsigned, this is above every column.
static constexpr int64_t kNoViolation = -1;

namespace {
/// What is kept of four elements.
struct Choice {
  IntPair positions, bytes;
  Int dropsNonZero;
};
} // namespace

/// An integer that orders bytes as their magnitudes, with NaN last.
static Int getMagnitude(ImplicitLocOpBuilder &b, Int byte, Type element) {
  if (element.isInteger())
    return byte.min(Int(b, 0x100) - byte);
  return byte & 0x7F;
}

static Choice chooseTwo(ImplicitLocOpBuilder &b, const Matrix &source, Int row,
                        Int firstColumn) {
  // A key is a magnitude above the inverted position, so no two are equal.
  constexpr int64_t kPositionMask = kSparseSpan - 1;
  SmallVector<Int> keys;
  Int word(b, 0);
  for (int64_t i = 0; i < kSparseSpan; ++i) {
    Int column = firstColumn + i;
    Int loaded(b, LLVM::LoadOp::create(b, b.getI8Type(),
                                       source.getClampedAddress(row, column)));
    Int byte = loaded.resize(32), zero(b, 0);
    byte = source.contains(row, column).select(byte, zero);
    Int magnitude = getMagnitude(b, byte, source.getElementType());
    word = word | ((magnitude == 0).select(zero, byte) << 8 * i);
    keys.push_back(magnitude * kSparseSpan + (i ^ kPositionMask));
  }

  IntPair winners = {keys[0].max(keys[1]), keys[2].max(keys[3])};
  IntPair losers = {keys[0].min(keys[1]), keys[2].min(keys[3])};
  IntPair middle = {winners[0].min(winners[1]), losers[0].max(losers[1])};
  auto getPosition = [&](Int key) {
    return (key & kPositionMask) ^ kPositionMask;
  };
  IntPair kept = {getPosition(winners[0].max(winners[1])),
                  getPosition(middle[0].max(middle[1]))};
  IntPair positions = {kept[0].min(kept[1]), kept[0].max(kept[1])};
  auto getByte = [&](Int position) {
    return Int(b, arith::ShRUIOp::create(b, word, position * 8)).resize(8);
  };
  return {positions,
          {getByte(positions[0]), getByte(positions[1])},
          middle[0].min(middle[1]) / kSparseSpan != 0};
}

/// Compresses the `kByteK` elements from `[row, k]`. Returns the column of
/// their first violation.
static Int compressStep(ImplicitLocOpBuilder &b, ArrayRef<Matrix> matrices,
                        Int row, Int k) {
  const Matrix &source = matrices[0], &data = matrices[1];
  Int nibbles(b, 0), violation(b, kNoViolation);
  for (int64_t half : {0, 1}) {
    Int column = k + half * kSparseSpan;
    Choice choice = chooseTwo(b, source, row, column);
    emitIf(b, source.contains(row, column), [&] {
      for (int64_t i = 0; i < kSparseKept; ++i)
        LLVM::StoreOp::create(
            b, choice.bytes[i],
            data.getAddress(row, column / kSparseSpan * kSparseKept + i));
    });
    Int nibble = choice.positions[0] | (choice.positions[1] << 2);
    nibbles = nibbles | (nibble << 4 * half);
    violation = choice.dropsNonZero.select(violation.min(column), violation);
  }

  Int offset = k / kMetadataK * kMetadataK;
  offset = offset + row % kMetadataRows * kTileRowBytes;
  offset = offset + k % kMetadataK / kByteK;
  Value address = matrices[2].getAddress(row / kMetadataRows, offset);
  LLVM::StoreOp::create(b, nibbles.resize(8), address);
  return violation;
}

static void storeFirstViolation(ImplicitLocOpBuilder &b,
                                const Matrix &violations, Int row, Int first) {
  for (int64_t distance = kWarpSize / 2; distance > 0; distance /= 2)
    first = first.min(shuffle(b, NVVM::ShflKind::bfly, first, distance));
  // Only for lane 0 is the one column inside.
  Int column = getLaneId(b);
  emitIf(b, violations.contains(row, column), [&] {
    LLVM::StoreOp::create(b, first, violations.getAddress(row, column));
  });
}

static void buildCompress(ImplicitLocOpBuilder &b, CompressOp op,
                          ValueRange arguments) {
  // These are weights, so the next kernel is not released.
  awaitPreviousKernel(b);
  auto [matrices, cta] = shareOutGroups(b, arguments);
  Int row = cta * kMetadataRows;
  row = row + getThreadId(b) / kWarpSize;

  Int begin = getLaneId(b) * kByteK, end = matrices[2].getSize(1);
  Int step(b, kWarpSize * kByteK), none(b, kNoViolation);
  auto loop = scf::ForOp::create(b, begin, end, step, ValueRange{none});
  b.setInsertionPointToStart(loop.getBody());
  Int found = compressStep(b, matrices, row, Int(b, loop.getInductionVar()));
  scf::YieldOp::create(b, Value(found.min(loop.getRegionIterArg(0))));
  b.setInsertionPointAfter(loop);

  if (op.getViolations())
    storeFirstViolation(b, matrices[3], row, Int(b, loop.getResult(0)));
}

static void lowerCompress(CompressOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value source = op.getSource();
  IntPair sizes = getMatrixSizes(b, source);
  for (Int size : sizes)
    require(b, size < kMaxExtent + 1,
            "a size of the source may be at most " + Twine(kMaxExtent));
  for (const SizeRelation &relation : op.getSizeRelations())
    require(b, relation);

  Int grid = countMatrices(b, source);
  grid = grid * sizes[0].ceilDiv(kMetadataRows);
  op->replaceAllUsesWith(emitKernel(
      b, "compress", source, op.getDpsInits(), grid, kMetadataRows * kWarpSize,
      [&](ValueRange arguments) { buildCompress(b, op, arguments); }));
  op.erase();
}

namespace {
struct LowerCompress : fp8gemm::impl::LowerCompressPassBase<LowerCompress> {
  void runOnOperation() override { getOperation().walk(lowerCompress); }
};
} // namespace
