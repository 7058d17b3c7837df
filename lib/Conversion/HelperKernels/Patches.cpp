//===- Patches.cpp - A tile in its threads' registers ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Patches.h"

#include "Machine/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of one access: 16 bytes of bf16, or 8 of the result.
static constexpr int64_t kRun = 8;
static constexpr int64_t kMaxAccessBytes = 16;
static constexpr int64_t kMaxRuns = 8;
static constexpr uint32_t kLaneBits = kWarpSize - 1;

//===----------------------------------------------------------------------===//
// Tilings
//===----------------------------------------------------------------------===//

uint32_t AxisTiling::getBlockBits(int64_t block) const {
  if (block == kWholeExtent)
    return threadBits;
  uint32_t outside = threadBits;
  for (int64_t size = runLength; size < block; size *= 2)
    outside &= outside - 1;
  return threadBits ^ outside;
}

/// Each of 256 threads takes about four runs of one row.
static Tiling tileWholeRows(int64_t k) {
  constexpr uint32_t kThreads = 256;
  auto threads =
      std::clamp<uint32_t>(llvm::PowerOf2Ceil(k / (4 * kRun)), 16, kThreads);
  int64_t runs = std::max<int64_t>(llvm::divideCeil(k, threads * kRun), 1);
  return {
      {AxisTiling{kThreads - threads, 1}, AxisTiling{threads - 1, kRun, runs}}};
}

/// A warp takes 8 rows of 128, whose scales fill a sector. Four warps lie side
/// by side as far as that leaves none idle.
static Tiling tileRowBlocks(int64_t k) {
  uint32_t bitsOfK = 0b1101111;
  if (ShapedType::isStatic(k))
    if (uint64_t blocks = llvm::divideCeil(k, 128); blocks % 4 != 0)
      bitsOfK = blocks % 2 == 0 ? 0b0101111 : 0b0001111;
  return {{AxisTiling{0b1111111 ^ bitsOfK, 4}, AxisTiling{bitsOfK, kRun}}};
}

Tiling Tiling::choose(BlockAttr block, int64_t loadAxis, int64_t k) {
  // A warp takes 32 x 64 of a 128 x 128 tile.
  if (loadAxis == kRowAxis)
    return {{AxisTiling{0b11000011, kRun}, AxisTiling{0b00111100, kRun}},
            kRowAxis};
  // A warp takes 16 x 128 of it.
  if (block.getRows() != 1)
    return {{AxisTiling{0b11110000, kRun}, AxisTiling{0b00001111, kRun}}};
  if (block.getK() == kWholeExtent && ShapedType::isStatic(k))
    if (Tiling whole = tileWholeRows(k);
        whole.axes[kReductionAxis].runs <= kMaxRuns)
      return whole;
  return tileRowBlocks(k);
}

/// The number that the `bits` of the thread's id spell.
static Int gatherThreadBits(ImplicitLocOpBuilder &b, uint32_t bits) {
  Int thread = getThreadId(b), number(b, 0);
  for (int64_t weight = 1; bits != 0;) {
    int first = llvm::countr_zero(bits);
    int64_t range = 1 << llvm::countr_one(bits >> first);
    number = number | thread / (1 << first) % range * weight;
    weight *= range;
    bits ^= (range - 1) << first;
  }
  return number;
}

Patch::Patch(ImplicitLocOpBuilder &b, const Tiling &tiling, BlockAttr block)
    : b(b), tiling(tiling), block(block),
      coordinates{gatherThreadBits(b, tiling.axes[kRowAxis].threadBits),
                  gatherThreadBits(b, tiling.axes[kReductionAxis].threadBits)},
      rows(tiling.axes[kRowAxis].getPatchSize(),
           SmallVector<Value>(tiling.axes[kReductionAxis].getPatchSize())) {}

Int Patch::getPosition(int64_t axis, int64_t i) const {
  const AxisTiling &along = tiling.axes[axis];
  return coordinates[axis] * along.runLength + along.getOffset(i);
}

