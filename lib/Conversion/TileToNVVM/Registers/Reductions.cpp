//===- Reductions.cpp - Maxima and sums within a tile ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "Machine/Quantization.h"
#include "Machine/Variables.h"
#include "TileToNVVM/TilePatterns.h"

#include <numeric>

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
  if (kind == Reduction::UnsignedMin)
    return arith::MinUIOp::create(b, x, y);
  return arith::AddFOp::create(b, x, y);
}

/// Combines the thread's `elements` of one block, and then those of the lanes
/// whose numbers differ in `bits`.
static Value combineLanes(ImplicitLocOpBuilder &b, Reduction kind,
                          ArrayRef<Value> elements, ArrayRef<int64_t> block,
                          uint32_t bits) {
  Value value = combine(b, kind, llvm::map_to_vector(block, [&](int64_t i) {
                          return elements[i];
                        }));
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2)
    if (bits & distance)
      value = combine(
          b, kind, {value, shuffle(b, NVVM::ShflKind::bfly, value, distance)});
  return value;
}

/// Combines each value with those of the threads whose numbers differ in
/// `bits`, in a kernel with no roles.
static void combineWarps(ImplicitLocOpBuilder &b, ReduceOp op,
                         MutableArrayRef<Value> values, uint32_t bits) {
  constexpr int64_t kBytes = sizeof(float);
  int64_t threads =
      getLayout(cast<RankedTensorType>(op.getType(0))).countThreads();
  // A thread moves up to 16 bytes at once.
  int64_t run = std::gcd(llvm::size(values), kCopyAlignment / kBytes);
  Value memory =
      AllocOp::create(b, llvm::size(values) * threads * kBytes, run * kBytes);
  auto getAddress = [&](Int thread, int64_t first) {
    return addBytes(b, memory, (thread * run + first * threads) * kBytes);
  };
  // The previous iteration's values may still be in use.
  if (op->getParentOfType<scf::ForOp>())
    NVVM::Barrier0Op::create(b);
  Int thread = getThreadId(b);
  for (int64_t first = 0; first < llvm::size(values); first += run)
    LLVM::StoreOp::create(b, packVector(b, values.slice(first, run)),
                          getAddress(thread, first));
  NVVM::Barrier0Op::create(b);

  Int lowest = thread & ~int64_t{bits};
  for (int64_t first = 0; first < llvm::size(values); first += run) {
    SmallVector<SmallVector<Value>> parts(run);
    for (uint32_t subset = 0; subset <= bits; ++subset)
      if ((subset & bits) == subset)
        for (auto [part, value] : llvm::zip(
                 parts, loadScalars(b, values[first].getType(),
                                    getAddress(lowest + subset, first), run)))
          part.push_back(value);
    for (auto [value, part] : llvm::zip(values.drop_front(first), parts))
      value = combine(b, op.getKind(), part);
  }
}

