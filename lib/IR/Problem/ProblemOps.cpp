//===- ProblemOps.cpp - What to compute -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool fp8gemm::isQuantizedElement(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type) ||
         type.isSignlessInteger(8);
}

bool fp8gemm::isOperandElement(Type type) {
  return isQuantizedElement(type) || isa<BFloat16Type, Float16Type>(type);
}

bool fp8gemm::isScaleElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float8E8M0FNUType>(type);
}

bool fp8gemm::isResultElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float16Type>(type);
}

bool fp8gemm::isMatrixElement(Type type) {
  return isQuantizedElement(type) || isScaleElement(type) ||
         isResultElement(type) || type.isSignlessInteger(32) ||
         type.isSignlessInteger(64);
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

/// A comma and a type for each of `operands`.
static ParseResult
parseNextTypes(OpAsmParser &parser,
               ArrayRef<OpAsmParser::UnresolvedOperand> operands,
               SmallVectorImpl<Type> &types) {
  types.resize(operands.size());
  return failure(llvm::any_of(types, [&](Type &type) {
    return parser.parseComma() || parser.parseType(type);
  }));
}

static void printNextTypes(OpAsmPrinter &printer, Operation *, ValueRange,
                           TypeRange types) {
  for (Type type : types)
    printer << ", " << type;
}

static ParseResult
parseScaleType(OpAsmParser &parser,
               const std::optional<OpAsmParser::UnresolvedOperand> &scale,
               Type &result, Type &init) {
  return failure(
      scale && (parser.parseComma() || parseResultType(parser, result, init)));
}

static void printScaleType(OpAsmPrinter &printer, Operation *op, Value scale,
                           Type result, Type) {
  printNextType(printer, op, scale, result);
}

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.cpp.inc"

std::array<MatmulOperand, 2> MatmulOp::getMatmulOperands() {
  return {MatmulOperand{"A", getA(), getAMetadata(), getAScale(),
                        getABlockAttr(), getALayout().value_or(Layout::Rows),
                        getAScaleLayout().value_or(ScaleLayout::Plain)},
          MatmulOperand{"B", getB(), getBMetadata(), getBScale(),
                        getBBlockAttr(), getBLayout().value_or(Layout::Rows),
                        getBScaleLayout().value_or(ScaleLayout::Plain)}};
}

Type MatmulOp::getMmaElement(const MatmulOperand &operand) {
  for (Type element :
       {getElementTypeOrSelf(getA()), getElementTypeOrSelf(getB())})
    if (!isQuantizedElement(element))
      return element;
  return getElementTypeOrSelf(operand.data);
}

bool MatmulOp::sumsIntegers() {
  return isInteger() && !variesAlongK(getABlockAttr()) &&
         !variesAlongK(getBBlockAttr());
}

std::optional<Grouping> MatmulOp::getEffectiveGrouping() {
  if (!getGrouping() && getInit().getType().getRank() == 3)
    return Grouping::Masked;
  return getGrouping();
}

TypedValue<RankedTensorType> MatmulOp::getGroupedTensor() {
  for (TypedValue<RankedTensorType> tensor : {getB(), getA(), getInit()})
    if (tensor.getType().getRank() == 3)
      return tensor;
  return nullptr;
}
