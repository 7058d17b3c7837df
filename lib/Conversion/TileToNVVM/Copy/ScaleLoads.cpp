//===- ScaleLoads.cpp - Scales into shared memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One warp loads the scales, of any type and with any strides.
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "Machine/Quantization.h"
#include "Machine/Variables.h"
#include "TileToNVVM/Copy/GatheredRows.h"
#include "TileToNVVM/Copy/RowScaleWindow.h"
#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kScalesPerPiece = kCopyAlignment / sizeof(float);

namespace {
class ScaleLoad {
public:
  ScaleLoad(ImplicitLocOpBuilder &b, AsyncLoadScalesOp op, Value tile)
      : b(b), op(op), scales(b, op.getSource()), tile(tile),
        count(op.getTile().getType().getShape()[0]), lane(getLaneId(b)),
        firstRow(b, op.getRow()),
        column(getBlockOf(Int(b, op.getK()), op.getBlock().getK())) {}

  void lower();

private:
  Int getRow(Int entry) {
    return getBlockOf(firstRow + entry * op.getStep(), op.getBlock().getRows());
  }
  Value getDestination(Int entry) {
    return addBytes(b, tile, entry * sizeof(float));
  }
  Value load(Value address) {
    return loadScale(b, scales.getElementType(), address);
  }
  /// A row of zeros gets a scale of zero, since any other row's may be NaN.
  Value zeroIf(Int isZeroRow, Value scale) {
    Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
    return isZeroRow.select(zero, scale);
  }
  Value load(Int row, Int scaleColumn) {
    return load(scales.getClampedAddress(row, scaleColumn));
  }

  void shareWindow(scf::ForOp loop);
  /// A lane has the scale of one entry in each 32.
  void store(ArrayRef<Value> ownScales);
  void convert();
  Int countInside() {
    return (scales.getSize(0).max(firstRow) - firstRow).min(count);
  }
  void copyEntry(Int entry, Value from);
  void copyBlocks();
  void copyRows();
  void copyInBulkIfPossible();
  void copyWords();
  SmallVector<Int> holdIds() {
    return holdRowIds(b, scales, firstRow, count, [&] { return getLaneId(b); });
  }
  void gather();

  ImplicitLocOpBuilder &b;
  AsyncLoadScalesOp op;
  Matrix scales;
  Value tile;
  int64_t count;
  Int lane, firstRow, column;
};
} // namespace

/// A tile has few blocks, so the lanes can hold their scales for many steps.
void ScaleLoad::shareWindow(scf::ForOp loop) {
  // The tile starts at a multiple of the step.
  int64_t blockRows = op.getBlock().getRows();
  int64_t blocks = blockRows == kWholeExtent
                       ? 1
                       : (std::max(blockRows - op.getStep(), int64_t{0}) +
                          (count - 1) * op.getStep()) /
                                 blockRows +
                             1;
  int64_t steps = kWarpSize / llvm::PowerOf2Ceil(blocks);
  Variable window(b, b.getF32Type());

  Int top = getBlockOf(firstRow, blockRows);
  Int step = column % steps;
  Int isFirst = Int(b, op.getK()) == loop.getLowerBound();
  emitIf(b, isFirst | (step == 0), [&] {
    Int row = top + lane / steps;
    window.set(b, load(row, column - step + lane % steps));
  });
  Value held = window.get(b);
  Value scale = shuffle(b, NVVM::ShflKind::idx, held,
                        (getRow(lane) - top) * steps + step);
  emitIf(b, lane < count,
         [&] { LLVM::StoreOp::create(b, scale, getDestination(lane)); });
}

void ScaleLoad::store(ArrayRef<Value> ownScales) {
  for (size_t i = 0; i < ownScales.size(); ++i) {
    Int entry = lane + i * kWarpSize;
    emitIf(b, entry < count, [&] {
      LLVM::StoreOp::create(b, ownScales[i], getDestination(entry));
    });
  }
}

/// All loads come first, so that the warp waits for memory only once.
void ScaleLoad::convert() {
  SmallVector<Value> loaded;
  for (int64_t first = 0; first < count; first += kWarpSize)
    loaded.push_back(load(getRow(lane + first), column));
  store(loaded);
}

/// These go through L1, where the next steps may find their own.
void ScaleLoad::copyEntry(Int entry, Value from) {
  NVVM::CpAsyncOp::create(b, getDestination(entry), from, sizeof(float),
                          NVVM::LoadCacheModifierKind::CA, /*cpSize=*/Value());
}

