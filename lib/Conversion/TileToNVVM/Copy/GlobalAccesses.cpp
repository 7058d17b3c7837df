//===- GlobalAccesses.cpp - Between registers and global memory -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Quantization.h"
#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static constexpr int64_t kMaxAccessBytes = 16;

static LLVM::LoadOp loadElement(ImplicitLocOpBuilder &b, const Matrix &matrix,
                                Int row, Int column) {
  return LLVM::LoadOp::create(b, getStorageType(matrix.getElementType()),
                              matrix.getClampedAddress(row, column));
}

/// The elements in a vector of words. Bytes come in pairs, as they are
/// converted.
static SmallVector<Value> unpackRun(ImplicitLocOpBuilder &b, Value words,
                                    Type element) {
  int64_t bytes =
      cast<VectorType>(words.getType()).getNumElements() * sizeof(int32_t);
  Type part = getByteWidth(element) == 1 ? b.getI16Type() : element;
  SmallVector<Value> values;
  for (Value each :
       unpackVector(b, LLVM::BitcastOp::create(
                           b, VectorType::get(bytes / getByteWidth(part), part),
                           words))) {
    if (part == element)
      values.push_back(each);
    else
      llvm::append_range(values, splitBytes(b, each));
  }
  return values;
}

/// The reverse, to one integer.
static Int packRun(ImplicitLocOpBuilder &b, ArrayRef<Value> values) {
  Type type = b.getIntegerType(values.size() *
                               values[0].getType().getIntOrFloatBitWidth());
  return {b, LLVM::BitcastOp::create(b, type, packPairs(b, values))};
}

/// The bits of a run that no single access can load.
static Value loadElements(ImplicitLocOpBuilder &b, const Matrix &matrix,
                          Int row, Int column, int64_t length) {
  Type bits = b.getIntegerType(matrix.getElementType().getIntOrFloatBitWidth());
  SmallVector<Value> elements;
  for (int64_t i = 0; i < length; ++i)
    elements.push_back(LLVM::LoadOp::create(
        b, bits, matrix.getClampedAddress(row, column + i)));
  return packVector(b, elements);
}

/// The same, more slowly and with one address at a time.
static Value loadElementsInLoop(ImplicitLocOpBuilder &b, const Matrix &matrix,
                                Int row, Int column, int64_t length) {
  int64_t bits = matrix.getElementType().getIntOrFloatBitWidth();
  auto shiftIn = [&](OpBuilder &, Location, Value i, ValueRange run) {
    Value address = matrix.getClampedAddress(row, column + i);
    Int element(b, LLVM::LoadOp::create(b, b.getIntegerType(bits), address));
    Int last = element.resize(length * bits) << (length - 1) * bits;
    Int rest(b,
             arith::ShRUIOp::create(b, run[0], Int(b, bits, run[0].getType())));
    scf::YieldOp::create(b, Value(rest | last));
  };
  Value empty = Int(b, 0, b.getIntegerType(length * bits));
  return scf::ForOp::create(b, Int(b, 0), Int(b, length), Int(b, 1), empty,
                            shiftIn)
      .getResult(0);
}

