//===- OperandLoads.cpp - Operands into shared memory ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "TileToNVVM/Copy/GatheredRows.h"
#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// What one copy brings: a panel of a tile's values, or its metadata.
struct Box {
  Value matrix;
  Int row, column;
  int64_t rows, columns, rowBytes;
  /// Where it lands, from the start of the tile's values or of its metadata.
  int64_t offset = 0;
  bool isMetadata = false, isUnswizzled = false;
  /// The CTAs that each load a part of it for all of them.
  int64_t peers = 1;
};
} // namespace

/// The CTA's number among those that share the tile.
template <typename OpTy>
static Int getPeerIndex(ImplicitLocOpBuilder &b, OpTy op, const Box &box) {
  return getClusterRank(b, getKernel(b).getClusterSize()) / op.getRankStride() %
         box.peers;
}

/// Copies `rows` of the box, from its row `first` on, to all that share it.
static void copyRows(ImplicitLocOpBuilder &b, AsyncLoadOp op, const Box &box,
                     Value tile, Int first, int64_t rows) {
  int64_t peers = box.peers;
  tile = addBytes(b, tile, first * box.rowBytes);
  Value mask;
  if (peers > 1) {
    // A CTA's own shared address is also its address in the cluster.
    Value address = LLVM::PtrToIntOp::create(b, b.getI32Type(), tile);
    tile = LLVM::IntToPtrOp::create(
        b,
        b.getType<LLVM::LLVMPointerType>(
            static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster)),
        address);

    Int ranks(b, 0);
    for (int64_t i = 0; i < peers; ++i)
      ranks = ranks | Int(b, 1) << i * op.getRankStride();
    Int rank = getClusterRank(b, getKernel(b).getClusterSize());
    mask = (ranks << rank - getPeerIndex(b, op, box) * op.getRankStride())
               .resize(16);
  }

  Matrix source(b, box.matrix);
  Value map = source.getTensorMap(rows, box.columns, box.isUnswizzled);
  Value policy = op.getEvictFirst() ? getEvictFirstPolicy(b) : Value();
  NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
      b, tile, map, source.getCoordinates(box.row + first, box.column),
      op.getSignal(),
      /*im2colOffsets=*/ValueRange(), mask, policy, NVVM::TMALoadMode::TILE,
      /*isCTAOnly=*/peers == 1, /*group=*/nullptr, /*predicate=*/Value());
}

/// The parts are as large whether or not the tile is shared this time, so one
/// tensor map serves both ways.
static void loadByTma(ImplicitLocOpBuilder &b, AsyncLoadOp op, const Box &box,
                      Value tile) {
  int64_t rows = box.rows / op.getMulticast();
  Int first = getPeerIndex(b, op, box) * rows;
  for (int64_t more = 0; more < box.rows; more += box.peers * rows)
    copyRows(b, op, box, tile, first + more, rows);
}

/// Of a tile that reaches past the last row, only strips that start inside
/// are loaded, and the barrier is told not to wait for the others.
static void loadInside(ImplicitLocOpBuilder &b, AsyncLoadOp op, const Box &box,
                       Value tile) {
  int64_t strip = box.rows % 16 == 0 ? 16 : 8;
  Int size = Matrix(b, box.matrix).getSize(0);
  Int inside =
      (size.max(box.row) - box.row).min(box.rows).ceilDiv(strip) * strip;
  auto loadStrips = [&] {
    Int peer = getPeerIndex(b, op, box), first = peer * strip;
    // Five strips or more slow a large tile by up to 4%.
    if (int64_t half = box.rows / 2; half % strip == 0) {
      Int hasHalf = Int(b, half - 1) < inside;
      emitIf(b, hasHalf & (peer == 0),
             [&] { copyRows(b, op, box, tile, Int(b, 0), half); });
      first = hasHalf.select(first + half, first);
    }
    Int step(b, box.peers * strip);
    emitFor(b, first, inside, step,
            [&](Int row) { copyRows(b, op, box, tile, row, strip); });
    Int skipped = Int(b, box.rows) - inside;
    NVVM::MBarrierCompleteTxOp::create(b, op.getSignal(),
                                       skipped * box.rowBytes);
  };
  emitIf(b, inside < box.rows, loadStrips,
         [&] { loadByTma(b, op, box, tile); });
}

