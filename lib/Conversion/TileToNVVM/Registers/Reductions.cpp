//===- Reductions.cpp - Maxima and sums within a tile ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/TilePatterns.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static Value combine(ImplicitLocOpBuilder &b, Reduction kind,
                     ArrayRef<Value> values) {
  if (values.size() == 1)
    return values.front();
  Value x = combine(b, kind, values.take_front(values.size() / 2));
  Value y = combine(b, kind, values.drop_front(values.size() / 2));
  if (kind == Reduction::Max)
    return arith::MaximumFOp::create(b, x, y);
  return arith::AddFOp::create(b, x, y);
}

static Value combineLanes(ImplicitLocOpBuilder &b, Reduction kind, Value value,
                          ArrayRef<int64_t> distances) {
  for (int64_t distance : distances)
    value = combine(b, kind,
                    {value, shuffle(b, NVVM::ShflKind::bfly, value, distance)});
  return value;
}

/// Combines a thread's two rows with those of the same thread in the other CTAs
/// of the cluster. There are two buffers, since another CTA may be a tile
/// ahead.
static void combineCtas(ImplicitLocOpBuilder &b, ReduceOp op,
                        MutableArrayRef<Value> rows) {
  constexpr int64_t kPairBytes = 2 * sizeof(float),
                    kPartBytes = kWarpRows * sizeof(float);
  int64_t ctas = getKernel(b).getClusterSize();
  auto roles = op->getParentOfType<WarpGroupsOp>();
  int64_t buffers = 2 * roles.getMathWarps();
  ImplicitLocOpBuilder prologue(op.getLoc(), roles);
  Barriers barriers(roles, buffers, /*arrivals=*/Int(prologue, 1));
  Value memory =
      AllocOp::create(prologue, buffers * ctas * kPartBytes, kPairBytes);
  Value turns = declareCounter(prologue);

  FragmentLayout layout(b);
  Int turn = loadInt(b, turns);
  LLVM::StoreOp::create(b, turn + 1, turns);
  Int index = getWarpId(b) * 2;
  index = index + turn % 2;
  Value barrier = barriers.get(b, index);
  Value buffer = addBytes(b, memory, index * (ctas * kPartBytes));
  buffer = addBytes(b, buffer, layout.laneRow * kPairBytes);

  // The four lanes of a row share out the CTAs.
  Value part = addBytes(b, buffer, getClusterRank(b, ctas) * kPartBytes);
  for (int64_t first = 0; first < ctas; first += 4) {
    Int cta = layout.lane % 4 + first;
    emitIf(b, cta < ctas, [&] {
      Value remote = mapToCta(b, part, cta);
      storeToCta(b, remote, rows, mapToCta(b, barrier, cta));
    });
  }
  emitElected(b, [&] { arriveExpecting(b, barrier, ctas * kPartBytes); });
  awaitPhase(b, barrier, turn / 2 % 2);

  std::array<SmallVector<Value>, 2> parts;
  for (int64_t cta = 0; cta < ctas; ++cta)
    for (auto [row, value] : llvm::zip(
             parts,
             loadScalars(b, b.getF32Type(),
                         addBytes(b, buffer, Int(b, cta * kPartBytes)), 2)))
      row.push_back(value);
  for (auto [row, values] : llvm::zip(rows, parts))
    row = combine(b, op.getKind(), values);
}

/// Four neighbouring lanes hold all of a tile's row.
static void reduceColumns(ImplicitLocOpBuilder &b, ReduceOp op,
                          MutableArrayRef<Value> elements) {
  size_t blockSize = FragmentLayout::countElements(op.getSpan());
  for (size_t first = 0; first < elements.size(); first += blockSize) {
    MutableArrayRef<Value> block =
        elements.drop_front(first).take_front(blockSize);
    std::array<SmallVector<Value>, 2> halves;
    for (auto [i, element] : llvm::enumerate(block))
      halves[FragmentLayout::getRowOffset(i) != 0].push_back(element);
    auto rows = llvm::map_to_vector(halves, [&](ArrayRef<Value> half) {
      return combineLanes(b, op.getKind(), combine(b, op.getKind(), half),
                          {1, 2});
    });
    if (blockSize > elements.size())
      combineCtas(b, op, rows);
    for (auto [i, element] : llvm::enumerate(block))
      element = rows[FragmentLayout::getRowOffset(i) != 0];
  }
}

