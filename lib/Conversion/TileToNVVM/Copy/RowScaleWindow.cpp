//===- RowScaleWindow.cpp - Rows' scales for several steps ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// A lane holds its rows' scales as they are stored, in words of 32 bits. Each
// instruction of this warp delays a math warp, so it loads whole words where
// the layout allows that.
//
//===----------------------------------------------------------------------===//

#include "TileToNVVM/Copy/RowScaleWindow.h"

#include "Machine/InlinePtx.h"
#include "Machine/Quantization.h"
#include "Machine/Variables.h"
#include "TileToNVVM/Copy/GatheredRows.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The warp's loads queue behind those of all stages, and it waits for them. So
/// the window should have as many steps as there are stages, of which a small
/// tile has more. The loads of one step share the registers.
static int64_t countWordsOfRow(Block *step) {
  constexpr int64_t kRegisters = 8, kMostWords = 4;
  int64_t rows = 0;
  for (auto load : step->getOps<AsyncLoadScalesOp>())
    if (load.getBlock().getRows() == 1)
      rows += load.getTile().getType().getShape()[0] / kWarpSize;
  return std::clamp<int64_t>(kRegisters / std::max<int64_t>(rows, 1), 1,
                             kMostWords);
}

/// Transposes the 4 x 4 bytes that each four lanes hold.
static Int transposeBytes(ImplicitLocOpBuilder &b, Int word, Int lane) {
  auto exchange = [&](int64_t distance, int64_t ofLower, int64_t ofUpper) {
    Value other = shuffle(b, NVVM::ShflKind::bfly, word, distance);
    Int isLower = (lane & distance) == 0;
    Int lower(b, ofLower), upper(b, ofUpper);
    word = permuteBytes(b, word, other, isLower.select(lower, upper));
  };
  exchange(1, 0x6240, 0x3715);
  exchange(2, 0x5410, 0x3276);
  return word;
}

namespace {
class RowScaleWindow {
public:
  RowScaleWindow(ImplicitLocOpBuilder &b, AsyncLoadScalesOp op);

  SmallVector<Value> read();

private:
  /// The pin keeps LLVM from holding each row's address through the whole loop.
  Int getPinned(Value value) { return {b, pin(b, value).front()}; }
  Int loadWord(const Matrix &source, Int row, Int first, int64_t pieceBytes);
  void fillAlongRows(const Matrix &source, int64_t pieceBytes);
  Int hasWordsAlongColumns();
  void fillAlongColumns();
  void fill();
  void advance();

  ImplicitLocOpBuilder &b;
  AsyncLoadScalesOp op;
  Matrix view, scales;
  /// A lane holds `words` for each of its `rows`, and a word serves `steps`.
  int64_t count, scaleBytes, rows, words, steps;
  Int lane, firstRow, column;
  /// Of gathered rows.
  SmallVector<Int> ids;
  /// All rows' current words come first.
  SmallVector<Variable> window;
};
} // namespace

RowScaleWindow::RowScaleWindow(ImplicitLocOpBuilder &b, AsyncLoadScalesOp op)
    : b(b), op(op), view(b, op.getSource()), scales(view.getUntaken()),
      count(op.getTile().getType().getShape()[0]),
      scaleBytes(getByteWidth(scales.getElementType())),
      rows(llvm::divideCeilSigned(count, kWarpSize)),
      words(countWordsOfRow(op->getBlock())), steps(kWordBytes / scaleBytes),
      lane(getLaneId(b)), firstRow(b, op.getRow()),
      column(getBlockOf(Int(b, op.getK()), op.getBlock().getK())) {
  if (view.isTaken(0))
    ids = holdRowIds(b, view, firstRow, count, [&] { return getLaneId(b); });
  for (int64_t i = 0; i < words * rows; ++i)
    window.emplace_back(b);
}

Int RowScaleWindow::loadWord(const Matrix &source, Int row, Int first,
                             int64_t pieceBytes) {
  int64_t columns = pieceBytes / scaleBytes;
  Int last = (source.getSize(1) - 1) / columns * columns;
  Int word(b, 0);
  for (int64_t byte = 0; byte < kWordBytes; byte += pieceBytes) {
    Value from = source.getAddress(row, (first + byte / scaleBytes).min(last));
    Int piece(b,
              LLVM::LoadOp::create(b, b.getIntegerType(8 * pieceBytes), from));
    word = word | piece.resize(32) << 8 * byte;
  }
  return word;
}

