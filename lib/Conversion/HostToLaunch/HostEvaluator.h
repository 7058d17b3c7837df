//===- HostEvaluator.h - Run a host function on formulas --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_HOSTTOLAUNCH_HOSTEVALUATOR_H
#define FP8GEMM_CONVERSION_HOSTTOLAUNCH_HOSTEVALUATOR_H

#include "HostToLaunch/KernelOutlining.h"
#include "HostToLaunch/WorkspacePlan.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fp8gemm {

/// Gives each size and address as an expression of the function's arguments,
/// and so describes its launches.
class HostEvaluator {
public:
  /// It outlines the kernels into `kernels`, or without them fills `plan`.
  HostEvaluator(func::FuncOp function, WorkspacePlan &plan,
                SymbolTable *kernels)
      : function(function), plan(plan), kernels(kernels), b(function) {}

  FailureOr<DictionaryAttr> describe();

private:
  /// One way through the function.
  struct Variant {
    Expression when = 1;
    Expression workspaceBytes = 0;
    SmallVector<Attribute> launches;
    /// Whether each of them runs.
    std::vector<Expression> runs;
    /// How often each argument and each buffer has been written.
    DenseMap<Value, unsigned> writes;
  };

  LogicalResult addArgument(Value tensor, StringAttr layout);
  LogicalResult addConstant(arith::ConstantOp constant);
  LogicalResult evaluate(Block &block);
  LogicalResult evaluate(Operation *op);
  LogicalResult evaluateArithmetic(Operation *op);
  LogicalResult evaluateSlice(tensor::ExtractSliceOp view);
  LogicalResult evaluateIf(scf::IfOp branch);
  LogicalResult evaluateDispatch(DispatchOp dispatch);
  LogicalResult evaluateKernel(KernelOp kernel);
  LogicalResult recordWrites(KernelOp kernel);
  LogicalResult checkResults(func::ReturnOp result);
  LogicalResult checkLength(Value value) const;
  bool isOverwritten(const SymbolicTensor &tensor) const;
  SmallVector<Expression, 3> evaluateSizes(ShapedType type,
                                           ValueRange dynamicSizes);
  void evaluateCast(tensor::CastOp view);
  void evaluateExpand(tensor::ExpandShapeOp view);
  void evaluateCollapse(tensor::CollapseShapeOp view);
  void evaluateWorkspace(WorkspaceOp workspace);
  void require(const Expression &condition, StringRef message);

  StringAttr str(const Expression &expression) {
    return b.getStringAttr(expression.str());
  }

  func::FuncOp function;
  WorkspacePlan &plan;
  SymbolTable *kernels;
  Builder b;

  DenseMap<Value, Expression> scalars;
  DenseMap<Value, SymbolicTensor> tensors;
  /// What the enclosing `scf.if`s ask for.
  Expression guard = 1;
  /// The variant being evaluated, and those that a dispatch has finished.
  Variant current;
  SmallVector<Variant> finished;
  /// Of the dispatches that make no variants: the sizes that they serve, and
  /// the workspace that each of their regions needs.
  SmallVector<Expression> ranges = {1}, scratchBytes;

  /// The function's, and then the constants.
  SmallVector<NamedAttrList> arguments;
  DenseMap<Attribute, Value> constants;
  /// The arguments that a kernel may read before the previous one has ended.
  DenseSet<unsigned> readEarly;
  SetVector<Attribute> preconditions;
  SmallVector<Expression> operations;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_HOSTTOLAUNCH_HOSTEVALUATOR_H
