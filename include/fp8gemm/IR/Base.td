//===- Base.td - The dialect -------------------------------*- tablegen -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_BASE_TD
#define FP8GEMM_IR_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def FP8Gemm_Dialect : Dialect {
  let name = "fp8gemm";
  let cppNamespace = "::mlir::fp8gemm";
  let summary = "Low-precision matmuls for NVIDIA GPUs";
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect"];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasConstantMaterializer = 1;
  let discardableAttrs = (ins
    "::mlir::StringAttr":$target,
    "::mlir::StringAttr":$layout,
    "::mlir::ArrayAttr":$functions,
    "::mlir::Attribute":$schedule,
    "::mlir::ArrayAttr":$spilled);
}

// A keyword that an op gained after release 0.1.0. That release's bytecode states no
// version of the dialect, and has no entry for it.
def NewerKeyword : DefaultValuedProp<UnitProp, "false"> {
  let readFromMlirBytecode = [{
    if (::mlir::succeeded($_reader.getDialectVersion("fp8gemm")) &&
        ::mlir::failed($_reader.readBool($_storage)))
      return ::mlir::failure();
  }];
}

// The type of the two elements that each byte of a tensor holds; null if its elements are
// its own. That release has no entry for it either.
def PackedElement : Property<"::mlir::Type", "type of 4 bits"> {
  let defaultValue = "::mlir::Type()";
  let hashProperty = "::mlir::hash_value($_storage)";
  let parser = [{
    if ($_parser.parseType($_storage))
      return ::mlir::failure();
  }];
  let optionalParser = parser;
  let convertToAttribute = [{
    return ::mlir::TypeAttr::get($_storage ? $_storage : ::mlir::NoneType::get($_ctxt));
  }];
  let convertFromAttribute = [{
    auto type = ::llvm::dyn_cast<::mlir::TypeAttr>($_attr);
    if (!type)
      return $_diag() << "expected the type of packed elements, or none";
    $_storage = ::llvm::isa<::mlir::NoneType>(type.getValue()) ? ::mlir::Type() : type.getValue();
    return ::mlir::success();
  }];
  let writeToMlirBytecode = [{
    $_writer.writeOptionalAttribute($_storage ? ::mlir::TypeAttr::get($_storage) : ::mlir::TypeAttr());
  }];
  let readFromMlirBytecode = [{
    ::mlir::TypeAttr type;
    if (::mlir::succeeded($_reader.getDialectVersion("fp8gemm")) &&
        ::mlir::failed($_reader.readOptionalAttribute(type)))
      return ::mlir::failure();
    $_storage = type ? type.getValue() : ::mlir::Type();
  }];
}

class FP8Gemm_Op<string mnemonic, list<Trait> traits = []>
    : Op<FP8Gemm_Dialect, mnemonic, traits>;

#endif // FP8GEMM_IR_BASE_TD
