//===- TileHelpers.cpp - Tile programs for all but matmuls ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Helpers.h"
#include "fp8gemm/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TILEHELPERSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Asserts among dynamic sizes what the verifier checks among static ones.
template <typename OpTy>
static void requireSizes(OpTy op, Value tensor, StringRef name) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  for (Int size : getMatrixSizes(b, tensor))
    require(b, size < kMaxExtent + 1,
            "a size of the " + name + " may be at most " + Twine(kMaxExtent));
  for (const SizeRelation &relation : op.getSizeRelations())
    require(b, relation);
}

template <typename OpTy>
static void replaceWithKernels(OpTy op) {
  if constexpr (std::is_same_v<OpTy, CompressOp>)
    requireSizes(op, op.getSource(), "source");
  else if constexpr (llvm::is_one_of<OpTy, QuantizeOp, PackScalesOp>::value)
    requireSizes(op, op.getData(), "data");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op->replaceAllUsesWith(emitTileProgram(b, op));
  op.erase();
}

namespace {
struct TileHelpers : fp8gemm::impl::TileHelpersPassBase<TileHelpers> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<QuantizeOp, PackScalesOp, CompressOp, AlignOp, DequantizeOp,
                FoldScalesOp, MapOp, QuantizeSlotsOp, CombineOp>(
              [](auto helper) { replaceWithKernels(helper); });
    });
  }
};
} // namespace
