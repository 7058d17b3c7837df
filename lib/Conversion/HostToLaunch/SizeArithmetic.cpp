//===- SizeArithmetic.cpp - Scalars on the host ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Sizes are not negative, so signed and unsigned ops are taken alike.
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/SizeArithmetic.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The launcher's `div` and `mod` truncate, and these round down.
static Expression evaluateAffine(AffineExpr expression,
                                 ArrayRef<Expression> dimensions,
                                 ArrayRef<Expression> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return constant.getValue();
  if (auto dimension = dyn_cast<AffineDimExpr>(expression))
    return dimensions[dimension.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  Expression x = evaluateAffine(binary.getLHS(), dimensions, symbols),
             y = evaluateAffine(binary.getRHS(), dimensions, symbols);
  switch (expression.getKind()) {
  case AffineExprKind::Add:
    return x + y;
  case AffineExprKind::Mul:
    return x * y;
  case AffineExprKind::Mod:
    return (x % y + y) % y;
  case AffineExprKind::FloorDiv:
    return Expression::call("sub", Expression::call("div", x, y), x % y < 0);
  default:
    return Expression::call("div", x, y) + (0 < x % y);
  }
}

static Expression compareSizes(arith::CmpIPredicate predicate,
                               const Expression &x, const Expression &y) {
  using arith::CmpIPredicate;
  switch (predicate) {
  case CmpIPredicate::eq:
    return x == y;
  case CmpIPredicate::ne:
    return Expression::call("ne", x, y);
  case CmpIPredicate::slt:
  case CmpIPredicate::ult:
    return x < y;
  case CmpIPredicate::sle:
  case CmpIPredicate::ule:
    return x <= y;
  case CmpIPredicate::sgt:
  case CmpIPredicate::ugt:
    return y < x;
  case CmpIPredicate::sge:
  case CmpIPredicate::uge:
    return y <= x;
  }
  llvm_unreachable("unknown predicate");
}

static StringRef getFunctionName(Operation *op) {
  using namespace arith;
  if (op->getResultTypes()[0].isInteger(1))
    return isa<AndIOp>(op) ? "and" : isa<OrIOp>(op) ? "or" : "";
  return TypeSwitch<Operation *, StringRef>(op)
      .Case([](AddIOp) { return "add"; })
      .Case([](SubIOp) { return "sub"; })
      .Case([](MulIOp) { return "mul"; })
      .Case<RemUIOp, RemSIOp>([](auto) { return "mod"; })
      .Case<DivUIOp, DivSIOp>([](auto) { return "div"; })
      .Case<MinUIOp, MinSIOp>([](auto) { return "min"; })
      .Case<MaxUIOp, MaxSIOp>([](auto) { return "max"; })
      .Default(StringRef());
}

std::optional<Expression>
fp8gemm::evaluateScalarOp(Operation *op, ArrayRef<Expression> operands) {
  if (op->getNumResults() != 1)
    return std::nullopt;
  Type type = op->getResultTypes()[0];
  if (std::optional<int64_t> constant = getConstantIntValue(op->getResult(0)))
    return type.isInteger(1) ? *constant & 1 : *constant;
  // Narrower integers would wrap.
  auto isExact = [](Type each) {
    return each.isIndex() || each.isInteger(64) || each.isInteger(1);
  };
  if (!isExact(type) || !llvm::all_of(op->getOperandTypes(), isExact))
    return std::nullopt;

  if (auto apply = dyn_cast<affine::AffineApplyOp>(op)) {
    size_t dimensions = apply.getMap().getNumDims();
    return evaluateAffine(apply.getMap().getResult(0),
                          operands.take_front(dimensions),
                          operands.drop_front(dimensions));
  }
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return compareSizes(comparison.getPredicate(), operands[0], operands[1]);
  if (isa<arith::SelectOp>(op))
    return Expression::select(operands[0], operands[1], operands[2]);
  if (isa<arith::IndexCastOp>(op) && !type.isInteger(1) &&
      !op->getOperandTypes()[0].isInteger(1))
    return operands[0];
  if (StringRef name = getFunctionName(op); !name.empty())
    return Expression::call(name, operands[0], operands[1]);
  return std::nullopt;
}