/// The lanes that copy one row also hold the ids of all of their other rows, so
/// a shuffle among them needs no register for its index.
static SmallVector<Int> holdOperandIds(ImplicitLocOpBuilder &b, AsyncLoadOp op,
                                       const Box &box) {
  int64_t piecesPerRow = box.rowBytes / kCopyAlignment;
  return holdRowIds(
      b, Matrix(b, op.getSource()), Int(b, op.getRow()), box.rows, [&] {
        Int lane = getLaneId(b);
        Int offset = lane % piecesPerRow * (kWarpSize / piecesPerRow);
        offset = offset + lane / piecesPerRow;
        return op.getTile().getType().isPaired()
                   ? offset + getClusterRank(b, 2) * box.rows
                   : offset;
      });
}

/// Copies the rows that a warp's lanes span, from row `first + more` of a box.
using LaneCopy = std::function<void(Int first, int64_t more)>;

static int64_t countRowsOfLanes(const Box &box) {
  return kWarpSize * kCopyAlignment / box.rowBytes;
}

/// A warp does what TMA would: it swizzles, and fills with zeros. If the rows
/// are gathered, `ids` are from `holdOperandIds`.
static LaneCopy prepareLanes(ImplicitLocOpBuilder &b, const Box &box,
                             Value tile, ArrayRef<Int> ids) {
  Matrix source = Matrix(b, box.matrix).getUntaken();
  int64_t piecesPerRow = box.rowBytes / kCopyAlignment;
  Int lane = getLaneId(b), zero(b, 0);
  Int laneRow = lane / piecesPerRow,
      laneColumn = lane % piecesPerRow * kCopyAlignment;
  int64_t elementBytes = getByteWidth(source.getElementType());
  // Of a padded piece, only the first half is copied.
  int64_t pieceBytes = box.columns * elementBytes / piecesPerRow;
  Int column =
      box.column * elementBytes + laneColumn / (kCopyAlignment / pieceBytes);
  Int bytes =
      ((source.getSize(1) * elementBytes).max(column) - column).min(pieceBytes);
  // A copy of no bytes still needs an aligned address within the matrix.
  Int isOutside = bytes == 0;
  Value start = addBytes(b, source.getAddress(zero, zero),
                         isOutside.select(zero, column));
  Int pitch = source.getStride(0) * elementBytes, size = source.getSize(0);
  std::optional<int64_t> columns =
      getConstantIntValue(Value(source.getSize(1)));
  bool hasWholePieces = pieceBytes == kCopyAlignment && columns &&
                        *columns * elementBytes % kCopyAlignment == 0;

  return [=, &b](Int first, int64_t more) {
    Int offset = (laneRow + more % 8) * box.rowBytes;
    Value to = swizzle(b, addBytes(b, tile, offset + laneColumn), box.rowBytes);
    to = addBytes(b, to, (first + more / 8 * 8) * box.rowBytes);
    Int row =
        ids.empty()
            ? box.row + first + laneRow + more
            : Int(b, shuffle(b, NVVM::ShflKind::idx, ids[more / kWarpSize],
                             more % kWarpSize * piecesPerRow / kWarpSize,
                             piecesPerRow));
    Value from = addBytes(b, start, row.min(size - 1).resize(64) * pitch);
    Int isPastEnd = (row < size) ^ 1;
    if (hasWholePieces)
      copyOrZero(b, to, from, isPastEnd | isOutside);
    else
      NVVM::CpAsyncOp::create(b, to, from, pieceBytes,
                              pieceBytes == kCopyAlignment
                                  ? NVVM::LoadCacheModifierKind::CG
                                  : NVVM::LoadCacheModifierKind::CA,
                              isPastEnd.select(zero, bytes));
  };
}