/// Each warp reduces its slab of 16 rows, and the slabs meet in shared memory.
static void reduceRows(ImplicitLocOpBuilder &b, ReduceOp op,
                       MutableArrayRef<Value> elements) {
  auto roles = op->getParentOfType<WarpGroupsOp>();
  int64_t parts = llvm::size(op.getParts());
  int64_t count = llvm::size(elements) / parts;
  int64_t slabBytes = 2 * count * sizeof(float);
  int64_t slabs = parts * roles.getMathWarps();
  int64_t slabsPerBlock = std::min(op.getSpan() / kWarpRows, slabs);
  ImplicitLocOpBuilder prologue(op.getLoc(), roles);
  Value memory = AllocOp::create(prologue, slabs * slabBytes, /*alignment=*/8);

  FragmentLayout layout(b);
  auto getSlab = [&](int64_t part) {
    Int warp = getWarpId(b);
    Int fragment = warp / kWarpsPerGroup * parts + part;
    return fragment * (getFragmentPitch(getKernel(b).getMma()) / kWarpRows) +
           layout.warpRow / kWarpRows;
  };
  auto getAddress = [&](Int slab, int64_t element) {
    Int offset = slab * slabBytes;
    return addBytes(b, memory,
                    offset + layout.getColumn(element) * sizeof(float));
  };

  // The previous tile's slabs may still be in use.
  syncMathGroups(b, roles);
  for (int64_t first = 0; first < llvm::size(elements); first += 4) {
    SmallVector<Value> pair;
    for (int64_t i : {first, first + 1})
      pair.push_back(
          combineLanes(b, op.getKind(),
                       combine(b, op.getKind(), {elements[i], elements[i + 2]}),
                       {4, 8, 16}));
    Value address = getAddress(getSlab(first / count), first % count);
    emitIf(b, layout.laneRow == 0,
           [&] { LLVM::StoreOp::create(b, packVector(b, pair), address); });
  }
  syncMathGroups(b, roles);

  // A math group's fragments may all lie in one block.
  int64_t distinct = slabsPerBlock % (parts * kWarpsPerGroup) == 0
                         ? count
                         : llvm::size(elements);
  for (int64_t first = 0; first < distinct; first += 4) {
    Int firstSlab = getSlab(first / count) / slabsPerBlock * slabsPerBlock;
    std::array<SmallVector<Value>, 2> columns;
    for (int64_t slab = 0; slab < slabsPerBlock; ++slab)
      for (auto [column, value] : llvm::zip(
               columns,
               loadScalars(b, b.getF32Type(),
                           getAddress(firstSlab + slab, first % count), 2)))
        column.push_back(value);
    for (int64_t i : {0, 1})
      elements[first + i] = elements[first + i + 2] =
          combine(b, op.getKind(), columns[i]);
  }
  for (int64_t i = distinct; i < llvm::size(elements); ++i)
    elements[i] = elements[i % distinct];
}

static SmallVector<Value> lowerReduce(ImplicitLocOpBuilder &b, ReduceOp op,
                                      AdaptorOf<ReduceOp> adaptor) {
  SmallVector<Value> elements = flatten(adaptor.getParts());
  (op.getAxis() == Axis::Rows ? reduceRows : reduceColumns)(b, op, elements);
  return elements;
}

void fp8gemm::addReductionPatterns(TilePatterns &patterns) {
  patterns.add(lowerReduce);
}
