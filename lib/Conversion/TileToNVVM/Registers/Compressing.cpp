//===- Compressing.cpp - Choosing two of each four elements ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/TilePatterns.h"
#include "fp8gemm/IR/CompressOps.h"

using namespace mlir;
using namespace mlir::fp8gemm;

using IntPair = std::array<Int, 2>;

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

static Choice chooseTwo(ImplicitLocOpBuilder &b, ArrayRef<Int> bytes,
                        Type element) {
  // A key is a magnitude above the inverted position, so no two are equal.
  constexpr int64_t kPositionMask = kSparseSpan - 1;
  SmallVector<Int> keys;
  Int word(b, 0);
  for (int64_t i = 0; i < kSparseSpan; ++i) {
    Int byte = bytes[i], zero(b, 0);
    Int magnitude = getMagnitude(b, byte, element);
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

namespace {
struct LowerCompressTile : OpConversionPattern<CompressTileOp> {
  using OpConversionPattern::OpConversionPattern;

  LogicalResult
  matchAndRewrite(CompressTileOp op, OneToNOpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override;
};
} // namespace

LogicalResult
LowerCompressTile::matchAndRewrite(CompressTileOp op, OneToNOpAdaptor adaptor,
                                   ConversionPatternRewriter &rewriter) const {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  ThreadLayout layout(b, op.getSource().getType());
  SmallVector<SmallVector<Value>> results(3);
  for (ArrayRef<int64_t> run : layout.listBlocks(
           b.getAttr<SpanAttr>(1, 2 * kSparseSpan), layout.size)) {
    Int nibbles(b, 0), violation(b, -1),
        hasRow = layout.getRow(run[0]) < op.getRows();
    for (int64_t half : {0, 1}) {
      Int column = layout.getColumn(run[half * kSparseSpan]) + op.getColumn();
      SmallVector<Int, kSparseSpan> bytes;
      for (int64_t i = 0; i < kSparseSpan; ++i) {
        Int byte =
            Int(b, adaptor.getSource()[run[half * kSparseSpan + i]]).resize(32);
        Int isInside = hasRow & (column + i < op.getColumnEnd());
        bytes.push_back(isInside.select(byte, Int(b, 0)));
      }
      Choice choice =
          chooseTwo(b, bytes, op.getSource().getType().getElementType());
      llvm::append_range(results[0], choice.bytes);
      Int nibble = choice.positions[0] | (choice.positions[1] << 2);
      nibbles = nibbles | (nibble << 4 * half);
      violation = choice.dropsNonZero.select(violation.min(column), violation);
    }
    results[1].push_back(nibbles.resize(8));
    results[2].push_back(violation);
  }
  rewriter.replaceOpWithMultiple(op, std::move(results));
  return success();
}

void fp8gemm::addCompressPatterns(TilePatterns &patterns) {
  patterns.set.add<LowerCompressTile>(patterns.converter,
                                      patterns.set.getContext());
}
