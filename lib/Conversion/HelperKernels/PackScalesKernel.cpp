//===- PackScalesKernel.cpp - Copy scales into another layout -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each thread writes one entry of the result.
//
//===----------------------------------------------------------------------===//

#include "HelperKernels/Quantizers.h"
#include "Machine/Quantization.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The entries that one CTA writes.
static constexpr int64_t kPackRows = 32, kPackColumns = 8;

/// The rows and the columns of entries that a matrix of these sizes has.
static IntPair countEntries(const Scales &scales, IntPair sizes) {
  return {countBlocks(sizes[0], scales.getRowsPerEntry()),
          countBlocks(sizes[1], scales.block.getK())};
}

static Value orNaNUnlessE8M0(ImplicitLocOpBuilder &b, Value scale) {
  Int stored = toBits(b, decodeE8M0(b, encodeE8M0(b, scale)));
  Int isExact = stored == toBits(b, scale);
  return isExact.select(scale,
                        getFloat(b, std::numeric_limits<float>::quiet_NaN()));
}

static void buildPack(ImplicitLocOpBuilder &b, PackScalesOp op,
                      ValueRange matrices) {
  Scales from = op.getSourceScales(), to = op.getResultScales();
  Int cta = getCtaId(b), thread = getThreadId(b);
  IntPair sizes = Slice::of(b, matrices[0], Int(b, 0)).sizes;
  IntPair entries = countEntries(to, sizes);
  Int down = entries[0].ceilDiv(kPackRows).max(1);
  Int across = entries[1].ceilDiv(kPackColumns).max(1);
  Int entryRow = cta % down * kPackRows;
  entryRow = entryRow + thread % kPackRows;
  Int entryColumn = cta / down % across * kPackColumns;
  entryColumn = entryColumn + thread / kPackRows;
  Int matrix = cta / down / across;

  Int isInside = entryRow < entries[0];
  isInside = isInside & (entryColumn < entries[1]);
  // With no rows, scales that repeat for each row have nothing to read.
  if (from.layout != ScaleLayout::Plain)
    isInside = isInside & (sizes[0] != 0);

  // These may be the scales of weights, so the next kernel is not released.
  awaitPreviousKernel(b);
  emitIf(b, isInside, [&] {
    // The one entry of a whole extent is entry 0, so its factor has no effect.
    Int row = entryRow * to.getRowsPerEntry();
    Int k = entryColumn * to.block.getK();
    Value scale =
        ScaleSlice(b, Slice::of(b, matrices[1], matrix), from).load(row, k);
    if (to.arePowersOfTwo() && !from.arePowersOfTwo())
      scale = orNaNUnlessE8M0(b, scale);
    ScaleSlice(b, Slice::of(b, matrices[2], matrix), to).store(row, k, scale);
  });
}

SmallVector<Value> fp8gemm::emitPackScales(ImplicitLocOpBuilder &b,
                                           PackScalesOp op) {
  Value data = op.getData();
  IntPair entries = countEntries(op.getResultScales(), getMatrixSizes(b, data));
  Int grid = countMatrices(b, data);
  grid = grid * entries[0].ceilDiv(kPackRows);
  grid = grid * entries[1].ceilDiv(kPackColumns);
  return emitKernel(b, "pack_scales", {data, op.getScale()}, op.getInit(), grid,
                    kPackRows * kPackColumns,
                    [&](ValueRange matrices) { buildPack(b, op, matrices); });
}
