//===- ProblemOps.cpp - What to compute -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool fp8gemm::isOperandElement(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

bool fp8gemm::isScaleElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float8E8M0FNUType>(type);
}

bool fp8gemm::isResultElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float16Type>(type);
}

/// An operand's type, and its scale's if it has one.
static ParseResult
parseFactorTypes(OpAsmParser &parser, Type &data,
                 const std::optional<OpAsmParser::UnresolvedOperand> &scale,
                 Type &scaleType) {
  return failure(
      parser.parseType(data) ||
      (scale && (parser.parseComma() || parser.parseType(scaleType))));
}

static void printFactorTypes(OpAsmPrinter &printer, Operation *, Type data,
                             Value scale, Type scaleType) {
  printer << data;
  if (scale)
    printer << ", " << scaleType;
}

static ParseResult parseResultType(OpAsmParser &parser, Type &result,
                                   Type &init) {
  ParseResult parsed = parser.parseType(result);
  init = result;
  return parsed;
}

static void printResultType(OpAsmPrinter &printer, Operation *, Type result,
                            Type) {
  printer << result;
}

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.cpp.inc"

std::array<Factor, 2> MatmulOp::getFactors() {
  return {Factor{"A", getA(), getAScale(), getABlockAttr(),
                 getALayout().value_or(Layout::Rows)},
          Factor{"B", getB(), getBScale(), getBBlockAttr(),
                 getBLayout().value_or(Layout::Rows)}};
}

static bool differ(int64_t lhs, int64_t rhs) {
  return ShapedType::isStatic(lhs) && ShapedType::isStatic(rhs) && lhs != rhs;
}

static std::string formatShape(ArrayRef<int64_t> shape) {
  auto format = [](int64_t size) {
    return ShapedType::isDynamic(size) ? "?" : std::to_string(size);
  };
  return format(shape[0]) + "x" + format(shape[1]);
}

static LogicalResult verifyMatrix(MatmulOp op, const Twine &name,
                                  RankedTensorType type,
                                  bool (*isLegalElement)(Type),
                                  StringRef legalElements) {
  if (type.getRank() != 2)
    return op.emitOpError()
           << name << " must have rank 2, but has type " << type;
  if (!isLegalElement(type.getElementType()))
    return op.emitOpError() << name << " must hold " << legalElements
                            << ", but holds " << type.getElementType();
  if (type.getEncoding())
    return op.emitOpError()
           << name << " must have no encoding, but has type " << type;
  if (llvm::any_of(type.getShape(), [](int64_t n) { return n > kMaxExtent; }))
    return op.emitOpError() << name << " is " << formatShape(type.getShape())
                            << ", but a size may be at most " << kMaxExtent;
  return success();
}

static int64_t countBlocks(int64_t extent, int64_t block) {
  if (block == kWholeExtent)
    return 1;
  return ShapedType::isDynamic(extent) ? extent
                                       : llvm::divideCeilSigned(extent, block);
}

static LogicalResult verifyFactor(MatmulOp op, const Factor &factor) {
  RankedTensorType data = factor.data.getType();
  if (failed(verifyMatrix(op, factor.name, data, isOperandElement,
                          "f8E4M3FN or f8E5M2")))
    return failure();
  if (!factor.scale != !factor.block)
    return op.emitOpError()
           << factor.name << " must have both a scale and a block, or neither";
  if (!factor.scale)
    return success();

  RankedTensorType scale = factor.scale.getType();
  if (failed(verifyMatrix(op, "the scale of " + factor.name, scale,
                          isScaleElement, "f32, bf16 or f8E8M0FNU")))
    return failure();
  std::array<int64_t, 2> expected = {
      countBlocks(data.getDimSize(0), factor.block.getRows()),
      countBlocks(data.getDimSize(1), factor.block.getK())};
  if (differ(scale.getDimSize(0), expected[0]) ||
      differ(scale.getDimSize(1), expected[1]))
    return op.emitOpError()
           << factor.name << " is " << formatShape(data.getShape())
           << ", so with " << factor.block << " its scale must be "
           << formatShape(expected) << ", but it is "
           << formatShape(scale.getShape());
  return success();
}

LogicalResult MatmulOp::verify() {
  for (const Factor &factor : getFactors())
    if (failed(verifyFactor(*this, factor)))
      return failure();
  if (failed(verifyMatrix(*this, "the result", getType(), isResultElement,
                          "bf16, f16 or f32")))
    return failure();

  ArrayRef<int64_t> a = getA().getType().getShape();
  ArrayRef<int64_t> b = getB().getType().getShape();
  ArrayRef<int64_t> result = getType().getShape();
  if (differ(a[1], b[1]))
    return emitOpError() << "A (M x K) and B (N x K) must agree on K, but are "
                         << formatShape(a) << " and " << formatShape(b);
  if (differ(result[0], a[0]) || differ(result[1], b[0]))
    return emitOpError() << "A is " << formatShape(a) << " and B is "
                         << formatShape(b) << ", so the result must be "
                         << formatShape({a[0], b[0]}) << ", but it is "
                         << formatShape(result);
  return success();
}
