//===- ScaleLoads.cpp - Scales into shared memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One warp loads the scales, of any type and with any strides.
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"
#include "Machine/Variables.h"
#include "TileToNVVM/Copy/GatheredRows.h"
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
  Value load(Value address);
  Value load(Int row, Int scaleColumn) {
    return load(scales.getClampedAddress(row, scaleColumn));
  }

  void shareWindow(scf::ForOp loop);
  void convert();
  void copyByLanes(Int begin, Int end);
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

Value ScaleLoad::load(Value address) {
  Type type = scales.getElementType();
  Value scale = LLVM::LoadOp::create(b, getStorageType(type), address);
  if (isa<Float8E8M0FNUType>(type))
    return decodeE8M0(b, scale);
  return type.isF32() ? scale : arith::ExtFOp::create(b, b.getF32Type(), scale);
}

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

/// All loads come first, so that the warp waits for memory only once.
void ScaleLoad::convert() {
  SmallVector<std::pair<Int, Value>> loaded;
  for (int64_t first = 0; first < count; first += kWarpSize)
    loaded.emplace_back(lane + first, load(getRow(lane + first), column));
  for (const std::pair<Int, Value> &scale : loaded)
    emitIf(b, scale.first < count, [&] {
      LLVM::StoreOp::create(b, scale.second, getDestination(scale.first));
    });
}

void ScaleLoad::copyByLanes(Int begin, Int end) {
  Int stride(b, kWarpSize);
  emitFor(b, begin + lane, end, stride, [&](Int entry) {
    // These go through L1, where the next steps may find their own.
    Value from = scales.getClampedAddress(getRow(entry), column);
    NVVM::CpAsyncOp::create(b, getDestination(entry), from, sizeof(float),
                            NVVM::LoadCacheModifierKind::CA,
                            /*cpSize=*/Value());
  });
  NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

void ScaleLoad::copyInBulkIfPossible() {
  Value first = scales.getClampedAddress(firstRow, column);
  Int isAligned = Int(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), first)) %
                      kCopyAlignment ==
                  0;
  Int isContiguous = scales.getStride(0) == 1;
  Int inside = (scales.getSize(0).max(firstRow) - firstRow).min(count);
  Int inBulk =
      (isAligned & isContiguous)
          .select(inside / kScalesPerPiece * kScalesPerPiece, Int(b, 0));
  emitIf(b, inBulk != 0, [&] {
    emitElected(b, [&] {
      Int bytes = inBulk * sizeof(float);
      NVVM::MBarrierExpectTxOp::create(b, op.getSignal(), bytes);
      NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(
          b, tile, first, op.getSignal(), bytes, /*multicastMask=*/Value(),
          /*l2CacheHint=*/Value());
    });
  });
  auto arriveForLanes = [&] {
    emitElected(b, [&] {
      NVVM::MBarrierArriveOp::create(b, /*res=*/Type(), op.getSignal(),
                                     Int(b, kWarpSize));
    });
  };
  emitIf(
      b, inBulk != inside, [&] { copyByLanes(inBulk, inside); },
      arriveForLanes);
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

/// A row of zeros gets a scale of zero, since any other row's may be NaN.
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
      Value zero = arith::ConstantOp::create(b, b.getF32FloatAttr(0));
      LLVM::StoreOp::create(b, isZero.select(zero, load(from)),
                            getDestination(entry));
    };
    emitIf(b, entry < count, [&] { isAsync ? copy() : convertOne(); });
  }
  if (isAsync)
    NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

void ScaleLoad::lower() {
  if (scales.isTaken(0) && !op.getTile().getType().isScaleWords())
    return gather();
  switch (op.getMethod()) {
  case CopyMethod::Tma:
    return copyInBulkIfPossible();
  case CopyMethod::CpAsync:
    return op.getTile().getType().isScaleWords()
               ? copyWords()
               : copyByLanes(Int(b, 0), Int(b, count));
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
