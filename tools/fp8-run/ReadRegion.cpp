//===- ReadRegion.cpp - Translate an epilogue for the reference -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ReadRegion.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

namespace arith = mlir::arith;

namespace fp8gemm::run {

static std::optional<ElementType> convertType(mlir::Type type) {
  if (type.isF32())
    return ElementType::F32;
  if (type.isF16())
    return ElementType::F16;
  if (type.isBF16())
    return ElementType::BF16;
  if (type.isInteger(32) || type.isInteger(1))
    return ElementType::I32;
  return std::nullopt;
}

static std::string getNameAndPredicate(mlir::Operation &op) {
  llvm::StringRef name = op.getName().getStringRef();
  if (auto compare = llvm::dyn_cast<arith::CmpFOp>(op))
    return (name + " " + stringifyEnum(compare.getPredicate())).str();
  if (auto compare = llvm::dyn_cast<arith::CmpIOp>(op))
    return (name + " " + stringifyEnum(compare.getPredicate())).str();
  return name.str();
}

static bool appendConstant(mlir::Value value, ScalarProgram &program) {
  llvm::APFloat real(0.0);
  llvm::APInt integer;
  if (matchPattern(value, mlir::m_ConstantFloat(&real)))
    program.appendConstant(real.convertToDouble());
  else if (matchPattern(value, mlir::m_ConstantInt(&integer)))
    program.appendConstant(static_cast<double>(integer.getSExtValue()));
  else
    return false;
  return true;
}

static bool append(mlir::Operation &op,
                   const llvm::DenseMap<mlir::Value, size_t> &numbers,
                   ScalarProgram &program) {
  if (op.getNumResults() != 1)
    return false;
  mlir::Type to = op.getResult(0).getType();
  mlir::Type from = op.getNumOperands() == 0 ? to : op.getOperand(0).getType();
  std::optional<ElementType> operandType = convertType(from),
                             resultType = convertType(to);
  if (!operandType || !resultType)
    return false;
  if (op.getNumOperands() == 0)
    return appendConstant(op.getResult(0), program);

  std::vector<size_t> operands;
  for (mlir::Value operand : op.getOperands())
    operands.push_back(numbers.at(operand));
  return program.append({getNameAndPredicate(op), operands, *operandType,
                         *resultType, from.isInteger(1), to.isInteger(1)});
}

mlir::FailureOr<ScalarProgram> readRegion(mlir::Block &body) {
  ScalarProgram program(body.getNumArguments());
  llvm::DenseMap<mlir::Value, size_t> numbers;
  for (mlir::BlockArgument argument : body.getArguments())
    numbers.try_emplace(argument, numbers.size());
  for (mlir::Operation &op : body.without_terminator()) {
    if (!append(op, numbers, program))
      return op.emitError()
             << "fp8-run has no reference for this " << op.getName();
    numbers.try_emplace(op.getResult(0), numbers.size());
  }
  program.yield(numbers.at(body.getTerminator()->getOperand(0)));
  return program;
}

} // namespace fp8gemm::run
