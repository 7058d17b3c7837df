//===- HostEvaluator.cpp - Run a host function on formulas ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "HostToLaunch/HostEvaluator.h"

#include "HostToLaunch/SizeArithmetic.h"
#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Transforms/Constants.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult HostEvaluator::addArgument(Value tensor, StringAttr layout) {
  if (isNumber(tensor)) {
    tensors[tensor].argumentNumber = arguments.size();
    arguments.emplace_back().append("type", b.getStringAttr("number"));
    return success();
  }
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  Type element = getElementTypeOrSelf(tensor);
  if (!type || type.getRank() > FP8GEMM_MAX_RANK || !isMatrixElement(element))
    return emitError(tensor.getLoc()) << "a compiled function takes only "
                                         "f32 numbers, and operands, scales, "
                                         "groups and results up to rank 5, not "
                                      << tensor.getType();

  auto shape =
      llvm::map_to_vector(type.getShape(), [&](int64_t size) -> Attribute {
        if (ShapedType::isDynamic(size))
          return b.getUnitAttr();
        return b.getI64IntegerAttr(size);
      });
  tensors[tensor] = SymbolicTensor::argument(arguments.size(), type);
  tensors[tensor].memory = tensor;
  NamedAttrList &argument = arguments.emplace_back();
  argument.append("type", b.getStringAttr(llvm::formatv("{0}", element)));
  argument.append("shape", b.getArrayAttr(shape));
  argument.append("layout",
                  layout ? layout
                         : b.getStringAttr(stringifyLayout(Layout::Rows)));
  return success();
}

LogicalResult HostEvaluator::addConstant(arith::ConstantOp constant) {
  auto [known, isNew] = constants.try_emplace(constant.getValue(), constant);
  if (!isNew) {
    tensors[constant] = tensors.lookup(known->second);
    return success();
  }
  if (failed(addArgument(constant, /*layout=*/nullptr)))
    return failure();
  FailureOr<std::string> bytes = getConstantBytes(constant);
  if (failed(bytes))
    return failure();
  arguments.back().erase("layout");
  arguments.back().append("value", b.getStringAttr(llvm::toHex(*bytes)));
  return success();
}

void HostEvaluator::require(const Expression &condition, StringRef message) {
  Expression holds = (guard & current.when) == 0 | condition;
  if (!holds.is(1))
    preconditions.insert(
        b.getDictionaryAttr({{"holds", str(holds.assumeWorkspace(true))},
                             {"message", b.getStringAttr(message)}}));
}

LogicalResult HostEvaluator::evaluateIf(scf::IfOp branch) {
  Expression condition = scalars[branch.getCondition()];
  Expression outer = guard;
  for (auto [region, holds] :
       {std::pair(&branch.getThenRegion(), condition),
        std::pair(&branch.getElseRegion(), condition == 0)}) {
    guard = outer & holds;
    if (!region->empty() && failed(evaluate(region->front())))
      return failure();
  }
  guard = outer;

  for (OpResult result : branch.getResults()) {
    Value x = branch.thenYield().getOperand(result.getResultNumber());
    Value y = branch.elseYield().getOperand(result.getResultNumber());
    if (!tensors.contains(x))
      return branch.emitOpError("may give only tensors in a compiled function");
    if (tensors.at(x).argumentNumber && tensors.at(y).argumentNumber)
      return branch.emitOpError(
          "may not choose between arguments in a compiled function");
    SymbolicTensor merged =
        SymbolicTensor::select(condition, tensors.at(x), tensors.at(y));
    tensors[result] = merged;
  }
  return success();
}

/// Whether the op holds the function's last kernels, and no other dispatch
/// comes before it.
static bool isOnlyChoice(DispatchOp dispatch) {
  auto launches = [](Operation &op) {
    return holds(&op, llvm::IsaPred<KernelOp>);
  };
  Block *block = dispatch->getBlock();
  int64_t choices = 0;
  block->walk([&](DispatchOp) { ++choices; });
  return isa<func::FuncOp>(dispatch->getParentOp()) && choices == 1 &&
         std::none_of(std::next(dispatch->getIterator()), block->end(),
                      launches);
}

