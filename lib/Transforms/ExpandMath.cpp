//===- ExpandMath.cpp - An epilogue in what the GPU has -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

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

static LogicalResult checkOp(Operation *op) {
  if (!isPrimitive(op) && !isa<math::ExpOp, math::ErfOp>(op) &&
      !(isa<math::MathDialect>(op->getDialect()) &&
        hasPolynomial(op->getName().getStringRef())))
    return op->emitOpError("cannot be lowered in an epilogue; "
                           "docs/epilogues.md lists the ops that can");
  auto isLegal = [&](Type type) {
    return type.isF32() || type.isSignlessInteger(32) ||
           type.isSignlessInteger(1) ||
           (isa<Float16Type, BFloat16Type>(type) &&
            isa<arith::ExtFOp, arith::TruncFOp>(op));
  };
  if (!llvm::all_of(op->getOperandTypes(), isLegal) ||
      !llvm::all_of(op->getResultTypes(), isLegal))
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

/// erf(x) = 1 - 2^(x p(x)) for x >= 0, to within 1e-6. This takes a fifth of
/// the instructions of upstream's, and GELU pays for each.
static LogicalResult expandErf(math::ErfOp op, PatternRewriter &rewriter) {
  // A minimax fit, from the highest power down. It falls all the way to
  // infinity.
  constexpr std::array<float, 5> kCoefficients = {-0.00298967805F,
                                                  0.0297740664F, -0.148910008F,
                                                  -0.918387973F, -1.6279068F};
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  Value x = math::AbsFOp::create(b, op.getOperand());
  Value p = getConstant(b, kCoefficients.front());
  for (float coefficient : llvm::drop_begin(kCoefficients))
    p = math::FmaOp::create(b, p, x, getConstant(b, coefficient));
  Value complement = math::Exp2Op::create(b, arith::MulFOp::create(b, p, x));
  Value magnitude = arith::SubFOp::create(b, getConstant(b, 1), complement);
  rewriter.replaceOp(op,
                     math::CopySignOp::create(b, magnitude, op.getOperand()));
  return success();
}

static LogicalResult expandMath(MatmulOp op) {
  Region &epilogue = op.getEpilogue();
  for (Operation &scalar : epilogue.getOps())
    if (failed(checkOp(&scalar)))
      return failure();
  if (llvm::all_of(epilogue.getOps(),
                   [](Operation &scalar) { return isPrimitive(&scalar); }))
    return success();

  RewritePatternSet patterns(op.getContext());
  patterns.add(expandExp);
  patterns.add(expandErf);
  populateMathPolynomialApproximationPatterns(patterns, hasPolynomial);
  return applyPatternsGreedily(epilogue, std::move(patterns));
}

namespace {
struct ExpandMath : fp8gemm::impl::ExpandMathPassBase<ExpandMath> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), expandMath)))
      signalPassFailure();
  }
};
} // namespace