static SmallVector<Value> readRuns(ImplicitLocOpBuilder &b, ReadOp op,
                                   int64_t length, Axis axis) {
  ThreadLayout layout(b, op.getType());
  bool isTurned = axis == Axis::Rows;
  auto runs = layout.listBlocks(isTurned ? b.getAttr<SpanAttr>(length, 1)
                                         : b.getAttr<SpanAttr>(1, length),
                                layout.size);
  // The runs lie in the rows of this view.
  Matrix view = isTurned ? Matrix(b, op.getSource()).transpose()
                         : Matrix(b, op.getSource());
  Matrix matrix = view.getUntaken();
  int64_t bytes = length * getByteWidth(matrix.getElementType()),
          alignment = std::min(bytes, kMaxAccessBytes);
  auto words = VectorType::get(bytes / sizeof(int32_t), b.getI32Type());

  auto locate = [&](ArrayRef<int64_t> run) {
    Int row = layout.getRow(run[0]) + op.getRow(),
        column = layout.getColumn(run[0]) + op.getColumn();
    return isTurned ? std::pair(column, row) : std::pair(row, column);
  };
  SmallVector<Int, 8> ids;
  if (view.isTaken(0))
    for (ArrayRef<int64_t> run : runs)
      ids.push_back(view.loadId(0, locate(run).first));
  auto loadEach = [&](function_ref<Value(Int, Int)> load) {
    return llvm::map_to_vector(llvm::seq(runs.size()), [&](size_t i) {
      auto [row, column] = locate(runs[i]);
      return load(ids.empty() ? row : ids[i], column);
    });
  };
  auto loadWhole = [&](Int row, Int column) -> Value {
    row = row.min(matrix.getSize(0) - 1);
    Int end = matrix.getSize(1);
    column = column.min((op.getPadded() ? end.ceilDiv(length) * length : end) -
                        length);
    return LLVM::LoadOp::create(
        b, words, matrix.assumeContiguousRows().getAddress(row, column),
        alignment);
  };
  // Beside the ids, there are no registers for every element's address.
  auto gather = [&](Int row, Int column) -> Value {
    auto load = ids.empty() ? loadElements : loadElementsInLoop;
    return LLVM::BitcastOp::create(b, words,
                                   load(b, matrix, row, column, length));
  };
  SmallVector<Value> loaded;
  if (op.getPadded()) {
    loaded = loadEach(loadWhole);
  } else {
    Int hasWholeRuns = matrix.hasAlignedRows(alignment);
    hasWholeRuns = hasWholeRuns & matrix.hasWholeRuns(length);
    loaded = emitChoice(
        b, hasWholeRuns, [&] { return loadEach(loadWhole); },
        [&] { return loadEach(gather); });
  }
  // An id that names nothing has read the last row.
  for (auto [id, run] : llvm::zip(ids, loaded))
    run = LLVM::SelectOp::create(b, id == -1, LLVM::ZeroOp::create(b, words),
                                 run);

  SmallVector<Value> values(layout.size);
  for (auto [run, each] : llvm::zip(runs, loaded))
    for (auto [i, value] :
         llvm::zip(run, unpackRun(b, each, matrix.getElementType())))
      values[i] = value;
  return values;
}

static SmallVector<Value> lowerRead(ImplicitLocOpBuilder &b, ReadOp op,
                                    AdaptorOf<ReadOp>) {
  if (op.getRun())
    return readRuns(b, op, *op.getRun(), *op.getAlong());
  ThreadLayout layout(b, op.getType());
  Matrix matrix(b, op.getSource());
  return llvm::map_to_vector(llvm::seq(layout.size), [&](int64_t i) -> Value {
    Int row = layout.getRow(i) + op.getRow();
    return loadElement(b, matrix, row, layout.getColumn(i) + op.getColumn());
  });
}

void fp8gemm::storeIfInside(ImplicitLocOpBuilder &b, Value value,
                            const Matrix &matrix, Int row, Int column,
                            bool add) {
  emitIf(b, matrix.contains(row, column), [&] {
    Value address = matrix.getAddress(row, column);
    if (add)
      value = addScalars(b, value,
                         LLVM::LoadOp::create(b, value.getType(), address));
    LLVM::StoreOp::create(b, value, address);
  });
}

