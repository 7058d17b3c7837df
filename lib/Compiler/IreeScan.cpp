//===- IreeScan.cpp - The one op of IREE's that its output may hold -------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// IREE turns JAX's `ragged_dot` into linalg and an `iree_linalg_ext.scan`. This
// is enough of that op to read it. Raising then removes it.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Compiler.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

using namespace mlir;

/// Operands, a colon and their types.
static ParseResult parseOperands(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  return failure(parser.parseOperandList(operands) ||
                 parser.parseColonTypeList(types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(),
                                        state.operands));
}

namespace {

template <typename OpT, template <typename> class... Traits>
struct PureOp : Op<OpT, MemoryEffectOpInterface::Trait, Traits...> {
  using Op<OpT, MemoryEffectOpInterface::Trait, Traits...>::Op;

  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  void getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &) {}
};

struct ScanOp : PureOp<ScanOp, OpTrait::OneRegion> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScanOp)
  using PureOp::PureOp;

  static StringRef getOperationName() { return "iree_linalg_ext.scan"; }

  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    for (StringRef name : {"dimension", "inclusive"}) {
      Attribute value;
      if (parser.parseKeyword(name) || parser.parseLParen() ||
          parser.parseAttribute(value, name, state.attributes) ||
          parser.parseRParen())
        return failure();
    }
    for (StringRef name : {"ins", "outs"})
      if (parser.parseKeyword(name) || parser.parseLParen() ||
          parseOperands(parser, state) || parser.parseRParen())
        return failure();
    return failure(parser.parseRegion(*state.addRegion()) ||
                   parser.parseArrow() || parser.parseTypeList(state.types));
  }
};

struct ScanYieldOp : PureOp<ScanYieldOp, OpTrait::IsTerminator> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScanYieldOp)
  using PureOp::PureOp;

  static StringRef getOperationName() { return "iree_linalg_ext.yield"; }

  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    return parseOperands(parser, state);
  }
};

struct ScanDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ScanDialect)

  explicit ScanDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ScanDialect>()) {
    addOperations<ScanOp, ScanYieldOp>();
  }

  static StringRef getDialectNamespace() { return "iree_linalg_ext"; }
};

} // namespace

void fp8gemm::registerIreeScan(DialectRegistry &registry) {
  registry.insert<ScanDialect>();
}