Int Patch::getBlockStart() const {
  return getBlockOf(getPosition(kReductionAxis, 0), block.getK()) *
         block.getK();
}

//===----------------------------------------------------------------------===//
// Loading
//===----------------------------------------------------------------------===//

Int Patch::getSourceIndex(const Window &window, int64_t axis, int64_t i) const {
  Int last = window.count[axis] - 1;
  return getPosition(axis, i).min(last) + window.first[axis];
}

/// Calls `fn(first, line)` for each run along the load axis.
SmallVector<Value>
Patch::forEachRun(function_ref<Value(int64_t, int64_t)> fn) const {
  int64_t axis = tiling.loadAxis;
  SmallVector<Value> results;
  for (int64_t line = 0; line < tiling.axes[1 - axis].getPatchSize(); ++line)
    for (int64_t i = 0; i < tiling.axes[axis].getPatchSize(); i += kRun)
      results.push_back(fn(i, line));
  return results;
}

static Int isOccupied(const Window &window) {
  return window.count[kRowAxis].min(window.count[kReductionAxis]) != 0;
}

/// The values in a vector of the bits of `kRun` elements.
static SmallVector<Value> widenRun(ImplicitLocOpBuilder &b, Value run,
                                   Type element) {
  bool isByte = getByteWidth(element) == 1;
  VectorType type = isByte ? VectorType::get(kRun / 2, b.getI16Type())
                           : VectorType::get(kRun, element);
  run = LLVM::BitcastOp::create(b, type, run);
  SmallVector<Value> values;
  for (int64_t i = 0; i < type.getNumElements(); ++i) {
    Value part = LLVM::ExtractElementOp::create(b, run, Int(b, i));
    if (isByte)
      llvm::append_range(values, decodePair(b, part, element));
    else if (element.isF32())
      values.push_back(part);
    else
      values.push_back(arith::ExtFOp::create(b, b.getF32Type(), part));
  }
  return values;
}

void Patch::load(const Slice &source, const Window &window) {
  int64_t axis = tiling.loadAxis;
  int64_t runBytes = kRun * getByteWidth(source.element);
  int64_t alignment = std::min(runBytes, kMaxAccessBytes);
  auto words = VectorType::get(runBytes / 4, b.getI32Type());
  // Its rows are the lines along the load axis.
  Slice lines = axis == kReductionAxis ? source : source.transpose();

  auto loadWhole = [&](int64_t first, int64_t line) -> Value {
    Int lastRun = window.count[axis] - kRun;
    Int start = getPosition(axis, first).min(lastRun) + window.first[axis];
    Int row = getSourceIndex(window, 1 - axis, line);
    Value address = lines.assumeContiguous(b, 1).getAddress(b, row, start);
    return LLVM::LoadOp::create(b, words, address, alignment);
  };
  auto gather = [&](int64_t first, int64_t line) -> Value {
    Type bits = b.getIntegerType(source.element.getIntOrFloatBitWidth());
    Int row = getSourceIndex(window, 1 - axis, line);
    SmallVector<Value> elements;
    for (int64_t i = first; i < first + kRun; ++i)
      elements.push_back(LLVM::LoadOp::create(
          b, bits, lines.getAddress(b, row, getSourceIndex(window, axis, i))));
    return LLVM::BitcastOp::create(b, words, packVector(b, elements));
  };
  auto zero = [&](int64_t, int64_t) -> Value {
    return LLVM::ZeroOp::create(b, words);
  };

  Int occupied = isOccupied(window);
  Int hasWholeRuns = lines.hasAlignedLines(b, 1, alignment);
  hasWholeRuns = hasWholeRuns & (lines.sizes[1] % kRun == 0);
  SmallVector<Value> runs = emitChoice(
      b, occupied & hasWholeRuns, [&] { return forEachRun(loadWhole); },
      [&] {
        return emitChoice(
            b, occupied, [&] { return forEachRun(gather); },
            [&] { return forEachRun(zero); });
      });

  int64_t runsPerLine = tiling.axes[axis].getPatchSize() / kRun;
  for (auto [number, run] : llvm::enumerate(runs))
    for (auto [i, value] : llvm::enumerate(widenRun(b, run, source.element)))
      at(axis, number % runsPerLine * kRun + i, number / runsPerLine) = value;
}

