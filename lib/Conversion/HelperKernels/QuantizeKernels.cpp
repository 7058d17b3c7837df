//===- QuantizeKernels.cpp - Find the amaxes and quantize -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One kernel loads a tile, finds its blocks' amaxes and stores it. If a block
// is larger than a tile, an earlier kernel gathers the amaxes in the workspace.
// It uses an atomic maximum, whose result does not depend on the order.
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Patches.h"
#include "HelperKernels/Quantizers.h"
#include "Machine/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// One CTA's share of the result.
struct TilePlace {
  Int matrix;
  IntPair origin, matrixSizes;
};

class QuantizeEmitter {
public:
  QuantizeEmitter(ImplicitLocOpBuilder &b, QuantizeOp op);

  SmallVector<Value> emit();

private:
  bool hasBlocksBeyondTile();
  bool mayMakeWeights();
  IntPair countTiles(IntPair sizes);
  Int countAmaxes(IntPair sizes);
  Value emitAmaxes(ValueRange inputs, Value grid, IntPair sizes);

  // These build the inside of a kernel. Its matrices start with the sources,
  // their scale and the groups' windows.
  Value getWindows(ValueRange matrices);
  TilePlace placeTile(ValueRange matrices);
  Window findWindow(const TilePlace &tile, Value windows);
  Patch loadPatch(ValueRange matrices, const TilePlace &tile);
  Value getAmaxAddress(Value amaxes, const TilePlace &tile, Int row, Int k);
  SmallVector<Value> loadAmaxes(Value amaxes, const Patch &patch,
                                const TilePlace &tile);
  void storeScales(Value argument, const Patch &patch, const TilePlace &tile,
                   ValueRange values);
  void buildAmaxes(ValueRange matrices);
  void buildQuantize(ValueRange matrices);

  ImplicitLocOpBuilder &b;
  QuantizeOp op;
  std::array<int64_t, 2> block;
  Tiling tiling;
};
} // namespace

static Tiling chooseTiling(QuantizeOp op) {
  // A group may start at any row, where a run along K would not be aligned.
  bool loadsAlongRows =
      op.getGroups() ||
      op.getTranspose() != (op.getSourceLayout() == Layout::Columns);
  return Tiling::choose(op.getBlock(),
                        loadsAlongRows ? kRowAxis : kReductionAxis,
                        op.getData().getType().getShape().back());
}

QuantizeEmitter::QuantizeEmitter(ImplicitLocOpBuilder &b, QuantizeOp op)
    : b(b), op(op), block{op.getBlock().getRows(), op.getBlock().getK()},
      tiling(chooseTiling(op)) {}

bool QuantizeEmitter::hasBlocksBeyondTile() {
  return llvm::any_of(std::array{kRowAxis, kReductionAxis}, [&](int64_t axis) {
    int64_t size = op.getData().getType().getShape().take_back(2)[axis];
    return block[axis] == kWholeExtent &&
           (ShapedType::isDynamic(size) ||
            size > tiling.axes[axis].getTileSize());
  });
}

/// A matmul may load weights before it waits for the kernels that precede it.
bool QuantizeEmitter::mayMakeWeights() {
  return block[kRowAxis] != 1 || op.getTranspose() || op.stacksSources();
}

/// Even an empty extent has a scale if one scale covers all of it.
IntPair QuantizeEmitter::countTiles(IntPair sizes) {
  for (int64_t axis : {kRowAxis, kReductionAxis}) {
    sizes[axis] = sizes[axis].ceilDiv(tiling.axes[axis].getTileSize());
    if (block[axis] == kWholeExtent)
      sizes[axis] = sizes[axis].max(1);
  }
  return sizes;
}

Int QuantizeEmitter::countAmaxes(IntPair sizes) {
  Int down = countBlocks(sizes[kRowAxis], block[kRowAxis]);
  return down * countBlocks(sizes[kReductionAxis], block[kReductionAxis]);
}

Value QuantizeEmitter::getWindows(ValueRange matrices) {
  return op.getGroups() ? matrices[op.getSourceScale() ? 2 : 1] : Value();
}

