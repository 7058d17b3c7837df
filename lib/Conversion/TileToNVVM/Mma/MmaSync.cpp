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
static constexpr int64_t kOnesInE8M0 = 0x7f7f7f7f;

namespace {
/// The block scales of one operand, for a step along K.
struct BlockScales {
  Value tile;
  /// The entry of the operand's first row.
  Value first;
  Value k;
  int64_t sizeK, span;

  /// Those of a row, from the lowest byte on.
  Value load(ImplicitLocOpBuilder &b, Int row) const;
};

struct Product {
  MmaAttr kind;
  ShapedType a;
  TileType b;
  RankedTensorType result;
  /// The addresses of A, or its elements.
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
  Value address =
      addBytes(b, tile, offset + getFirstScaleByte(b, k, sizeK, span));
  return Int(b, LLVM::LoadOp::create(b, b.getIntegerType(8 * sizeK / span),
                                     address))
      .resize(32);
}

/// The warp's rows of A for instruction `step` along K.
static SmallVector<Value> loadA(ImplicitLocOpBuilder &b,
                                const ThreadLayout &layout,
                                const Product &product, int64_t step) {
  auto tile = dyn_cast<TileType>(product.a);
  if (!tile) {
    int64_t count = kWarpRows * product.kind.getK() / kWarpSize;
    return packOperand(b, product.aTile.slice(count * step, count)).front();
  }
  int64_t pitch = tile.getLayout().getSwizzle();
  Int offset = (layout.warpRow + layout.lane % kWarpRows) * pitch;
  offset = offset + layout.lane / kWarpRows * kPieceBytes +
           tile.getLayout().getOffset(step * kMmaRowBytes);
  return loadMatrices(
      b, swizzle(b, addBytes(b, product.aTile.front(), offset), pitch),
      kMaxPieces);
}

static SmallVector<Value> multiply(ImplicitLocOpBuilder &b,
                                   const Product &product,
                                   SmallVector<Value> accumulator) {
  ThreadLayout layout(b, product.result);
  int64_t count = countMmas(product.kind, product.b),
          sizeK = product.kind.getK();
  int64_t pitch = product.b.getLayout().getSwizzle(),
          stepBytes = product.b.getRowBytes(sizeK);
  SmallVector<Value> metadata(count);
  if (product.kind.getSparse())
    metadata = loadMetadata(b, layout, product.aTile.back(), count);
  // The first two lanes of each four give the scales of its two rows.
  Value aScales =
      product.scales.empty()
          ? Value()
          : product.scales[0].load(b, layout.getRow(0) + layout.lane % 2 * 8);
  SmallVector<Value> bScales(product.b.getShape()[0] / 8);
  for (int64_t i = 0; aScales && i < llvm::size(bScales); ++i)
    bScales[i] = product.scales[1].load(b, layout.laneRow + 8 * i);
  if (product.kind.getUnitScales()) {
    aScales = arith::ConstantIntOp::create(b, kOnesInE8M0, /*width=*/32);
    llvm::fill(bScales, aScales);
  }

  // One load of B serves a sparse instruction, or two dense ones.
  for (int64_t first = 0, steps = 0; first < count; first += steps) {
    steps = std::min(std::min(kMaxPieces * kPieceBytes, pitch) / stepBytes,
                     count - first);
    int64_t pieces = stepBytes / kPieceBytes;
    auto a =
        llvm::map_to_vector(llvm::seq(first, first + steps), [&](int64_t step) {
          return loadA(b, layout, product, step);
        });
    Int offset = layout.lane % 8 * pitch;
    offset = offset + layout.lane / 8 % (steps * pieces) * kPieceBytes +
             product.b.getLayout().getOffset(first * stepBytes);
    Value bAddress = swizzle(b, addBytes(b, product.bTile, offset), pitch);

    for (int64_t i = 0; i < llvm::size(bScales); ++i) {
      SmallVector<Value> columns = loadMatrices(
          b, addBytes(b, bAddress, Int(b, 8 * i * pitch)), steps * pieces);
      MutableArrayRef<Value> four =
          MutableArrayRef(accumulator).slice(4 * i, 4);
      for (int64_t step = 0; step < steps; ++step) {
        WarpMma mma{product.kind,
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
    accumulator.assign(countElements(op.getType()),
                       arith::ConstantOp::create(
                           b, b.getZeroAttr(op.getType().getElementType())));
  return multiply(b,
                  {op.getMma(),
                   op.getA().getType(),
                   op.getB().getType(),
                   op.getType(),
                   adaptor.getA(),
                   adaptor.getB().front(),
                   {}},
                  accumulator);
}

static SmallVector<Value> lowerBlockMma(ImplicitLocOpBuilder &b, BlockMmaOp op,
                                        AdaptorOf<BlockMmaOp> adaptor) {
  int64_t sizeK = op.getB().getType().getDimSize(1);
  BlockScales aScales{adaptor.getAScales().front(), op.getRow(), op.getK(),
                      sizeK, op.getASpan()};
  BlockScales bScales{adaptor.getBScales().front(), op.getColumn(), op.getK(),
                      sizeK, op.getBSpan()};
  return multiply(b,
                  {op.getMma(),
                   op.getA().getType(),
                   op.getB().getType(),
                   op.getType(),
                   adaptor.getA(),
                   adaptor.getB().front(),
                   {aScales, bScales}},
                  adaptor.getAccumulator());
}

void fp8gemm::addWarpMmaPatterns(TilePatterns &patterns) {
  patterns.add(lowerMma);
  patterns.add(lowerBlockMma);
}