static void storeRuns(ImplicitLocOpBuilder &b, StoreOp op, ValueRange values,
                      int64_t length) {
  ThreadLayout layout(b, op.getValue().getType());
  bool isTurned = op.getTurned();
  // The runs lie in the rows of this matrix.
  Matrix matrix = isTurned ? Matrix(b, op.getDestination()).transpose()
                           : Matrix(b, op.getDestination());
  auto locate = [&](int64_t i, bool isRow) {
    return isRow != isTurned ? layout.getRow(i) + op.getRow()
                             : layout.getColumn(i) + op.getColumn();
  };
  int64_t bits = matrix.getElementType().getIntOrFloatBitWidth();
  int64_t alignment = std::min(length * bits / 8, kMaxAccessBytes);
  // Runs that lie one above the other share their branch.
  llvm::MapVector<int64_t, SmallVector<ArrayRef<int64_t>>> stacks;
  auto runs = layout.listBlocks(isTurned ? b.getAttr<SpanAttr>(length, 1)
                                         : b.getAttr<SpanAttr>(1, length),
                                layout.size);
  for (ArrayRef<int64_t> run : runs)
    stacks[along(layout.getOffset(run[0]),
                 isTurned ? Axis::Rows : Axis::Columns)]
        .push_back(run);

  Int isAligned = matrix.hasAlignedRows(alignment);
  for (ArrayRef<ArrayRef<int64_t>> stack : llvm::make_second_range(stacks)) {
    SmallVector<Int, 8> packed;
    for (ArrayRef<int64_t> run : stack)
      packed.push_back(packRun(
          b, llvm::map_to_vector(run, [&](int64_t i) { return values[i]; })));
    auto forEachRow = [&](function_ref<void(Int, Int)> store) {
      for (size_t i = 0; i < stack.size(); ++i) {
        Int row = locate(stack[i][0], /*isRow=*/true);
        emitIf(b, row < matrix.getSize(0), [&] { store(row, packed[i]); });
      }
    };
    Int first = locate(stack[0][0], /*isRow=*/false);
    auto storeWhole = [&] {
      forEachRow([&](Int row, Int run) {
        LLVM::StoreOp::create(
            b, run, matrix.assumeContiguousRows().getAddress(row, first),
            alignment);
      });
    };
    auto scatter = [&] {
      Int end = (first + length).min(matrix.getSize(1)), one(b, 1);
      emitFor(b, first, end, one, [&](Int column) {
        Int shift = ((column - first) * bits).resize(length * bits);
        forEachRow([&](Int row, Int run) {
          Value element =
              Int(b, arith::ShRUIOp::create(b, run, shift)).resize(bits);
          LLVM::StoreOp::create(b, element, matrix.getAddress(row, column));
        });
      });
    };
    if (op.getPadded()) {
      emitIf(b, first < matrix.getSize(1), storeWhole);
      continue;
    }
    Int isInside = first + (length - 1) < matrix.getSize(1);
    emitIf(b, isAligned & isInside, storeWhole, scatter);
  }
}

static SmallVector<Value> lowerStore(ImplicitLocOpBuilder &b, StoreOp op,
                                     AdaptorOf<StoreOp> adaptor) {
  if (op.getRun()) {
    storeRuns(b, op, adaptor.getValue(), *op.getRun());
    return {};
  }
  ThreadLayout layout(b, op.getValue().getType());
  Matrix matrix(b, op.getDestination());
  for (auto [i, value] : llvm::enumerate(adaptor.getValue())) {
    Int row = layout.getRow(i) + op.getRow();
    storeIfInside(b, value, matrix, row, layout.getColumn(i) + op.getColumn(),
                  op.getAdd());
  }
  return {};
}

static SmallVector<Value> lowerReadBlocks(ImplicitLocOpBuilder &b,
                                          ReadBlocksOp op,
                                          AdaptorOf<ReadBlocksOp>) {
  ThreadLayout layout(b, op.getType());
  Matrix matrix(b, op.getSource());
  SmallVector<Value> values(layout.size);
  for (ArrayRef<int64_t> step : layout.listBlocks(op.getStep(), layout.size)) {
    Int row = getBlockOf(layout.getRow(step[0]) + op.getRow(),
                         op.getBlock().getRows());
    Int column = getBlockOf(layout.getColumn(step[0]) + op.getColumn(),
                            op.getBlock().getColumns());
    LLVM::LoadOp entry = loadElement(b, matrix, row, column);
    entry.setVolatile_(op.getEarly());
    for (int64_t i : step)
      values[i] = entry;
  }
  return values;
}

static void storeEntry(ImplicitLocOpBuilder &b, StoreBlocksOp op, Value value,
                       Int row, Int column) {
  Matrix matrix(b, op.getDestination());
  row = getBlockOf(row, op.getBlock().getRows());
  column = getBlockOf(column, op.getBlock().getColumns());
  if (!op.getMax())
    return storeIfInside(b, value, matrix, row, column, /*add=*/false);
  // Magnitudes order as their bits do, with NaN above them all.
  emitIf(b, matrix.contains(row, column), [&] {
    Value address = matrix.getAddress(row, column);
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax, address,
                              toBits(b, value), LLVM::AtomicOrdering::monotonic,
                              "device");
  });
}

