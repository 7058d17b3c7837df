//===- Repacking.cpp - Tile programs that store a matrix in another way ---===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// None of them releases the next kernel early, since each may write its
// weights.
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isStack(Value tensor) { return getRowDimension(tensor) != 0; }

/// Neighboring lanes read neighboring memory, whichever way that runs, and each
/// thread writes 16 bytes at once.
SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            AlignOp op) {
  // Without static sizes, the copies of A and B can share one function.
  Value source = b.createOrFold<tensor::CastOp>(
      op.getType().clone(
          SmallVector<int64_t>(op.getType().getRank(), ShapedType::kDynamic)),
      op.getSource());
  Type element = op.getType().getElementType();
  int64_t run = kCopyAlignment / getByteWidth(element);
  auto getTile = [&](StringRef threads) {
    return getPatternType(getPatchLayout(b.getContext(), {1, run}, threads),
                          element);
  };
  TileGrid grid{getTile("cccrrrrr")};
  Int matrices = countMatrices(b, source);
  Int ctas = grid.countCtas(matrices, getMatrixSizes(b, source));
  SmallVector<OpFoldResult> sizes;
  for (int64_t i : llvm::seq(op.getType().getRank()))
    sizes.push_back(Value(getSize(b, source, i)));
  Value copy = WorkspaceOp::create(b, sizes, element);
  ResultRange written = emitKernel(
      b, "align", source, copy, ctas, grid.tile, [&](ValueRange arguments) {
        TileGrid::Place place =
            grid.locate(b, getMatrixSizes(b, arguments[0]), isStack(source));
        AwaitKernelOp::create(b);
        auto copyTile = [&](RankedTensorType type) {
          auto [row, column] = place.origin;
          Value tile = ReadOp::create(
              b, type, getMatrix(b, arguments[0], place.matrix), row, column);
          StoreOp::create(b, tile, getMatrix(b, arguments[1], place.matrix),
                          row, column, /*add=*/false, b.getI64IntegerAttr(run),
                          /*padded=*/true);
        };
        Int rowStride(
            b, StrideOp::create(b, arguments[0], getRowDimension(source)));
        Int runsDown =
            rowStride < Value(StrideOp::create(b, arguments[0],
                                               getColumnDimension(source)));
        emitIf(
            b, runsDown, [&] { copyTile(getTile("rrrrrccc")); },
            [&] { copyTile(grid.tile); });
      });
  return {b.createOrFold<tensor::CastOp>(op.getType(), written[0])};
}

/// A scale that E8M0 cannot hold exactly becomes NaN.
static Value encodeExactly(ImplicitLocOpBuilder &b, Value scales) {
  auto encode = [&](Value tile) -> Value {
    auto narrow =
        arith::TruncFOp::create(b, getTileLike(tile, b.getF8E8M0Type()), tile);
    narrow.setRoundingmode(arith::RoundingMode::toward_zero);
    return narrow;
  };
  auto getBits = [&](Value tile) -> Value {
    return arith::BitcastOp::create(b, getTileLike(tile, b.getI32Type()), tile);
  };
  Value stored = getBits(widen(b, encode(scales), b.getF32Type()));
  Value isExact = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, stored,
                                        getBits(scales));
  Value nan = splat(b, getTileLike(scales, b.getF32Type()),
                    std::numeric_limits<float>::quiet_NaN());
  return encode(arith::SelectOp::create(b, isExact, scales, nan));
}