static void loadByLanes(ImplicitLocOpBuilder &b, const Box &box, Value tile) {
  LaneCopy copy = prepareLanes(b, box, tile, /*ids=*/{});
  int64_t unrolledRows = box.rows % 32 == 0 ? 32 : 8;
  Int zero(b, 0), end(b, box.rows), step(b, unrolledRows);
  emitFor(b, zero, end, step, [&](Int first) {
    for (int64_t more = 0; more < unrolledRows; more += countRowsOfLanes(box))
      copy(first, more);
  });
}

/// A loop could not choose among the registers that hold the ids. The panels
/// take turns, or else ptxas would keep each row's address for the next one.
static void gatherByLanes(ImplicitLocOpBuilder &b, AsyncLoadOp op,
                          ArrayRef<Box> panels, Value tile) {
  const Box &first = panels.front();
  SmallVector<Int> ids = holdOperandIds(b, op, first);
  auto copies = llvm::map_to_vector(panels, [&](const Box &box) {
    return prepareLanes(b, box, addBytes(b, tile, Int(b, box.offset)), ids);
  });
  for (int64_t more = 0; more < first.rows; more += countRowsOfLanes(first))
    for (const LaneCopy &copy : copies)
      copy(Int(b, 0), more);
}

/// No thread sees metadata on its way to tensor memory, so none could mend the
/// zeros past the edge, which an MMA does not allow. The last rows are
/// repeated.
static void loadValidMetadata(ImplicitLocOpBuilder &b, AsyncLoadOp op,
                              const Box &box, Value tile) {
  Matrix source(b, box.matrix);
  auto loadEachRow = [&] {
    Int zero(b, 0), end(b, box.rows), one(b, 1);
    emitFor(b, zero, end, one, [&](Int row) {
      Value from = source.getClampedAddress(box.row + row, box.column);
      Value to = addBytes(b, tile, row * box.rowBytes);
      NVVM::CpAsyncBulkGlobalToSharedClusterOp::create(
          b, to, from, op.getSignal(), Int(b, box.rowBytes),
          /*multicastMask=*/Value(), /*l2CacheHint=*/Value());
    });
  };
  Int last = box.row + (box.rows - 1);
  emitIf(
      b, last < source.getSize(0), [&] { loadByTma(b, op, box, tile); },
      loadEachRow);
}

/// The values and then any metadata of this CTA's tile.
template <typename OpTy>
static SmallVector<Box, 2> listBoxes(ImplicitLocOpBuilder &b, OpTy op,
                                     TileType tile) {
  int64_t rows = tile.getShape()[0];
  Int row(b, op.getRow()), k(b, op.getK());
  if (tile.isPaired()) {
    rows /= 2;
    row = row + getClusterRank(b, 2) * rows;
  }
  SharedLayoutAttr layout = tile.getLayout();
  if (layout.getTransposed())
    return {{op.getSource(), k, row, tile.getDimSize(1), rows,
             countBytes(rows, tile.getElementType()), /*offset=*/0,
             /*isMetadata=*/false, /*isUnswizzled=*/true}};
  int64_t pitch = layout.getSwizzle(),
          columns = pitch /
                    getByteWidth(op.getSource().getType().getElementType()) /
                    (layout.getPadded() ? 2 : 1);
  Int first =
      tile.isSparse() || isPackedElement(tile.getElementType()) ? k / 2 : k;
  SmallVector<Box, 2> boxes;
  for (int64_t panel = 0; panel * pitch < tile.getRowBytes(tile.getDimSize(1));
       ++panel)
    boxes.push_back({op.getSource(), row, first + panel * columns, rows,
                     columns, pitch, layout.getOffset(panel * pitch)});
  if (op.getMetadata())
    boxes.push_back({op.getMetadata(), row / kMetadataRows, k,
                     rows / kMetadataRows, kMetadataK, kMetadataK,
                     /*offset=*/0, /*isMetadata=*/true,
                     /*isUnswizzled=*/layout.getMetadataSwizzle() == 0});
  return boxes;
}