/// The lanes that share blocks take one each, so that one instruction writes a
/// sector.
static SmallVector<Value> lowerStoreBlocks(ImplicitLocOpBuilder &b,
                                           StoreBlocksOp op,
                                           AdaptorOf<StoreBlocksOp> adaptor) {
  ThreadLayout layout(b, op.getValue().getType());
  SpanAttr block = op.getBlock();
  auto blocks = layout.listBlocks(block, layout.size);

  // Each bit of the lane either moves to another block, or ranks the lanes that
  // share one.
  SmallVector<Offset> moves(layout.layout.getLanes()), ranks(moves.size());
  int64_t lanes = 1;
  for (size_t bit = 0; bit < moves.size(); ++bit)
    if (layout.getThreadBits(block) >> bit & 1) {
      moves[bit] = {};
      ranks[bit].first = std::exchange(lanes, 2 * lanes);
    }
  Int rank = spreadBits(layout.lane, ranks, Axis::Rows);
  Int row =
      layout.warpRow + spreadBits(layout.lane, moves, Axis::Rows) + op.getRow();
  Int column = layout.warpColumn +
               spreadBits(layout.lane, moves, Axis::Columns) + op.getColumn();
  auto getRest = [](Int index, int64_t size) {
    return size == kWholeExtent ? index : index % size;
  };
  Int rowRest = getRest(row, block.getRows());
  Int startsBlock = (rowRest | getRest(column, block.getColumns())) == 0;

  for (int64_t first = 0; first < llvm::size(blocks); first += lanes) {
    int64_t count = std::min<int64_t>(lanes, llvm::size(blocks) - first);
    Value value = adaptor.getValue()[blocks[first][0]];
    for (int64_t i = 1; i < count; ++i)
      value =
          (rank == i).select(adaptor.getValue()[blocks[first + i][0]], value);
    // The layout is linear, so each bit of the rank moves as far as in the
    // first blocks.
    SmallVector<Offset> steps;
    for (int64_t i = 1; i < count; i *= 2)
      steps.push_back(layout.getOffset(blocks[i][0]));
    Offset start = layout.getOffset(blocks[first][0]);
    emitIf(b, startsBlock & (rank < count), [&] {
      Int down = row + spreadBits(rank, steps, Axis::Rows) + start.first;
      storeEntry(b, op, value, down,
                 column + spreadBits(rank, steps, Axis::Columns) +
                     start.second);
    });
  }
  return {};
}

static SmallVector<Value> lowerReadElement(ImplicitLocOpBuilder &b,
                                           ReadElementOp op,
                                           AdaptorOf<ReadElementOp>) {
  Value address = Matrix(b, op.getSource())
                      .getAddress(Int(b, op.getRow()), Int(b, op.getColumn()));
  return {LLVM::LoadOp::create(b, op.getType(), address, /*alignment=*/0,
                               /*isVolatile=*/op.getEarly())};
}

static SmallVector<Value> lowerFlag(ImplicitLocOpBuilder &b, FlagOp op,
                                    AdaptorOf<FlagOp> adaptor) {
  Int isRaised(b, 0, b.getI1Type());
  for (Value condition : adaptor.getConditions())
    isRaised = isRaised | condition;
  emitIf(b, isRaised, [&] {
    Value address = AddressOp::create(b, op.getDestination());
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::umax, address,
                              op.getValue(), LLVM::AtomicOrdering::monotonic,
                              "device");
  });
  return {};
}

void fp8gemm::addGlobalAccessPatterns(TilePatterns &patterns) {
  patterns.add(lowerRead);
  patterns.add(lowerStore);
  patterns.add(lowerReadBlocks);
  patterns.add(lowerStoreBlocks);
  patterns.add(lowerReadElement);
  patterns.add(lowerFlag);
}
