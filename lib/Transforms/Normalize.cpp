//===- Normalize.cpp - Make a matmul's assumptions explicit ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

static Int getSize(ImplicitLocOpBuilder &b, Value tensor, int64_t dimension) {
  return {b, b.createOrFold<tensor::DimOp>(tensor, dimension)};
}

static void require(ImplicitLocOpBuilder &b, Value condition,
                    const Twine &message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(b, condition, message.str());
}

static void requireScaleShape(ImplicitLocOpBuilder &b, const Factor &factor) {
  std::array<int64_t, 2> block = {factor.block.getRows(), factor.block.getK()};
  for (int64_t dimension : {0, 1}) {
    StringRef unit = dimension == 0 ? "row" : "column";
    Int size = getSize(b, factor.scale, dimension);
    if (block[dimension] == kWholeExtent) {
      require(b, size == 1,
              formatv("the scale of {0} must have one {1}", factor.name, unit));
      continue;
    }
    require(
        b, size == getSize(b, factor.data, dimension).ceilDiv(block[dimension]),
        formatv("the scale of {0} must have a {1} for each {2} of {0}'s",
                factor.name, unit, block[dimension]));
  }
}

static void requireShapes(ImplicitLocOpBuilder &b, MatmulOp op) {
  Int m = getSize(b, op.getA(), 0), n = getSize(b, op.getB(), 0);
  Int k = getSize(b, op.getA(), 1);
  for (auto [name, size] : {std::pair("M", m), {"N", n}, {"K", k}})
    require(b, size < kMaxExtent + 1,
            formatv("{0} must be at most {1}", name, kMaxExtent));
  require(b, getSize(b, op.getB(), 1) == k, "A and B must have the same K");
  require(b, getSize(b, op.getInit(), 0) == m,
          "the result must have as many rows as A");
  require(b, getSize(b, op.getInit(), 1) == n,
          "the result must have as many columns as B has rows");
  for (const Factor &factor : op.getFactors())
    if (factor.scale)
      requireScaleShape(b, factor);
}

/// Tells of a copy that will probably run in every call.
static void remarkOnCopy(MatmulOp op, const Factor &factor) {
  int64_t k = factor.data.getType().getDimSize(1);
  if (factor.layout == Layout::Columns)
    emitRemark(op.getLoc())
        << factor.name << " is stored by columns, so each call first copies it "
        << "into the workspace; store it by rows to avoid that";
  else if (ShapedType::isStatic(k) && k % kCopyAlignment != 0)
    emitRemark(op.getLoc())
        << factor.name << " has rows of " << k << " bytes, so each call first "
        << "copies it into the workspace; pad its pitch to a multiple of "
        << kCopyAlignment << " to avoid that";
}

static Value alignIfNeeded(ImplicitLocOpBuilder &b, Value operand) {
  auto branch =
      scf::IfOp::create(b, operand.getType(), IsAlignedOp::create(b, operand),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, operand);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, AlignOp::create(b, operand).getResult());
  return branch.getResult(0);
}

/// Records the expected layout where the launch description can find it.
static void recordLayout(const Factor &factor) {
  auto argument = dyn_cast<BlockArgument>(factor.data);
  if (!argument || factor.layout == Layout::Rows)
    return;
  if (auto function =
          dyn_cast<FunctionOpInterface>(argument.getOwner()->getParentOp());
      function && argument.getOwner()->isEntryBlock())
    function.setArgAttr(
        argument.getArgNumber(), FP8GemmDialect::LayoutAttrHelper::getNameStr(),
        StringAttr::get(function.getContext(), stringifyLayout(factor.layout)));
}

static void normalize(MatmulOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  requireShapes(b, op);
  for (const Factor &factor : op.getFactors()) {
    remarkOnCopy(op, factor);
    recordLayout(factor);
  }
  op.getAMutable().assign(alignIfNeeded(b, op.getA()));
  op.getBMutable().assign(alignIfNeeded(b, op.getB()));
  op.removeALayoutAttr();
  op.removeBLayoutAttr();
}

namespace {
struct Normalize : fp8gemm::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override { getOperation().walk(normalize); }
};
} // namespace