/// Neighbouring CTAs read neighbouring memory.
TilePlace QuantizeEmitter::placeTile(ValueRange matrices) {
  IntPair sizes = Slice::of(b, matrices.front(), Int(b, 0)).sizes;
  if (op.getTranspose())
    std::swap(sizes[0], sizes[1]);
  if (Value windows = getWindows(matrices))
    sizes[kReductionAxis] = Matrix(b, windows).getSize(1) * kGroupAlignment;
  IntPair tiles = countTiles(sizes);

  TilePlace tile{getCtaId(b), sizes, sizes};
  bool isStack = op.getData().getType().getRank() == 3;
  for (int64_t axis : {tiling.loadAxis, 1 - tiling.loadAxis}) {
    Int count = tiles[axis].max(1);
    bool isOutermost = !isStack && axis != tiling.loadAxis;
    Int index = isOutermost ? tile.matrix : tile.matrix % count;
    tile.origin[axis] = index * tiling.axes[axis].getTileSize();
    tile.matrix = isOutermost ? Int(b, 0) : tile.matrix / count;
  }
  return tile;
}

Window QuantizeEmitter::findWindow(const TilePlace &tile, Value windows) {
  Window window{
      tile.origin,
      {tile.matrixSizes[kRowAxis] - tile.origin[kRowAxis],
       tile.matrixSizes[kReductionAxis] - tile.origin[kReductionAxis]}};
  if (!windows)
    return window;
  Int piece = tile.origin[kReductionAxis] / kGroupAlignment;
  auto load = [&](int64_t field) {
    Value address = Matrix(b, windows).getAddress(Int(b, field), piece);
    return loadInt(b, address);
  };
  window.first[kReductionAxis] = load(0);
  window.count[kReductionAxis] = load(1);
  return window;
}

Patch QuantizeEmitter::loadPatch(ValueRange matrices, const TilePlace &tile) {
  ValueRange sources = matrices.take_front(op.getSources().size());
  Slice source = Slice::choose(b, sources, tile.matrix);
  Patch patch(b, tiling, op.getBlock());

  awaitPreviousKernel(b);
  if (!mayMakeWeights())
    releaseNextKernel(b);

  Window window = findWindow(tile, getWindows(matrices));
  patch.load(op.getTranspose() ? source.transpose() : source, window);
  if (std::optional<Scales> scales = op.getSourceScales())
    patch.applyScales(
        ScaleSlice(b, Slice::of(b, matrices[1], tile.matrix), *scales),
        op.getTranspose() ? kRowAxis : kReductionAxis, window);
  if (op.getGroups())
    patch.zeroFromColumn(window.count[kReductionAxis]);
  return patch;
}

/// One axis has a single block, so the sum of both indices is the other's.
Value QuantizeEmitter::getAmaxAddress(Value amaxes, const TilePlace &tile,
                                      Int row, Int k) {
  Int index = tile.matrix * countAmaxes(tile.matrixSizes);
  index = index + getBlockOf(row, block[kRowAxis]);
  index = index + getBlockOf(k, block[kReductionAxis]);
  return Matrix(b, amaxes).getAddress(index);
}

/// Whether the matrix has an entry of `size` elements that starts at `index`.
static Int hasEntry(Int index, int64_t size, Int extent) {
  return size == kWholeExtent ? index == 0 : index < extent;
}

void QuantizeEmitter::buildAmaxes(ValueRange matrices) {
  TilePlace tile = placeTile(matrices);
  Patch patch = loadPatch(matrices, tile);
  Int k = patch.getBlockStart() + tile.origin[kReductionAxis];
  patch.forEachEntry(
      patch.findAmaxes(), block[kRowAxis], [&](Int inTile, Value amax) {
        Int row = inTile + tile.origin[kRowAxis];
        Int isInside = row < tile.matrixSizes[kRowAxis];
        isInside = isInside & (k < tile.matrixSizes[kReductionAxis]);
        // Magnitudes order as their bits do, with NaN above them all.
        emitIf(b, isInside, [&] {
          Value address = getAmaxAddress(matrices.back(), tile, row, k);
          LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax, address,
                                    toBits(b, amax),
                                    LLVM::AtomicOrdering::monotonic, "device");
        });
      });
}

SmallVector<Value> QuantizeEmitter::loadAmaxes(Value amaxes, const Patch &patch,
                                               const TilePlace &tile) {
  auto getClamped = [&](int64_t axis, int64_t i) {
    Int last = tile.matrixSizes[axis] - 1;
    return (patch.getPosition(axis, i) + tile.origin[axis]).min(last);
  };
  int64_t rows = tiling.axes[kRowAxis].getPatchSize();
  Int k = getClamped(kReductionAxis, 0);
  SmallVector<Value> loaded;
  for (int64_t i = 0; i < (block[kRowAxis] == 1 ? rows : 1); ++i)
    loaded.push_back(LLVM::LoadOp::create(
        b, b.getF32Type(),
        getAmaxAddress(amaxes, tile, getClamped(kRowAxis, i), k)));
  loaded.resize(rows, loaded.front());
  return loaded;
}