/// A tile is made of the result's entries, one for each thread.
SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            PackScalesOp op) {
  Scales from = op.getSourceScales(), to = op.getResultScales();
  auto countEntries = [&](IntPair sizes) -> IntPair {
    return {countBlocks(sizes[0], to.getRowsPerEntry()),
            countBlocks(sizes[1], to.block.getK())};
  };
  auto divide = [](int64_t block, int64_t part) {
    return block == kWholeExtent ? block : block / part;
  };
  auto block =
      b.getAttr<SpanAttr>(divide(from.block.getRows(), to.getRowsPerEntry()),
                          divide(from.block.getK(), to.block.getK()));
  TileGrid grid{
      getPatternType(getPatchLayout(b.getContext(), {1, 1}, "rrrrrccc"),
                     b.getF32Type()),
      Axis::Rows};
  Int matrices = countMatrices(b, op.getData());
  Int ctas =
      grid.countCtas(matrices, countEntries(getMatrixSizes(b, op.getData())));

  return emitKernel(
      b, "pack_scales", {op.getData(), op.getScale()}, op.getInit(), ctas,
      grid.tile, [&](ValueRange arguments) {
        IntPair sizes = getMatrixSizes(b, arguments[0]);
        TileGrid::Place place =
            grid.locate(b, countEntries(sizes), isStack(op.getData()));
        Value source =
            viewScales(b, getMatrix(b, arguments[1], place.matrix), from.layout,
                       from.block.getRows(), from.block.getK(), sizes);
        Value destination =
            viewScales(b, getMatrix(b, arguments[2], place.matrix), to.layout,
                       /*every=*/1, to.block.getK(), sizes);
        // Scales by columns are for the matmul that follows in the same call.
        AwaitKernelOp::create(
            b, /*release_next=*/op.getInit().getDefiningOp<TransposedOp>() !=
                   nullptr);
        // With no rows, scales that repeat for each row have nothing to read.
        emitIf(b,
               from.layout == ScaleLayout::Plain ? Int(b, 1, b.getI1Type())
                                                 : sizes[0] != 0,
               [&] {
                 auto [row, column] = place.origin;
                 Value scales = ReadBlocksOp::create(
                     b,
                     grid.tile.clone(
                         cast<MatrixType>(source.getType()).getElementType()),
                     source, row, column, block, b.getAttr<SpanAttr>(1, 1));
                 if (!from.arePowersOfTwo() || !to.arePowersOfTwo())
                   scales = widen(b, scales, b.getF32Type());
                 if (!from.arePowersOfTwo() && to.arePowersOfTwo())
                   scales = encodeExactly(b, scales);
                 StoreOp::create(b, scales, destination, row, column);
               });
      });
}

/// A CTA writes one row of the metadata. Each of its warps goes along one row
/// of the source, so it finds that row's first violation without atomics.
SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            CompressOp op) {
  Value source = op.getSource();
  auto getTile = [&](int64_t run, Type element) {
    return getPatternType(getPatchLayout(b.getContext(), {1, run}, "cccccrrr"),
                          element);
  };
  Type element = getElementTypeOrSelf(source);
  RankedTensorType columns = getTile(1, b.getI32Type());
  TileGrid grid{getTile(8, element)};
  Int matrices = countMatrices(b, source);
  Int ctas = grid.countCtas(
      matrices, {getMatrixSizes(b, source)[0], Int(b, 1, b.getIndexType())});

  return emitKernel(
      b, "compress", source, op.getDpsInits(), ctas, grid.tile,
      [&](ValueRange arguments) {
        IntPair sizes = getMatrixSizes(b, arguments[0]);
        TileGrid::Place place =
            grid.locate(b, {sizes[0], Int(b, 1)}, isStack(source));
        auto views = llvm::map_to_vector(arguments, [&](Value each) {
          return getMatrix(b, each, place.matrix);
        });
        Value metadata = MetadataRowsOp::create(
            b,
            MatrixType::get(b.getContext(),
                            {ShapedType::kDynamic, ShapedType::kDynamic},
                            b.getI8Type()),
            views[2]);
        Int row = place.origin[0], zero(b, 0);
        AwaitKernelOp::create(b);

        // Unsigned, -1 is above every column.
        Value none = arith::ConstantOp::create(
            b, DenseElementsAttr::get(columns, int32_t{-1}));
        auto loop = scf::ForOp::create(b, zero, sizes[1],
                                       Int(b, grid.tile.getDimSize(1)), none);
        b.setInsertionPointToStart(loop.getBody());
        Int k(b, loop.getInductionVar());
        auto compress = CompressTileOp::create(
            b, getTile(4, element), getTile(1, b.getI8Type()), columns,
            ReadOp::create(b, grid.tile, views[0], row, k), k, sizes[0] - row,
            sizes[1]);
        StoreOp::create(b, compress.getValues(), views[1], row, k / 2);
        StoreOp::create(b, compress.getMetadata(), metadata, row, k / 8);
        scf::YieldOp::create(
            b, Value(arith::MinUIOp::create(b, compress.getViolations(),
                                            loop.getRegionIterArg(0))));
        b.setInsertionPointAfter(loop);

        if (op.getViolations()) {
          auto wholeRow = b.getAttr<SpanAttr>(1, kWholeExtent);
          StoreBlocksOp::create(
              b, reduce(b, Reduction::UnsignedMin, loop.getResult(0), wholeRow),
              views[3], row, zero, wholeRow);
        }
      });
}
