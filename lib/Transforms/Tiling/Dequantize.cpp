//===- Dequantize.cpp - FP8 times its scales, as bf16 ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The elements of one store, which are 16 bytes.
static constexpr int64_t kDequantizedRun = 8;

/// Whether a product may be inexact. Between these scales, bf16 holds that of
/// any value of either FP8 type.
static Value mayLeaveRange(ImplicitLocOpBuilder &b, Value values,
                           Value scales) {
  auto compare = [&](arith::CmpFPredicate predicate, Value tile, float bound) {
    Value bounds = splat(b, cast<RankedTensorType>(tile.getType()), bound);
    return arith::CmpFOp::create(b, predicate, tile, bounds);
  };
  Value isSmall = compare(arith::CmpFPredicate::OLT, scales, 0x1p-117F);
  Value isLarge = compare(arith::CmpFPredicate::OGT, scales, 0x1p112F);
  Value isExtreme = arith::OrIOp::create(b, isSmall, isLarge);
  // Quantizers give a block of zeros the smallest scale.
  return arith::AndIOp::create(b, isExtreme,
                               compare(arith::CmpFPredicate::ONE, values, 0));
}

/// Gives the product, and `redo` after it.
static ResultRange emitOperand(ImplicitLocOpBuilder &b, Value data,
                               const Scales &scales, Value a, Value redo) {
  // A warp takes 4 rows of 256, and a CTA 16.
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {4, kDequantizedRun}, "cccccrr"),
      b.getF32Type())};
  IntPair sizes = getMatrixSizes(b, data);
  Value wide = WorkspaceOp::create(
      b, {getAsOpFoldResult(sizes[0]), getAsOpFoldResult(sizes[1])},
      b.getBF16Type());
  auto build = [&](ValueRange matrices) {
    IntPair extents = getMatrixSizes(b, matrices[0]);
    auto [row, k] = grid.locate(b, extents, /*isStack=*/false).origin;
    int64_t rows = scales.block.getRows(), sizeK = scales.block.getK();
    Value view =
        viewScales(b, matrices[1], scales.layout, rows, sizeK, extents);
    auto block = b.getAttr<SpanAttr>(rows, sizeK);
    IntegerAttr run = b.getI64IntegerAttr(kDequantizedRun);
    AwaitKernelOp::create(b, /*release_next=*/true);
    Value values = ReadOp::create(
        b, grid.tile.clone(getElementTypeOrSelf(data)), matrices[0], row, k,
        run, AxisAttr::get(b.getContext(), Axis::Columns));
    Value factors = ReadBlocksOp::create(b, grid.tile.clone(b.getF8E8M0Type()),
                                         view, row, k, block, block);
    values = widen(b, values, b.getF32Type());
    factors = widen(b, factors, b.getF32Type());
    Value products = arith::MulFOp::create(b, values, factors);
    StoreOp::create(b, narrowTile(b, products, b.getBF16Type()), matrices[3],
                    row, k, /*add=*/false, run, /*padded=*/true);
    Value m = getMatrixSizes(b, matrices[2])[0];
    FlagOp::create(b, matrices[4], m, mayLeaveRange(b, values, factors));
  };
  return emitKernel(b, "dequantize", {data, scales.tensor, a}, {wide, redo},
                    grid.countCtas(countMatrices(b, data), sizes), grid.tile,
                    build);
}

static Value emitZero(ImplicitLocOpBuilder &b) {
  RankedTensorType tile = getPatternType(
      getPatchLayout(b.getContext(), {1, 1}, "ccccc"), b.getI32Type());
  OpFoldResult one = b.getIndexAttr(1);
  Value word = WorkspaceOp::create(b, {one, one}, b.getI32Type());
  return emitKernel(b, "clear", {}, word, Int(b, 1, b.getIndexType()), tile,
                    [&](ValueRange matrices) {
                      Int zero(b, 0);
                      Value zeros =
                          arith::ConstantOp::create(b, b.getZeroAttr(tile));
                      AwaitKernelOp::create(b, /*release_next=*/true);
                      StoreOp::create(b, zeros, matrices[0], zero, zero);
                    })[0];
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            DequantizeOp op) {
  ResultRange second = emitOperand(
      b, op.getB(), {op.getBScale(), op.getBBlock(), op.getBScaleLayout()},
      op.getA(), emitZero(b));
  ResultRange first = emitOperand(
      b, op.getA(), {op.getAScale(), op.getABlock(), op.getAScaleLayout()},
      op.getA(), second[1]);
  return {
      b.createOrFold<tensor::CastOp>(op.getWideA().getType(), first[0]),
      b.createOrFold<tensor::CastOp>(op.getWideB().getType(), second[0]),
      tensor::CollapseShapeOp::create(b, first[1], ReassociationIndices{0, 1})};
}

SmallVector<Value> fp8gemm::emitTileProgram(ImplicitLocOpBuilder &b,
                                            FoldScalesOp op) {
  // A thread stores 16 bytes at once, and a warp takes 4 rows of 512.
  constexpr int64_t kRun = 16;
  TileGrid grid{getPatternType(
      getPatchLayout(b.getContext(), {4, kRun}, "cccccrr"), b.getF32Type())};
  Value codes = op.getCodes();
  IntPair sizes = getMatrixSizes(b, codes);
  sizes[1] = sizes[1] * 2;
  SmallVector<OpFoldResult> shape = tensor::getMixedSizes(b, b.getLoc(), codes);
  shape.back() = getAsOpFoldResult(sizes[1]);
  Type element = op.getType().getElementType();
  Value products = WorkspaceOp::create(b, shape, element);

  auto build = [&](ValueRange arguments) {
    TileGrid::Place place = grid.locate(b, getMatrixSizes(b, arguments[2]),
                                        /*isStack=*/shape.size() == 3);
    auto matrices = llvm::map_to_vector(arguments, [&](Value each) {
      return getMatrix(b, each, place.matrix);
    });
    auto [row, k] = place.origin;
    auto block = b.getAttr<SpanAttr>(1, 32);
    AwaitKernelOp::create(b, /*release_next=*/true);
    Value bytes = ReadOp::create(b, getPackedType(grid.tile), matrices[0], row,
                                 k / 2, b.getI64IntegerAttr(kRun / 2),
                                 AxisAttr::get(b.getContext(), Axis::Columns));
    Value scales = ReadBlocksOp::create(b, grid.tile.clone(b.getF8E8M0Type()),
                                        matrices[1], row, k, block, block);
    Value values =
        UnpackTileOp::create(b, grid.tile.clone(b.getType<Float8E4M3FNType>()),
                             bytes, b.getType<Float4E2M1FNType>());
    values = widen(b, values, b.getF32Type());
    values = arith::MulFOp::create(b, values, widen(b, scales, b.getF32Type()));
    StoreOp::create(b, narrowTile(b, values, element), matrices[2], row, k,
                    /*add=*/false, b.getI64IntegerAttr(kRun), /*padded=*/true);
  };
  Int matrices = countMatrices(b, codes);
  ResultRange written =
      emitKernel(b, "fold_scales", {codes, op.getScale()}, products,
                 grid.countCtas(matrices, sizes), grid.tile, build);
  return {b.createOrFold<tensor::CastOp>(op.getType(), written[0])};
}