/// The same sizes in as few ranges as can be.
static SizeRanges unite(ArrayRef<SizeRanges> lists) {
  std::map<int64_t, int64_t> ends;
  for (const SizeRanges &list : lists)
    for (SizeRange range : list)
      ends[range.begin] = range.end;
  SizeRanges united;
  for (auto [begin, end] : ends) {
    if (united.empty() || united.back().end != begin)
      united.push_back({begin, end});
    united.back().end = end;
  }
  return united;
}

/// The regions of a function's only choice become its variants, so that a call
/// looks at no other's launches. With several choices, each launch has a
/// condition instead.
LogicalResult HostEvaluator::evaluateDispatch(DispatchOp dispatch) {
  Expression size = scalars[dispatch.getSize()], outer = guard;
  SmallVector<SizeRanges> served = dispatch.getRanges();
  auto isWithin = [&](const SizeRanges &own) {
    return Expression::join("or",
                            llvm::map_to_vector(own, [&](SizeRange range) {
                              return (range.begin <= size) & (size < range.end);
                            }));
  };
  bool makesVariants = isOnlyChoice(dispatch);
  Variant common = current;
  for (auto [i, region] : llvm::enumerate(dispatch.getVariants())) {
    Expression applies = isWithin(served[i]);
    if (makesVariants) {
      current = common;
      current.when = common.when & applies;
      current.workspaceBytes = plan.getBytes(&region);
    } else {
      current.runs = common.runs;
      current.writes = common.writes;
      guard = outer & applies;
      if (Expression own = plan.getBytes(&region);
          own.str() != plan.getBytes().str())
        scratchBytes.push_back(own);
    }
    if (failed(evaluate(region.front())))
      return failure();
    if (makesVariants)
      finished.push_back(current);
    for (auto [result, yielded] :
         llvm::zip(dispatch.getResults(), region.front().back().getOperands()))
      tensors[result] = tensors.lookup(yielded);
  }
  guard = outer;
  current.when = common.when;
  if (makesVariants)
    return success();

  ranges.push_back(outer == 0 | isWithin(unite(served)));
  current.runs = common.runs;
  for (Value result : dispatch.getResults())
    tensors[result].launches = current.runs.size();
  return success();
}

bool HostEvaluator::isOverwritten(const SymbolicTensor &tensor) const {
  return tensor.memory &&
         tensor.version != current.writes.lookup(tensor.memory);
}

/// A kernel writes in place, which keeps the meaning of tensors only if nothing
/// else needs the old contents.
LogicalResult HostEvaluator::recordWrites(KernelOp kernel) {
  for (auto [result, init] :
       llvm::zip(kernel.getResults(), kernel.getInits())) {
    SymbolicTensor written = tensors[init];
    if (written.isSlice)
      return emitError(kernel.getLoc(),
                       "a compiled function cannot write to a slice");
    if (written.argumentNumber &&
        (written.isChosen || kernel->getParentOfType<scf::IfOp>()))
      return emitError(
          kernel.getLoc(),
          "a compiled function must write its results unconditionally");
    ++written.version;
    ++current.writes[written.memory];
    written.launches = current.runs.size();
    tensors[result] = written;
  }
  auto isGone = [&](Value tensor) { return isOverwritten(tensors[tensor]); };
  if (llvm::any_of(kernel.getInputs(), isGone) ||
      llvm::any_of(kernel.getResults(), isGone))
    return emitError(
        kernel.getLoc(),
        "the result is written in place, so it cannot also be an input");
  return success();
}

/// The regions of a dispatch do the same arithmetic, so only one counts.
static bool isInLastRegion(KernelOp kernel) {
  auto dispatch = kernel->getParentOfType<DispatchOp>();
  return !dispatch ||
         dispatch.getVariants().back().isAncestor(kernel->getParentRegion());
}