void ScaleLoad::copyBlocks() {
  Int end(b, count), stride(b, kWarpSize);
  emitFor(b, lane, end, stride, [&](Int entry) {
    copyEntry(entry, scales.getClampedAddress(getRow(entry), column));
  });
  NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

/// With a loop, the warp would take longer for a step than a small tile's MMAs.
void ScaleLoad::copyRows() {
  Int inside = countInside();
  Int pitch = scales.getStride(0) * (kWarpSize * sizeof(float));
  Value from = scales.getClampedAddress(firstRow + lane, column);
  for (int64_t first = 0; first < count; first += kWarpSize) {
    // Otherwise LLVM would keep each address through the whole loop.
    Value bits = LLVM::PtrToIntOp::create(b, b.getI64Type(), from);
    from = LLVM::IntToPtrOp::create(b, from.getType(), pin(b, bits).front());
    emitIf(b, lane + first < inside, [&] { copyEntry(lane + first, from); });
    from = addBytes(b, from, pitch);
  }
  NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

/// The test does not depend on the step, so it leaves the loop.
void ScaleLoad::copyInBulkIfPossible() {
  Int inside = countInside();
  Int isPossible = scales.transpose().hasAlignedRows(kCopyAlignment);
  isPossible = isPossible & ((firstRow | inside) % kScalesPerPiece == 0);
  auto copyInBulk = [&] {
    Value first = scales.getClampedAddress(firstRow, column);
    if (op.getFenced())
      fenceAsyncProxy(b);
    emitElected(b, [&] {
      Int bytes = inside * sizeof(float);
      NVVM::MBarrierExpectTxOp::create(b, op.getSignal(), bytes);
      NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(
          b, tile, first, op.getSignal(), bytes, /*multicastMask=*/Value(),
          /*l2CacheHint=*/Value());
      // The barrier expects each lane, as after `cp.async`.
      NVVM::MBarrierArriveOp::create(b, /*res=*/Type(), op.getSignal(),
                                     Int(b, kWarpSize));
    });
  };
  emitIf(b, isPossible & (inside != 0), copyInBulk, [&] { copyRows(); });
}

/// The bytes past the end of K may be padding that holds NaN, and are not read.
void ScaleLoad::copyWords() {
  Int first = column / kScalesPerWord * kScalesPerWord;
  Int bytes = (scales.getSize(1) - first).min(kScalesPerWord);
  Matrix source = scales.getUntaken();
  SmallVector<Int> ids;
  if (scales.isTaken(0))
    ids = holdIds();
  for (int64_t entry = 0; entry < count; entry += kWarpSize) {
    Int row = ids.empty() ? getRow(lane + entry) : ids[entry / kWarpSize];
    Value from = source.getAddress(row.min(source.getSize(0) - 1), first);
    Int offset = getWordOffset(lane + entry) +
                 entry / kSwizzledTileRows * kSwizzledTileBytes;
    NVVM::CpAsyncOp::create(b, addBytes(b, tile, offset), from, kScalesPerWord,
                            NVVM::LoadCacheModifierKind::CA,
                            ids.empty() ? bytes
                                        : (row == -1).select(Int(b, 0), bytes));
  }
  NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

void ScaleLoad::gather() {
  Matrix source = scales.getUntaken();
  bool isAsync = op.getMethod() == CopyMethod::CpAsync;
  for (auto [i, id] : llvm::enumerate(holdIds())) {
    Int entry = lane + i * kWarpSize, isZero = id == -1;
    Value from = source.getClampedAddress(id, column);
    auto copy = [&] {
      NVVM::CpAsyncOp::create(b, getDestination(entry), from, sizeof(float),
                              NVVM::LoadCacheModifierKind::CA,
                              isZero.select(Int(b, 0), Int(b, sizeof(float))));
    };
    auto convertOne = [&] {
      Value scale = zeroIf(isZero, load(from));
      LLVM::StoreOp::create(b, scale, getDestination(entry));
    };
    emitIf(b, entry < count, [&] { isAsync ? copy() : convertOne(); });
  }
  if (isAsync)
    NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

void ScaleLoad::lower() {
  if (op.getMethod() == CopyMethod::Window && op.getBlock().getRows() == 1)
    return store(readRowScaleWindow(b, op));
  if (scales.isTaken(0) && !op.getTile().getType().isScaleWords())
    return gather();
  switch (op.getMethod()) {
  case CopyMethod::Tma:
    return copyInBulkIfPossible();
  case CopyMethod::CpAsync:
    if (op.getTile().getType().isScaleWords())
      return copyWords();
    return op.getBlock().getRows() == 1 && op.getStep() == 1 ? copyRows()
                                                             : copyBlocks();
  case CopyMethod::Registers:
    return convert();
  case CopyMethod::Window:
    return shareWindow(cast<scf::ForOp>(op->getParentOp()));
  }
}

static SmallVector<Value> lowerScaleLoad(ImplicitLocOpBuilder &b,
                                         AsyncLoadScalesOp op,
                                         AdaptorOf<AsyncLoadScalesOp> adaptor) {
  ScaleLoad(b, op, adaptor.getTile().front()).lower();
  return {};
}

void fp8gemm::addScaleLoadPatterns(TilePatterns &patterns) {
  patterns.add(lowerScaleLoad);
}