void RowScaleWindow::fillAlongRows(const Matrix &source, int64_t pieceBytes) {
  Int ownEntry = getPinned(lane), first = column / steps * steps;
  for (int64_t i = 0; i < rows; ++i) {
    Int row = ids.empty() ? firstRow + (ownEntry + i * kWarpSize) * op.getStep()
                          : getPinned(ids[i]);
    Int inside = row.min(source.getSize(0) - 1);
    for (int64_t j = 0; j < words; ++j) {
      Int word = loadWord(source, inside, first + j * steps, pieceBytes);
      // A row of zeros must not get another row's scale, which may be NaN.
      if (!ids.empty())
        word = (row == -1).select(Int(b, 0), word);
      window[j * rows + i].set(b, word);
    }
  }
}

Int RowScaleWindow::hasWordsAlongColumns() {
  Int isAligned = scales.transpose().hasAlignedRows(kWordBytes);
  isAligned = isAligned & (firstRow % kWordBytes == 0);
  return isAligned & (scales.getSize(0) / kWordBytes != 0);
}

/// Four lanes load the same four rows, each for a different step, and then
/// transpose. Last rows that do not fill a word are loaded byte by byte.
void RowScaleWindow::fillAlongColumns() {
  Matrix source = scales.transpose().assumeContiguousRows();
  Int own = getPinned(lane), first = column / steps * steps;
  Int tail = scales.getSize(0) / kWordBytes * kWordBytes;
  Int ownRow = firstRow + own / kWordBytes * kWordBytes,
      ownStep = own % kWordBytes;
  SmallVector<Int> loaded;
  for (int64_t j = 0; j < words; ++j) {
    Int ownColumn = (first + ownStep + j * steps).min(scales.getSize(1) - 1);
    for (int64_t i = 0; i < rows; ++i) {
      Int row = (ownRow + i * kWarpSize).min(tail - kWordBytes);
      loaded.emplace_back(
          b, LLVM::LoadOp::create(b, b.getI32Type(),
                                  source.getAddress(ownColumn, row)));
    }
  }
  for (auto [held, word] : llvm::zip(window, loaded))
    held.set(b, transposeBytes(b, word, own));

  emitIf(b, tail < (firstRow + count).min(scales.getSize(0)), [&] {
    Int row = (tail + ownStep).min(scales.getSize(0) - 1);
    for (int64_t j = 0; j < words; ++j) {
      Int word = loadWord(source.transpose(), row, first + j * steps, 1);
      for (int64_t i = 0; i < rows; ++i) {
        const Variable &held = window[j * rows + i];
        Int isTail = ownRow + i * kWarpSize == tail;
        held.set(b, isTail.select(word, held.get(b)));
      }
    }
  });
}

void RowScaleWindow::fill() {
  auto inWords = [&] { fillAlongRows(scales.assumeWholeWords(), kWordBytes); };
  auto oneByOne = [&] { fillAlongRows(scales, scaleBytes); };
  emitIf(b, scales.hasWholeWords(), inWords, [&] {
    if (scaleBytes != 1 || !ids.empty() || op.getStep() != 1 ||
        scales.isPacked())
      return oneByOne();
    emitIf(b, hasWordsAlongColumns(), [&] { fillAlongColumns(); }, oneByOne);
  });
}

void RowScaleWindow::advance() {
  for (int64_t i = rows; i < words * rows; ++i)
    window[i - rows].set(b, window[i].get(b));
}

SmallVector<Value> RowScaleWindow::read() {
  auto loop = cast<scf::ForOp>(op->getParentOp());
  Int k(b, op.getK()), firstK(b, loop.getLowerBound());
  int64_t wordK = steps * op.getBlock().getK();
  Int isFirst = k == firstK;
  emitIf(b, isFirst | (k % wordK < loop.getStep()), [&] {
    // The windows count from where the loop starts, which a K split moves.
    Int word = k / wordK;
    word = word - firstK / wordK;
    emitIf(b, word % words == 0, [&] { fill(); }, [&] { advance(); });
  });
  Int shift = column % steps * (8 * scaleBytes);
  return llvm::map_to_vector(llvm::seq(rows), [&](int64_t i) {
    Int stored(b, arith::ShRUIOp::create(b, window[i].get(b), shift));
    return decodeScale(b, scales.getElementType(),
                       stored.resize(8 * scaleBytes));
  });
}

SmallVector<Value> fp8gemm::readRowScaleWindow(ImplicitLocOpBuilder &b,
                                               AsyncLoadScalesOp op) {
  return RowScaleWindow(b, op).read();
}
