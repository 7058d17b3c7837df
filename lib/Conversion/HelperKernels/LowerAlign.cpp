//===- LowerAlign.cpp - The kernel that copies an operand -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each thread gathers 16 bytes of one row, whatever the source's strides, and
// writes them at once.
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"
#include "fp8gemm/Conversion/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERALIGNPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// What one CTA copies.
static constexpr int64_t kRows = 32;
static constexpr int64_t kChunks = 8;
static constexpr int64_t kColumns = kChunks * kCopyAlignment;

/// Copies the part of one matrix that falls to its CTA number `cta`.
static void buildCopy(ImplicitLocOpBuilder &b, const Matrix &source,
                      const Matrix &destination, Int cta) {
  // Neighbouring lanes read neighbouring memory.
  Int thread = getThreadId(b);
  Int rowStride = source.getStride(0);
  Int byColumns = rowStride < source.getStride(1);
  std::array<Value, 2> rows = {thread % kRows, thread / kChunks};
  std::array<Value, 2> chunks = {thread / kRows, thread % kChunks};

  Int ctasAcross = source.getSize(1).ceilDiv(kColumns).max(1);
  Int firstRow = cta / ctasAcross * kRows;
  Int firstColumn = cta % ctasAcross * kColumns;
  Int row = firstRow + byColumns.select(rows[0], rows[1]);
  Int column =
      firstColumn + byColumns.select(chunks[0], chunks[1]) * kCopyAlignment;

  emitIf(b, source.contains(row, column), [&] {
    SmallVector<Value> bytes;
    for (int64_t i = 0; i < kCopyAlignment; ++i)
      bytes.push_back(LLVM::LoadOp::create(
          b, b.getI8Type(), source.getClampedAddress(row, column + i)));
    Value chunk = packVector(b, bytes);
    LLVM::StoreOp::create(b, chunk, destination.getAddress(row, column));
  });
}

static void lowerAlign(AlignOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value source = op.getSource();
  Int grid = getSize(b, source, getRowDimension(source)).ceilDiv(kRows);
  grid =
      grid * getSize(b, source, getColumnDimension(source)).ceilDiv(kColumns);
  if (op.getType().getRank() == 3)
    grid = grid * getSize(b, source, 0);

  Value copy =
      WorkspaceOp::create(b, tensor::getMixedSizes(b, op.getLoc(), source),
                          op.getType().getElementType());
  auto kernel = KernelOp::create(b, "align", source, copy);
  kernel.getGridMutable().assign(Value(grid));
  kernel.setThreads(kRows * kChunks);

  b.setInsertionPointToStart(kernel.getBody());
  // The next kernel is not released early: this may be its constant weights.
  awaitPreviousKernel(b);
  auto [matrices, cta] = shareOutGroups(b, kernel.getBody()->getArguments());
  buildCopy(b, matrices[0], matrices[1], cta);
  op->replaceAllUsesWith(kernel);
  op.erase();
}

namespace {
struct LowerAlign : fp8gemm::impl::LowerAlignPassBase<LowerAlign> {
  void runOnOperation() override { getOperation().walk(lowerAlign); }
};
} // namespace
