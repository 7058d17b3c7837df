//===- Dialect.cpp - Fuzzes the dialect's syntax and verifiers ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Dialect.h"
#include "Fuzzer.h"
#include "fp8gemm/Compiler/Source.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;

/// A context takes longer to make than an input to parse, but only grows.
static MLIRContext &getContext() {
  static std::optional<MLIRContext> context;
  static unsigned uses = 0;
  if (uses++ % 4096 == 0) {
    context.emplace(MLIRContext::Threading::DISABLED);
    context->loadDialect<mlir::fp8gemm::FP8GemmDialect, func::FuncDialect,
                         math::MathDialect, scf::SCFDialect,
                         tensor::TensorDialect>();
    context->getDiagEngine().registerHandler([](Diagnostic &) {});
  }
  return *context;
}

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  module.print(stream);
  return text;
}

namespace fp8gemm::fuzz {

bool tryInput(std::string_view input) {
  // Bytecode would only test MLIR's reader.
  if (isBytecode({input, ""}))
    return false;
  auto source =
      llvm::expectedToOptional(mlir::fp8gemm::prepareSource({input, ""}));
  if (!source)
    return false;
  MLIRContext &context = getContext();
  auto module = parseSourceString<ModuleOp>((*source)->getBuffer(), &context);
  if (!module)
    return false;
  std::string printed = print(*module);
  // MLIR reads a function that has no name, but cannot print one.
  if (StringRef(printed).contains("<<INVALID EMPTY SYMBOL>>"))
    return true;
  auto again = parseSourceString<ModuleOp>(printed, &context);
  require(static_cast<bool>(again), "what is printed parses");
  require(print(*again) == printed, "it prints the same");
  return true;
}

} // namespace fp8gemm::fuzz