void QuantizeEmitter::storeScales(Value argument, const Patch &patch,
                                  const TilePlace &tile, ValueRange values) {
  Scales scales = op.getResultScales();
  ScaleSlice slice(b, Slice::of(b, argument, tile.matrix), scales);
  Int k = patch.getBlockStart() + tile.origin[kReductionAxis];
  Int hasColumn =
      hasEntry(k, block[kReductionAxis], tile.matrixSizes[kReductionAxis]);
  patch.forEachEntry(
      values, scales.getRowsPerEntry(), [&](Int inTile, Value scale) {
        Int row = inTile + tile.origin[kRowAxis];
        Int hasRow =
            hasEntry(row, scales.getRowsPerEntry(), tile.matrixSizes[kRowAxis]);
        emitIf(b, hasColumn & hasRow, [&] { slice.store(row, k, scale); });
      });
}

void QuantizeEmitter::buildQuantize(ValueRange matrices) {
  TilePlace tile = placeTile(matrices);
  Patch patch = loadPatch(matrices, tile);
  SmallVector<Value> amaxes = hasBlocksBeyondTile()
                                  ? loadAmaxes(matrices.end()[-3], patch, tile)
                                  : patch.findAmaxes();

  auto compute = op.getResultScales().arePowersOfTwo() ? computePowerOfTwoScale
                                                       : computeScale;
  SmallVector<Value> scales, inverses;
  for (Value amax : amaxes) {
    BlockScale scale = compute(b, amax, getElementTypeOrSelf(op.getData()));
    scales.push_back(scale.scale);
    inverses.push_back(scale.inverse);
  }
  patch.store(Slice::of(b, matrices.end()[-2], tile.matrix), tile.origin,
              inverses);
  storeScales(matrices.back(), patch, tile, scales);
}

Value QuantizeEmitter::emitAmaxes(ValueRange inputs, Value grid,
                                  IntPair sizes) {
  constexpr int64_t kClearThreads = 256;
  Int count = countMatrices(b, op.getData());
  count = count * countAmaxes(sizes);
  Value amaxes =
      WorkspaceOp::create(b, getAsOpFoldResult(count), b.getF32Type());

  auto clear = [&](ValueRange matrices) {
    Matrix vector(b, matrices.front());
    Int index = getCtaId(b) * kClearThreads;
    index = index + getThreadId(b);
    awaitPreviousKernel(b);
    emitIf(b, index < vector.getSize(0), [&] {
      Value address = vector.getAddress(index);
      LLVM::StoreOp::create(b, getFloat(b, 0), address);
    });
  };
  amaxes = emitKernel(b, "clear_amaxes", {}, amaxes,
                      count.ceilDiv(kClearThreads), kClearThreads, clear)[0];
  return emitKernel(b, "find_amaxes", inputs, amaxes, grid, tiling.getThreads(),
                    [&](ValueRange matrices) { buildAmaxes(matrices); })[0];
}

SmallVector<Value> QuantizeEmitter::emit() {
  Value data = op.getData();
  IntPair sizes = getMatrixSizes(b, data);
  IntPair tiles = countTiles(sizes);
  Int grid = countMatrices(b, data) * tiles[kRowAxis] * tiles[kReductionAxis];

  SmallVector<Value> inputs = op.getSources();
  if (op.getSourceScale())
    inputs.push_back(op.getSourceScale());
  GroupPlan plan;
  if (op.getGroups()) {
    plan = emitGroupPlan(b, op);
    inputs.push_back(plan.windows);
  }
  if (hasBlocksBeyondTile())
    inputs.push_back(emitAmaxes(inputs, grid, sizes));

  SmallVector<Value> results = emitKernel(
      b, "quantize", inputs, {data, op.getScale()}, grid, tiling.getThreads(),
      [&](ValueRange matrices) { buildQuantize(matrices); });
  if (plan.paddedCounts)
    results.push_back(plan.paddedCounts);
  return results;
}

SmallVector<Value> fp8gemm::emitQuantize(ImplicitLocOpBuilder &b,
                                         QuantizeOp op) {
  return QuantizeEmitter(b, op).emit();
}
