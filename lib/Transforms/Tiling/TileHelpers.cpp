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
  else if constexpr (llvm::is_one_of<OpTy, QuantizeOp, QuantizeBothWaysOp,
                                     PackScalesOp>::value)
    requireSizes(op, op.getData(), "data");
  ImplicitLocOpBuilder b(op.getLoc(), op);
  op->replaceAllUsesWith(emitTileProgram(b, op));
  op.erase();
}

/// Whether one `quantize_both_ways` can do the work of both.
static bool areTwins(QuantizeOp transposing, QuantizeOp plain) {
  auto isSimple = [](QuantizeOp each) {
    return !each.stacksSources() && !each.getSourceScale() &&
           !each.getElement() && each.getSourceLayout() != Layout::Columns &&
           each.getResultScales().layout == ScaleLayout::Plain;
  };
  BlockAttr block = plain.getBlock();
  return transposing.getTranspose() && !plain.getTranspose() &&
         transposing.getSources().front() == plain.getSources().front() &&
         isSimple(transposing) && isSimple(plain) &&
         transposing.getBlock() == block && block.getRows() != kWholeExtent &&
         variesAlongK(block) &&
         (!transposing.getGroups() || block.getRows() == 1);
}

/// Makes two quantizers one op, in the place of the later.
static bool fuseTwins(QuantizeOp earlier, QuantizeOp later) {
  auto [transposing, plain] = earlier.getTranspose()
                                  ? std::pair(earlier, later)
                                  : std::pair(later, earlier);
  auto isLater = [&](Operation *user) {
    return later->isBeforeInBlock(
        later->getBlock()->findAncestorOpInBlock(*user));
  };
  if (!areTwins(transposing, plain) ||
      !llvm::all_of(earlier->getUsers(), isLater))
    return false;
  ImplicitLocOpBuilder b(later.getLoc(), later);
  auto both = QuantizeBothWaysOp::create(
      b,
      llvm::to_vector(llvm::concat<Type>(plain.getResultTypes(),
                                         transposing.getResultTypes())),
      plain.getSources().front(), /*inputs=*/ValueRange(), /*gather=*/nullptr,
      transposing.getGroups(), plain.getData(), plain.getScale(),
      transposing.getData(), transposing.getScale(),
      transposing.getPaddedCounts(), /*column_sums=*/nullptr,
      /*row_sums=*/nullptr, plain.getBlock(), transposing.getGroupingAttr());
  plain->replaceAllUsesWith(both.getResults().take_front(2));
  transposing->replaceAllUsesWith(both.getResults().drop_front(2));
  earlier.erase();
  later.erase();
  return true;
}

static void fuseTwins(Block *block) {
  SmallVector<QuantizeOp> alone;
  for (QuantizeOp op : llvm::to_vector(block->getOps<QuantizeOp>())) {
    auto *twin = llvm::find_if(
        alone, [&](QuantizeOp earlier) { return fuseTwins(earlier, op); });
    if (twin == alone.end())
      alone.push_back(op);
    else
      alone.erase(twin);
  }
}

namespace {
struct TileHelpers : fp8gemm::impl::TileHelpersPassBase<TileHelpers> {
  void runOnOperation() override {
    getOperation().walk([](Block *block) { fuseTwins(block); });
    getOperation().walk([](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<QuantizeOp, PackScalesOp, CompressOp, AlignOp, DequantizeOp,
                FoldScalesOp, MapOp, QuantizeSlotsOp, CombineOp,
                QuantizeBothWaysOp>(
              [](auto helper) { replaceWithKernels(helper); });
    });
  }
};
} // namespace