static void startLoad(ImplicitLocOpBuilder &b, AsyncLoadOp op, ValueRange parts,
                      int64_t peers) {
  SmallVector<Box, 2> boxes = listBoxes(b, op, op.getTile().getType());
  if (isIndirect(op.getSource())) {
    gatherByLanes(b, op, boxes, parts.front());
    boxes.clear();
  }
  for (Box &box : boxes) {
    Value part = addBytes(b, parts[box.isMetadata], Int(b, box.offset));
    // Each CTA loads its own metadata, so that its producer can fence it.
    box.peers = box.isMetadata ? 1 : peers;
    if (op.getMethod() == CopyMethod::CpAsync)
      loadByLanes(b, box, part);
    else if (box.isMetadata && box.isUnswizzled)
      loadValidMetadata(b, op, box, part);
    else if (op.getInStrips())
      loadInside(b, op, box, part);
    else
      loadByTma(b, op, box, part);
  }
  if (op.getMethod() == CopyMethod::CpAsync)
    NVVM::CpAsyncMBarrierArriveOp::create(b, op.getSignal(), /*noinc=*/true);
}

static SmallVector<Value> lowerOperandLoad(ImplicitLocOpBuilder &b,
                                           AsyncLoadOp op,
                                           AdaptorOf<AsyncLoadOp> adaptor) {
  auto together = [&] {
    startLoad(b, op, adaptor.getTile(), op.getMulticast());
  };
  auto alone = [&] { startLoad(b, op, adaptor.getTile(), /*peers=*/1); };
  if (op.getShared())
    emitIf(b, op.getShared(), together, alone);
  else
    together();
  return {};
}

static SmallVector<Value> lowerPrefetch(ImplicitLocOpBuilder &b, PrefetchOp op,
                                        AdaptorOf<PrefetchOp>) {
  for (Box &box : listBoxes(b, op, cast<TileType>(op.getTile()))) {
    box.peers = op.getMulticast();
    int64_t rows = box.rows / box.peers;
    Matrix source(b, box.matrix);
    Value map = source.getTensorMap(rows, box.columns, box.isUnswizzled);
    Int row = box.row + getPeerIndex(b, op, box) * rows;
    NVVM::CpAsyncBulkTensorPrefetchOp::create(
        b, map, source.getCoordinates(row, box.column),
        /*im2colOffsets=*/ValueRange(), NVVM::TMALoadMode::TILE,
        /*l2CacheHint=*/Value());
  }
  return {};
}

static SmallVector<Value> lowerTilePrefetch(ImplicitLocOpBuilder &b,
                                            TilePrefetchOp op,
                                            AdaptorOf<TilePrefetchOp>) {
  Matrix source(b, op.getSource());
  std::array<Value, 2> origin = {op.getRow(), op.getColumn()};
  std::array<int64_t, 2> box = {op.getRows(), op.getColumns()};
  bool turn = source.isTransposed();
  // A box starts at a multiple of 16 bytes, and a group anywhere.
  int64_t piece = kCopyAlignment / getByteWidth(source.getElementType());
  Int column = Int(b, origin[!turn]) / piece * piece;
  emitIf(b, source.isAligned(), [&] {
    NVVM::CpAsyncBulkTensorPrefetchOp::create(
        b, source.getTensorMap(box[turn], box[!turn], /*unswizzled=*/true),
        source.getCoordinates(origin[turn], column),
        /*im2colOffsets=*/ValueRange(), NVVM::TMALoadMode::TILE,
        /*l2CacheHint=*/Value());
  });
  return {};
}

void fp8gemm::addOperandLoadPatterns(TilePatterns &patterns) {
  patterns.add(lowerTilePrefetch);
  patterns.add(lowerOperandLoad);
  patterns.add(lowerPrefetch);
}
