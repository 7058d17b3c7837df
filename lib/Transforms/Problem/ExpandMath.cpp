//===- ExpandMath.cpp - An epilogue in what the GPU has -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/EpilogueOps.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

#include <cmath>

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Whether the op becomes an instruction or two.
static bool isPrimitive(Operation *op) {
  using namespace arith;
  if (auto truncation = dyn_cast<TruncFOp>(op))
    return !truncation.getRoundingmode();
  return isa<AddFOp, AddIOp, AndIOp, BitcastOp, CmpFOp, CmpIOp, ConstantOp,
             DivFOp, DivSIOp, DivUIOp, ExtFOp, ExtSIOp, ExtUIOp, FPToSIOp,
             FPToUIOp, MaximumFOp, MaxNumFOp, MaxSIOp, MaxUIOp, MinimumFOp,
             MinNumFOp, MinSIOp, MinUIOp, MulFOp, MulIOp, NegFOp, OrIOp,
             RemSIOp, RemUIOp, SelectOp, ShLIOp, ShRSIOp, ShRUIOp, SIToFPOp,
             SubFOp, SubIOp, TruncIOp, UIToFPOp, XOrIOp>(op) ||
         isa<math::AbsFOp, math::CeilOp, math::CopySignOp, math::Exp2Op,
             math::FloorOp, math::FmaOp, math::RoundEvenOp, math::RsqrtOp,
             math::SqrtOp, math::TruncOp, fp8gemm::YieldOp>(op);
}

/// The functions for which upstream's polynomials serve.
static bool hasPolynomial(StringRef name) {
  return llvm::is_contained<StringRef>(
      {"atan", "cos", "erfc", "expm1", "log", "log1p", "log2", "sin", "tanh"},
      name.starts_with("math.") ? name.drop_front(5) : name);
}

static bool hasLowering(Operation *op) {
  return isPrimitive(op) || isa<math::ExpOp, math::ErfOp>(op) ||
         (isa_and_present<math::MathDialect>(op->getDialect()) &&
          hasPolynomial(op->getName().getStringRef()));
}

static bool hasLegalTypes(Operation *op) {
  auto isLegal = [&](Type type) {
    return type.isF32() || type.isSignlessInteger(32) ||
           type.isSignlessInteger(1) ||
           (isa<Float16Type, BFloat16Type>(type) &&
            isa<arith::ExtFOp, arith::TruncFOp>(op));
  };
  return llvm::all_of(op->getOperandTypes(), isLegal) &&
         llvm::all_of(op->getResultTypes(), isLegal);
}

bool fp8gemm::isLegalInEpilogue(Operation *op) {
  return hasLowering(op) && hasLegalTypes(op);
}

static LogicalResult checkOp(Operation *op) {
  if (!hasLowering(op))
    return op->emitOpError(
        "cannot be lowered in an epilogue; "
        "docs/reference/epilogues.md lists the ops that can");
  if (!hasLegalTypes(op))
    return op->emitOpError("must work on f32, i32 or i1 in an epilogue; only "
                           "extf and truncf also take f16 and bf16");
  return success();
}

static Value getConstant(ImplicitLocOpBuilder &b, float value) {
  return arith::ConstantOp::create(b, b.getF32FloatAttr(value));
}

static LogicalResult expandExp(math::ExpOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value exponent = arith::MulFOp::create(b, op.getOperand(),
                                         getConstant(b, llvm::numbers::log2ef));
  rewriter.replaceOp(op, math::Exp2Op::create(b, exponent));
  return success();
}

/// A minimax fit of log2(erfc(x)) / x for x >= 0, from the highest power down.
/// It gives erf to within 1e-6, and falls all the way to infinity.
static constexpr std::array<double, 5> kErfcExponent = {
    -0.00298967805, 0.0297740664, -0.148910008, -0.918387973, -1.6279068};

/// erfc(`scale` x) 2^`shift`, for x >= 0.
static Value buildErfc(ImplicitLocOpBuilder &b, Value x, double scale,
                       float shift) {
  Value p;
  int power = kErfcExponent.size();
  for (double coefficient : kErfcExponent) {
    Value term = getConstant(
        b, static_cast<float>(coefficient * std::pow(scale, power--)));
    p = p ? math::FmaOp::create(b, p, x, term) : term;
  }
  return math::Exp2Op::create(
      b, math::FmaOp::create(b, p, x, getConstant(b, shift)));
}

/// This takes a fifth of the instructions of upstream's.
static LogicalResult expandErf(math::ErfOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value complement =
      buildErfc(b, math::AbsFOp::create(b, op.getOperand()), 1, 0);
  Value magnitude = arith::SubFOp::create(b, getConstant(b, 1), complement);
  rewriter.replaceOp(op,
                     math::CopySignOp::create(b, magnitude, op.getOperand()));
  return success();
}

/// h erf(c x) + h, where h = x / 2, is max(x, 0) - |x| erfc(c |x|) / 2. Each
/// instruction that this saves is worth 0.4% of a large matmul.
static void expandGelu(math::FmaOp op) {
  auto half = op.getA().getDefiningOp<arith::MulFOp>();
  auto erf = op.getB().getDefiningOp<math::ErfOp>();
  auto scaled = erf ? erf.getOperand().getDefiningOp<arith::MulFOp>() : nullptr;
  APFloat factor(0.0F), scale(0.0F);
  if (!half || !scaled || op.getA() != op.getC() ||
      half.getLhs() != scaled.getLhs() ||
      !matchPattern(half.getRhs(), m_ConstantFloat(&factor)) ||
      !factor.isExactlyValue(0.5) ||
      !matchPattern(scaled.getRhs(), m_ConstantFloat(&scale)) ||
      !(scale.convertToFloat() > 0.01F && scale.convertToFloat() < 100))
    return;

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value x = half.getLhs();
  // The limit keeps infinity from being multiplied by zero.
  Value magnitude = math::AbsFOp::create(b, x);
  magnitude = arith::MinNumFOp::create(b, magnitude, getConstant(b, 1e6));
  Value tail = buildErfc(b, magnitude, scale.convertToFloat(), -1);
  Value positive = arith::MaximumFOp::create(b, x, getConstant(b, 0));
  op.replaceAllUsesWith(math::FmaOp::create(b,
                                            arith::NegFOp::create(b, magnitude),
                                            tail, positive)
                            .getResult());
  op.erase();
}

static LogicalResult expandMath(Operation *op) {
  Region &epilogue = op->getRegion(0);
  for (Operation &scalar : epilogue.getOps())
    if (failed(checkOp(&scalar)))
      return failure();
  if (llvm::all_of(epilogue.getOps(),
                   [](Operation &scalar) { return isPrimitive(&scalar); }))
    return success();

  epilogue.walk(expandGelu);
  RewritePatternSet patterns(op->getContext());
  patterns.add(expandExp);
  patterns.add(expandErf);
  populateMathPolynomialApproximationPatterns(patterns, hasPolynomial);
  return applyPatternsGreedily(epilogue, std::move(patterns));
}

namespace {
struct ExpandMath : fp8gemm::impl::ExpandMathPassBase<ExpandMath> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), expandMath)) ||
        failed(rewriteEach<MapOp>(getOperation(), expandMath)) ||
        failed(rewriteEach<QuantizeBothWaysOp>(getOperation(), expandMath)))
      signalPassFailure();
  }
};
} // namespace