void Patch::applyScales(const ScaleSlice &scales, int64_t scaleKAxis,
                        const Window &window) {
  // A run along the scales' K lies within one of their blocks.
  const AxisTiling &alongK = tiling.axes[scaleKAxis];
  int64_t lineAxis = 1 - scaleKAxis;
  int64_t lines = tiling.axes[lineAxis].getPatchSize();
  auto loadAll = [&] {
    SmallVector<Value> loaded;
    for (int64_t line = 0; line < lines; ++line) {
      Int row = getSourceIndex(window, lineAxis, line);
      for (int64_t i = 0; i < alongK.getPatchSize(); i += alongK.runLength)
        loaded.push_back(
            scales.load(row, getSourceIndex(window, scaleKAxis, i)));
    }
    return loaded;
  };
  SmallVector<Value> factors = emitChoice(b, isOccupied(window), loadAll, [&] {
    return SmallVector<Value>(lines * alongK.runs, getFloat(b, 1));
  });

  for (int64_t line = 0; line < lines; ++line) {
    // A line outside the window may repeat another line than its scales do.
    Int isInside = getPosition(lineAxis, line) < window.count[lineAxis];
    for (int64_t i = 0; i < alongK.getPatchSize(); i += alongK.runLength) {
      Value factor = isInside.select(
          factors[line * alongK.runs + i / alongK.runLength], getFloat(b, 0));
      for (int64_t j = i; j < i + alongK.runLength; ++j) {
        Value &value = at(scaleKAxis, j, line);
        value = arith::MulFOp::create(b, value, factor);
      }
    }
  }
}

void Patch::zeroFromColumn(Int column) {
  Value zero = getFloat(b, 0);
  for (int64_t i = 0; i < tiling.axes[kReductionAxis].getPatchSize(); ++i) {
    Int isKept = getPosition(kReductionAxis, i) < column;
    for (SmallVector<Value> &row : rows)
      row[i] = isKept.select(row[i], zero);
  }
}

//===----------------------------------------------------------------------===//
// Amaxes
//===----------------------------------------------------------------------===//

static void mergeAcrossLanes(ImplicitLocOpBuilder &b,
                             MutableArrayRef<Value> amaxes, uint32_t bits) {
  for (uint32_t bit = 1; bit <= bits; bit *= 2) {
    if ((bits & bit) == 0)
      continue;
    for (Value &amax : amaxes)
      amax = mergeAmaxes(b, amax, shuffle(b, NVVM::ShflKind::bfly, amax, bit));
  }
}

static void mergeAcrossWarps(ImplicitLocOpBuilder &b,
                             MutableArrayRef<Value> amaxes, uint32_t bits,
                             int64_t threads) {
  constexpr int64_t kBytes = sizeof(float);
  Value exchange =
      AllocOp::create(b, llvm::size(amaxes) * threads * kBytes, kBytes);
  auto getAddress = [&](Int thread, int64_t i) {
    return addBytes(b, exchange, (thread + i * threads) * kBytes);
  };
  Int thread = getThreadId(b);
  for (auto [i, amax] : llvm::enumerate(amaxes))
    LLVM::StoreOp::create(b, amax, getAddress(thread, i));
  NVVM::Barrier0Op::create(b);
  for (uint32_t subset = bits; subset != 0; subset = (subset - 1) & bits)
    for (auto [i, amax] : llvm::enumerate(amaxes))
      amax = mergeAmaxes(b, amax,
                         LLVM::LoadOp::create(b, b.getF32Type(),
                                              getAddress(thread ^ subset, i)));
}