LogicalResult HostEvaluator::evaluateKernel(KernelOp kernel) {
  if (!kernel.getGrid())
    return kernel.emitOpError("must be lowered to the machine level first");
  std::vector<SymbolicTensor> matrices;
  for (BlockArgument argument : kernel.getBody()->getArguments()) {
    SymbolicTensor &matrix =
        matrices.emplace_back(tensors[kernel.getTensor(argument)]);
    if (!matrix.memory && !matrix.argumentNumber)
      return emitError(kernel.getLoc(),
                       "a compiled function cannot read a tensor.empty");
    // Any launch since the writer's will do, so the last few are enough to ask.
    constexpr size_t kAsked = 8;
    matrix.isSettled = Expression::join(
        "or",
        ArrayRef(current.runs).drop_front(matrix.launches).take_back(kAsked));
  }
  current.runs.push_back(guard & (0 < scalars[kernel.getGrid()]));
  if (failed(recordWrites(kernel)))
    return failure();

  if (!kernels) {
    SmallVector<Operation *> used;
    for (const SymbolicTensor &matrix : matrices)
      llvm::append_range(used, matrix.buffers);
    plan.addKernel(used);
    return success();
  }

  kernel.walk([&](IsUnwrittenOp query) {
    auto matrix = dyn_cast<BlockArgument>(query.getMatrix());
    if (matrix && matrices[matrix.getArgNumber()].argumentNumber)
      readEarly.insert(*matrices[matrix.getArgNumber()].argumentNumber);
  });
  FailureOr<NamedAttrList> launch =
      outlineKernel(kernel, matrices, function.getName(), *kernels);
  if (failed(launch))
    return failure();
  launch->append("when", str(guard));
  launch->append("grid", str(scalars[kernel.getGrid()]));
  current.launches.push_back(b.getDictionaryAttr(*launch));
  if (kernel.getOperations() && isInLastRegion(kernel))
    operations.push_back(scalars[kernel.getOperations()]);
  return success();
}

LogicalResult HostEvaluator::evaluateArithmetic(Operation *op) {
  std::optional<Expression> value;
  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    ArrayRef<Expression> sizes = tensors[dim.getSource()].sizes;
    if (std::optional<int64_t> dimension = dim.getConstantIndex();
        dimension >= 0 && dimension < llvm::size(sizes))
      value = sizes[*dimension];
  } else {
    value = evaluateScalarOp(
        op, llvm::map_to_vector(op->getOperands(), [&](Value operand) {
          return scalars.lookup(operand);
        }));
  }
  if (!value)
    return op->emitOpError(
        "cannot be compiled: beside fp8gemm's ops, a function may "
        "hold only constants, tensor.empty, views and arithmetic on sizes");
  scalars[op->getResult(0)] = *value;
  return success();
}

LogicalResult HostEvaluator::checkResults(func::ReturnOp result) {
  DenseSet<Value> returned;
  for (Value value : result.getOperands())
    if (const SymbolicTensor &tensor = tensors[value];
        tensor.argumentNumber && tensor.version != 0 && !tensor.isChosen &&
        !isOverwritten(tensor))
      returned.insert(tensor.memory);
  size_t written = llvm::count_if(llvm::make_first_range(current.writes),
                                  llvm::IsaPred<BlockArgument>);
  if (returned.size() != result.getNumOperands() || returned.size() != written)
    return emitError(result.getLoc(),
                     "a compiled function must return only "
                     "results of its ops, and each of them once");
  return success();
}

LogicalResult HostEvaluator::evaluate(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case([&](tensor::EmptyOp empty) {
        SymbolicTensor &tensor = tensors[empty];
        tensor.sizes = evaluateSizes(empty.getType(), empty.getDynamicSizes());
        tensor.strides.assign(tensor.sizes.size(), 0);
        return success();
      })
      .Case([&](arith::ConstantOp constant) {
        return isa<TensorType>(constant.getType())
                   ? addConstant(constant)
                   : evaluateArithmetic(constant);
      })
      .Case([&](scf::IfOp branch) { return evaluateIf(branch); })
      .Case([&](DispatchOp dispatch) { return evaluateDispatch(dispatch); })
      .Case([&](KernelOp kernel) { return evaluateKernel(kernel); })
      .Case([&](func::ReturnOp result) { return checkResults(result); })
      .Case<scf::YieldOp, YieldOp>([](Operation *) { return success(); })
      .Case([&](cf::AssertOp assertion) {
        require(scalars[assertion.getArg()], assertion.getMsg());
        return success();
      })
      .Case([&](WorkspaceOp workspace) {
        evaluateWorkspace(workspace);
        return success();
      })
      .Case([&](tensor::ExpandShapeOp view) {
        evaluateExpand(view);
        return success();
      })
      .Case([&](tensor::CollapseShapeOp view) {
        evaluateCollapse(view);
        return success();
      })
      .Case([&](tensor::CastOp view) {
        evaluateCast(view);
        return success();
      })
      .Case([&](tensor::ExtractSliceOp view) { return evaluateSlice(view); })
      .Case([&](TransposedOp view) {
        tensors[view] = tensors.lookup(view.getSource()).transpose();
        return success();
      })
      .Case([&](IsAlignedOp query) {
        scalars[query] = tensors[query.getSource()].isAligned();
        return success();
      })
      .Case([&](HasWorkspaceOp query) {
        scalars[query] = Expression::hasWorkspace();
        return success();
      })
      .Case([&](SmCountOp count) {
        scalars[count] = Expression::variable("sm_count");
        return success();
      })
      .Default([&](Operation *other) { return evaluateArithmetic(other); });
}

