//===- MmaSync.cpp - The MMAs of a single warp ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// `mma.sync` multiplies 16 rows by 8 columns, from registers that `ldmatrix`
// fills. Each warp runs through its own rows of the fragment.
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The bytes of a row that one matrix of `ldmatrix` spans, and the most
/// matrices.
static constexpr int64_t kPieceBytes = 16, kMaxPieces = 4;

namespace {
/// The E8M0 scales of one operand, for a step along K.
struct BlockScales {
  Value tile;
  /// The entry of the operand's first row.
  Value first;
  Value k;
  int64_t span;

  /// Those of a row, from the lowest byte on.
  Value load(ImplicitLocOpBuilder &b, Int row) const;
};

struct Product {
  TileType a, b;
  ValueRange aTile;
  Value bTile;
  /// Empty, or those of A and B.
  SmallVector<BlockScales, 2> scales;
};
} // namespace

Value BlockScales::load(ImplicitLocOpBuilder &b, Int row) const {
  row = row + first;
  Int offset = getWordOffset(row);
  offset = offset + row / kSwizzledTileRows * kSwizzledTileBytes;
  Value address = addBytes(b, tile, offset + getFirstScaleByte(b, k, span));
  return Int(b, LLVM::LoadOp::create(b, b.getIntegerType(8 * kTileK / span),
                                     address))
      .resize(32);
}

/// The warp's rows of A for instruction `step` along K.
static SmallVector<Value> loadA(ImplicitLocOpBuilder &b,
                                const FragmentLayout &layout,
                                const Product &product, int64_t step) {
  int64_t pitch = getRowPitch(product.a);
  Int offset = (layout.warpRow + layout.lane % kWarpRows) * pitch;
  offset = offset + layout.lane / kWarpRows * kPieceBytes + step * kMmaK;
  return loadMatrices(
      b, swizzle(b, addBytes(b, product.aTile.front(), offset), pitch),
      kMaxPieces);
}

static SmallVector<Value> multiply(ImplicitLocOpBuilder &b,
                                   const Product &product,
                                   SmallVector<Value> accumulator) {
  FragmentLayout layout(b);
  int64_t count = countMmas(product.a), sizeK = getMmaK(product.a);
  SmallVector<Value> metadata(count);
  if (product.a.getSparse())
    metadata = loadMetadata(b, product.aTile.back(), count);
  // The first two lanes of each four give the scales of its two rows.
  Value aScales =
      product.scales.empty()
          ? Value()
          : product.scales[0].load(b, layout.getRow(0) + layout.lane % 2 * 8);
  SmallVector<Value> bScales(product.b.getShape()[0] / 8);
  for (int64_t i = 0; aScales && i < llvm::size(bScales); ++i)
    bScales[i] = product.scales[1].load(b, layout.laneRow + 8 * i);

  // One load of B serves a sparse instruction, or two dense ones.
  for (int64_t first = 0, steps = 0; first < count; first += steps) {
    steps = std::min(kMaxPieces * kPieceBytes / sizeK, count - first);
    int64_t pieces = sizeK / kPieceBytes;
    auto a =
        llvm::map_to_vector(llvm::seq(first, first + steps), [&](int64_t step) {
          return loadA(b, layout, product, step);
        });
    Int offset = layout.lane % 8 * kTileK;
    offset = offset + layout.lane / 8 % (steps * pieces) * kPieceBytes +
             first * sizeK;
    Value bAddress = swizzle(b, addBytes(b, product.bTile, offset), kTileK);

    for (int64_t i = 0; i < llvm::size(bScales); ++i) {
      SmallVector<Value> columns = loadMatrices(
          b, addBytes(b, bAddress, Int(b, 8 * i * kTileK)), steps * pieces);
      MutableArrayRef<Value> four =
          MutableArrayRef(accumulator).slice(4 * i, 4);
      for (int64_t step = 0; step < steps; ++step) {
        WarpMma mma{product.a.getElementType(),
                    product.b.getElementType(),
                    a[step],
                    ValueRange(columns).slice(step * pieces, pieces),
                    metadata[first + step],
                    {aScales, bScales[i]},
                    {}};
        for (auto [byte, scales] : llvm::zip(mma.scaleBytes, product.scales))
          byte = (first + step) * sizeK / scales.span;
        llvm::copy(runWarpMma(b, mma, four), four.begin());
      }
    }
  }
  return accumulator;
}

static SmallVector<Value> lowerMma(ImplicitLocOpBuilder &b, MmaOp op,
                                   AdaptorOf<MmaOp> adaptor) {
  SmallVector<Value> accumulator = adaptor.getAccumulator();
  if (!op.getAccumulator())
    accumulator.assign(
        FragmentLayout::countElements(op.getType().getDimSize(1)),
        arith::ConstantOp::create(
            b, b.getZeroAttr(op.getType().getElementType())));
  return multiply(b,
                  {op.getA().getType(),
                   op.getB().getType(),
                   adaptor.getA(),
                   adaptor.getB().front(),
                   {}},
                  accumulator);
}

static SmallVector<Value> lowerBlockMma(ImplicitLocOpBuilder &b, BlockMmaOp op,
                                        AdaptorOf<BlockMmaOp> adaptor) {
  BlockScales aScales{adaptor.getAScales().front(), op.getRow(), op.getK(),
                      op.getASpan()};
  BlockScales bScales{adaptor.getBScales().front(), op.getColumn(), op.getK(),
                      op.getBSpan()};
  return multiply(b,
                  {op.getA().getType(),
                   op.getB().getType(),
                   adaptor.getA(),
                   adaptor.getB().front(),
                   {aScales, bScales}},
                  adaptor.getAccumulator());
}

void fp8gemm::addWarpMmaPatterns(TilePatterns &patterns) {
  patterns.add(lowerMma);
  patterns.add(lowerBlockMma);
}