SmallVector<Value> Patch::findAmaxes() const {
  SmallVector<Value> amaxes;
  for (ArrayRef<Value> row : rows)
    amaxes.push_back(findAmax(b, row));
  if (block.getRows() != 1)
    amaxes = {findAmax(b, amaxes)};

  uint32_t bits = tiling.axes[kRowAxis].getBlockBits(block.getRows()) |
                  tiling.axes[kReductionAxis].getBlockBits(block.getK());
  mergeAcrossLanes(b, amaxes, bits & kLaneBits);
  if (uint32_t warpBits = bits & ~kLaneBits)
    mergeAcrossWarps(b, amaxes, warpBits, tiling.getThreads());
  amaxes.resize(rows.size(), amaxes.front());
  return amaxes;
}

//===----------------------------------------------------------------------===//
// Storing
//===----------------------------------------------------------------------===//

static Int quantizeRun(ImplicitLocOpBuilder &b, ArrayRef<Value> run,
                       Value inverse, Type element) {
  SmallVector<Value> pairs;
  for (int64_t i = 0; i < kRun; i += 2)
    pairs.push_back(quantizePair(b, run[i], run[i + 1], inverse, element));
  return {b, LLVM::BitcastOp::create(b, b.getI64Type(), packVector(b, pairs))};
}

void Patch::store(const Slice &data, IntPair origin,
                  ValueRange inverses) const {
  Int isAligned = data.hasAlignedLines(b, kReductionAxis, kRun);
  for (int64_t i = 0; i < tiling.axes[kReductionAxis].getPatchSize();
       i += kRun) {
    SmallVector<Int, kRun> runs;
    for (auto [row, inverse] : llvm::zip_equal(rows, inverses))
      runs.push_back(
          quantizeRun(b, ArrayRef(row).slice(i, kRun), inverse, data.element));
    auto forEachRow = [&](function_ref<void(Int, Int)> storeRun) {
      for (int64_t line = 0; line < llvm::size(runs); ++line) {
        Int row = getPosition(kRowAxis, line) + origin[kRowAxis];
        emitIf(b, row < data.sizes[kRowAxis],
               [&] { storeRun(row, runs[line]); });
      }
    };

    Int first = getPosition(kReductionAxis, i) + origin[kReductionAxis];
    auto storeWhole = [&] {
      Slice lines = data.assumeContiguous(b, kReductionAxis);
      forEachRow([&](Int row, Int run) {
        LLVM::StoreOp::create(b, run, lines.getAddress(b, row, first), kRun);
      });
    };
    auto scatter = [&] {
      Int end = (first + kRun).min(data.sizes[kReductionAxis]), one(b, 1);
      emitFor(b, first, end, one, [&](Int k) {
        Int shift = ((k - first) * 8).resize(64);
        forEachRow([&](Int row, Int run) {
          Value byte = Int(b, arith::ShRUIOp::create(b, run, shift)).resize(8);
          LLVM::StoreOp::create(b, byte, data.getAddress(b, row, k));
        });
      });
    };
    Int isInside = first + (kRun - 1) < data.sizes[kReductionAxis];
    emitIf(b, isAligned & isInside, storeWhole, scatter);
  }
}

void Patch::forEachEntry(ValueRange values, int64_t rowsPerEntry,
                         function_ref<void(Int, Value)> visit) const {
  int64_t lanes = 1 << llvm::popcount(
                      tiling.axes[kReductionAxis].getBlockBits(block.getK()));
  Int rank = coordinates[kReductionAxis] % lanes;
  Int firstRow = getPosition(kRowAxis, 0);
  if (rowsPerEntry != 1) {
    Int inEntry =
        rowsPerEntry == kWholeExtent ? firstRow : firstRow % rowsPerEntry;
    emitIf(b, (inEntry | rank) == 0, [&] { visit(firstRow, values.front()); });
    return;
  }

  // The threads of a block take a row each, so one instruction writes a sector.
  for (int64_t first = 0; first < llvm::size(values); first += lanes) {
    int64_t count = std::min<int64_t>(lanes, llvm::size(values) - first);
    Value value = values[first];
    for (int64_t i = 1; i < count; ++i)
      value = (rank == i).select(values[first + i], value);
    emitIf(b, rank < count, [&] { visit(firstRow + rank + first, value); });
  }
}