/// An expression spells out its operands, so each op can double its length.
LogicalResult HostEvaluator::checkLength(Value value) const {
  constexpr size_t kMaxLength = 65536;
  SymbolicTensor tensor = tensors.lookup(value);
  SmallVector<Expression> parts = {scalars.lookup(value), tensor.address,
                                   tensor.knownAlignment.value_or(0)};
  parts.append(tensor.sizes);
  parts.append(tensor.strides);
  if (llvm::all_of(parts, [](const Expression &part) {
        return part.str().size() <= kMaxLength;
      }))
    return success();
  return emitError(value.getLoc())
         << "a compiled function's formula for a size or a stride may have at "
            "most "
         << kMaxLength << " characters: simplify what leads to this op";
}

LogicalResult HostEvaluator::evaluate(Block &block) {
  for (Operation &op : block) {
    if (failed(evaluate(&op)))
      return failure();
    for (Value result : op.getResults())
      if (failed(checkLength(result)))
        return failure();
  }
  return success();
}

FailureOr<DictionaryAttr> HostEvaluator::describe() {
  for (BlockArgument argument : function.getArguments())
    if (failed(addArgument(
            argument, function.getArgAttrOfType<StringAttr>(
                          argument.getArgNumber(),
                          FP8GemmDialect::LayoutAttrHelper::getNameStr()))))
      return failure();
  scratchBytes = {plan.getBytes()};
  if (failed(evaluate(function.front())))
    return failure();
  if (finished.empty()) {
    current.when = Expression::join("and", ranges);
    current.workspaceBytes = Expression::join("max", scratchBytes);
    finished.push_back(current);
  }

  SmallVector<Attribute> described;
  for (auto [number, argument] : llvm::enumerate(arguments)) {
    if (argument.get("layout")) {
      bool isWritten = current.writes.lookup(function.getArgument(number)) != 0;
      argument.append("written", b.getBoolAttr(isWritten));
      argument.append("constant", b.getBoolAttr(readEarly.contains(number)));
    }
    described.push_back(b.getDictionaryAttr(argument));
  }
  auto variants =
      llvm::map_to_vector(finished, [&](const Variant &variant) -> Attribute {
        StringAttr most = str(variant.workspaceBytes.assumeWorkspace(true)),
                   least = str(variant.workspaceBytes.assumeWorkspace(false));
        NamedAttrList fields(ArrayRef<NamedAttribute>{
            {"when", str(variant.when)},
            {"workspace_bytes", most},
            {"launches", b.getArrayAttr(variant.launches)}});
        if (least != most)
          fields.append("needed_workspace_bytes", least);
        return b.getDictionaryAttr(fields);
      });
  NamedAttrList fields(ArrayRef<NamedAttribute>{
      {"name", function.getNameAttr()},
      {"arguments",
       b.getArrayAttr(ArrayRef(described).drop_back(constants.size()))},
      {"operations", str(Expression::join("add", operations))},
      {"preconditions", b.getArrayAttr(preconditions.getArrayRef())},
      {"variants", b.getArrayAttr(variants)}});
  if (!constants.empty())
    fields.append("constants", b.getArrayAttr(ArrayRef(described).take_back(
                                   constants.size())));
  return b.getDictionaryAttr(fields);
}
