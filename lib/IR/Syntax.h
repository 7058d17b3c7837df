//===- Syntax.h - Directives that several ops share -------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_IR_SYNTAX_H
#define FP8GEMM_LIB_IR_SYNTAX_H

#include "mlir/IR/ODSSupport.h"
#include "mlir/IR/OpImplementation.h"

namespace mlir::fp8gemm {

/// A comma and the type of an optional operand, if the op has that.
inline ParseResult
parseNextType(OpAsmParser &parser,
              const std::optional<OpAsmParser::UnresolvedOperand> &operand,
              Type &type) {
  return failure(operand && (parser.parseComma() || parser.parseType(type)));
}

inline void printNextType(OpAsmPrinter &printer, Operation *, Value operand,
                          Type type) {
  if (operand)
    printer << ", " << type;
}

/// The type of a result and of its destination.
inline ParseResult parseResultType(OpAsmParser &parser, Type &result,
                                   Type &init) {
  ParseResult parsed = parser.parseType(result);
  init = result;
  return parsed;
}

inline void printResultType(OpAsmPrinter &printer, Operation *, Type result,
                            Type) {
  printer << result;
}

/// Spells nothing: the results are like two destinations and an optional third.
inline ParseResult parseResultTypes(OpAsmParser &, Type first, Type second,
                                    Type third,
                                    SmallVectorImpl<Type> &results) {
  results.assign({first, second});
  if (third)
    results.push_back(third);
  return success();
}

inline void printResultTypes(OpAsmPrinter &, Operation *, Type, Type, Type,
                             TypeRange) {}

/// The generic form counts an op's operands of each kind, and a stored file
/// may know only the first kinds.
inline LogicalResult
readOperandCounts(MutableArrayRef<int32_t> counts, int64_t kindsInVersion1,
                  Attribute attribute,
                  function_ref<InFlightDiagnostic()> emitError) {
  auto stored = dyn_cast<DenseI32ArrayAttr>(attribute);
  if (stored && stored.size() == kindsInVersion1)
    counts = counts.take_front(kindsInVersion1);
  return mlir::convertFromAttribute(counts, attribute, emitError);
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_IR_SYNTAX_H