/// Combines a thread's two rows with those of the same thread in the other CTAs
/// of the cluster.
static void combineCtas(ImplicitLocOpBuilder &b, ReduceOp op,
                        const ThreadLayout &layout,
                        MutableArrayRef<Value> rows) {
  constexpr int64_t kPairBytes = 2 * sizeof(float),
                    kPartBytes = kWarpRows * sizeof(float);
  int64_t ctas = getKernel(b).getClusterSize();
  auto role = op->getParentOfType<RoleOp>();
  WarpChannels planned = WarpChannels::forRowReduction(role.getWarps(), ctas);
  Value channels = createWarpChannels(role, planned);
  Int warp = getWarpId(b);
  auto slot = WarpSlotOp::create(b, channels, warp);
  Value buffer = addBytes(b, slot.getBuffer(), layout.laneRow * kPairBytes);

  // The four lanes of a row share out the CTAs.
  Value part = addBytes(b, buffer, getClusterRank(b, ctas) * kPartBytes);
  for (int64_t first = 0; first < ctas; first += 4) {
    Int cta = layout.lane % 4 + first;
    emitIf(b, cta < ctas, [&] {
      Value remote = mapToCta(b, part, cta);
      storeToCta(b, remote, rows, mapToCta(b, slot.getBarrier(), cta));
    });
  }
  WarpExpectOp::create(b, channels, warp, planned.bytes);
  WarpWaitOp::create(b, channels, warp);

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

/// The parts lie side by side, and so are like one wide tile.
static void reduceBlocks(ImplicitLocOpBuilder &b, ReduceOp op,
                         MutableArrayRef<Value> elements) {
  auto type = cast<RankedTensorType>(op.getType(0));
  ThreadLayout layout(b, type);
  auto blocks = layout.listBlocks(op.getBlock(), llvm::size(elements));
  uint32_t bits = layout.getThreadBits(op.getBlock());
  auto values = llvm::map_to_vector(blocks, [&](ArrayRef<int64_t> block) {
    return combineLanes(b, op.getKind(), elements, block, bits);
  });
  if (uint32_t warpBits = bits / kWarpSize * kWarpSize)
    combineWarps(b, op, values, warpBits);
  if (getKernel(b).getClusterSize() > 1 && op->getParentOfType<RoleOp>() &&
      op.getBlock().getColumns() >
          llvm::size(op.getParts()) * type.getDimSize(1))
    combineCtas(b, op, layout, values);
  for (auto [block, value] : llvm::zip(blocks, values))
    for (int64_t i : block)
      elements[i] = value;
}

/// A role's fragments lie one above the other. Each warp reduces its slab of 16
/// rows, and the slabs meet in shared memory.
static void reduceRows(ImplicitLocOpBuilder &b, ReduceOp op,
                       MutableArrayRef<Value> elements) {
  auto role = op->getParentOfType<RoleOp>();
  auto type = cast<RankedTensorType>(op.getType(0));
  int64_t parts = llvm::size(op.getParts());
  int64_t count = llvm::size(elements) / parts;
  int64_t slabBytes = getColumnReductionBytes(kWarpRows, type.getDimSize(1));
  int64_t slabs = parts * role.getWarps();
  int64_t slabsPerBlock = std::min(op.getBlock().getRows() / kWarpRows, slabs);
  ImplicitLocOpBuilder prologue(op.getLoc(), role->getParentOp());
  Value memory = AllocOp::create(prologue, slabs * slabBytes, /*alignment=*/8);

  ThreadLayout layout(b, type);
  auto getSlab = [&](int64_t part) {
    Int warp = getWarpId(b);
    Int fragment = warp / kWarpsPerGroup * parts + part;
    return fragment * (layout.layout.getFragmentPitch() / kWarpRows) +
           layout.warpRow / kWarpRows;
  };
  auto getAddress = [&](Int slab, int64_t element) {
    Int offset = slab * slabBytes;
    return addBytes(b, memory,
                    offset + layout.getColumn(element) * sizeof(float));
  };

  // The previous tile's slabs may still be in use.
  syncRole(b);
  for (int64_t first = 0; first < llvm::size(elements); first += 4) {
    SmallVector<Value> pair;
    for (int64_t i : {first, first + 1})
      pair.push_back(combineLanes(b, op.getKind(), elements, {i, i + 2},
                                  layout.getThreadBits(op.getBlock())));
    Value address = getAddress(getSlab(first / count), first % count);
    emitIf(b, layout.laneRow == 0,
           [&] { LLVM::StoreOp::create(b, packVector(b, pair), address); });
  }
  syncRole(b);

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
  bool spansGroups =
      op->getParentOfType<RoleOp>() && op.getBlock().getRows() != 1;
  (spansGroups ? reduceRows : reduceBlocks)(b, op, elements);
  return elements;
}

/// Magnitudes are ordered as their bits are, and a NaN's come last. So one
/// integer instruction reduces a warp.
static SmallVector<Value> lowerAmax(ImplicitLocOpBuilder &b, AmaxOp op,
                                    AdaptorOf<AmaxOp> adaptor) {
  ValueRange elements = adaptor.getSource();
  // A word takes one instruction this way, since they have three operands but
  // no modifier for a magnitude.
  Value most, least;
  for (ArrayRef<int64_t> pair : listPairs(b, op.getType(), Axis::Columns)) {
    Value word = packVector(b, {elements[pair[0]], elements[pair[1]]});
    most = most ? arith::MaximumFOp::create(b, most, word) : word;
    least = least ? arith::MinimumFOp::create(b, least, word) : word;
  }
  SmallVector<Value> halves = unpackVector(
      b,
      combine(b, Reduction::Max,
              {math::AbsFOp::create(b, most), math::AbsFOp::create(b, least)}));
  Value own = arith::ExtFOp::create(b, b.getF32Type(),
                                    combine(b, Reduction::Max, halves));
  Value ofWarp = NVVM::ReduxOp::create(b, b.getI32Type(), toBits(b, own),
                                       NVVM::ReduxKind::UMAX, Int(b, -1));

  // Two buffers take turns, so that one barrier is enough.
  ImplicitLocOpBuilder prologue(op.getLoc(),
                                op->getParentOfType<WarpSpecializeOp>());
  Value memory = AllocOp::create(prologue, kAmaxBytes, kCopyAlignment);
  Variable turn(b);
  Int offset = turn.get(b);
  turn.set(b, offset ^ kAmaxBytes / 2);
  Value words = addBytes(b, memory, offset);
  emitIf(b, getLaneId(b) == 0, [&] {
    LLVM::StoreOp::create(b, ofWarp,
                          addBytes(b, words, getWarpId(b) * sizeof(float)));
  });
  syncRole(b);
  return SmallVector<Value>(
      elements.size(),
      combine(b, Reduction::Max,
              loadScalars(b, b.getF32Type(), words, kWarpsPerGroup)));
}

void fp8gemm::addReductionPatterns(TilePatterns &patterns) {
  patterns.add(lowerAmax);
  patterns.add(lowerReduce);
}
