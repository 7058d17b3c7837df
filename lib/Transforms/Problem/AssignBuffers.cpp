//===- AssignBuffers.cpp - Where each result goes -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_ASSIGNBUFFERSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static bool isReshape(Operation *op) {
  return isa_and_present<tensor::CastOp, tensor::CollapseShapeOp,
                         tensor::ExpandShapeOp>(op);
}

static bool isConstant(Value tensor) {
  return tensor.getDefiningOp<arith::ConstantOp>();
}

static Value skipReshapes(Value tensor) {
  while (isReshape(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// The `outs` from which one of our ops computes `tensor`; null if none does.
static OpOperand *findInit(Value tensor) {
  auto writer = tensor.getDefiningOp<DestinationStyleOpInterface>();
  return writer && isa<FP8GemmDialect>(writer->getDialect())
             ? writer.getTiedOpOperand(cast<OpResult>(tensor))
             : nullptr;
}

/// Whether the result depends on what `init` holds.
static bool isRead(OpOperand &init) {
  auto matmul = dyn_cast<MatmulOp>(init.getOwner());
  return matmul && !skipReshapes(init.get()).getDefiningOp<tensor::EmptyOp>() &&
         (matmul.getAccumulate() || matmul.getScatter() ||
          (matmul.getGrouping() && matmul.getGrouping() != Grouping::AlongK));
}

/// Whether `matches` a use of the elements of `tensor`, through any views.
static bool hasUse(Value tensor, function_ref<bool(OpOperand &)> matches) {
  return llvm::any_of(tensor.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tensor::DimOp>(user))
      return false;
    bool isView =
        isReshape(user) || isa<TransposedOp, tensor::ExtractSliceOp>(user);
    return matches(use) || (isView && hasUse(user->getResult(0), matches));
  });
}

/// The `outs` whose memory `tensor` lies in, as ops update it in place.
static OpOperand *findFirstInit(Value tensor) {
  OpOperand *init = findInit(skipReshapes(tensor));
  OpOperand *earlier =
      init && isRead(*init) ? findFirstInit(init->get()) : nullptr;
  return earlier ? earlier : init;
}

static Value buildEmpty(ImplicitLocOpBuilder &b, Value like) {
  return tensor::EmptyOp::create(b, tensor::getMixedSizes(b, b.getLoc(), like),
                                 getElementTypeOrSelf(like));
}

/// Gives `use` a copy of its own, which an `fp8gemm.map` makes.
static LogicalResult giveCopy(OpOperand &use) {
  ImplicitLocOpBuilder b(use.getOwner()->getLoc(), use.getOwner());
  auto type = cast<RankedTensorType>(use.get().getType());
  if (type.getRank() < 2 || type.getRank() > 3 ||
      !(isResultElement(type.getElementType()) ||
        isQuantizedElement(type.getElementType())))
    return emitError(b.getLoc())
           << "a compiled function would have to copy this " << type
           << ", since it is needed twice, and cannot";
  auto copy = MapOp::create(b, type, use.get(), buildEmpty(b, use.get()));
  Block *body =
      b.createBlock(&copy.getFunction(), {}, b.getF32Type(), b.getLoc());
  YieldOp::create(b, body->getArguments());
  use.set(copy);
  return success();
}

/// The matmul that reads scales for each row takes them fastest by columns.
static bool prefersColumns(Value result) {
  return llvm::any_of(result.getUsers(), [&](Operation *user) {
    auto matmul = dyn_cast<MatmulOp>(user);
    return matmul && !matmul.getGather() && matmul.getAScale() == result &&
           !matmul.getAScaleLayout() && matmul.getABlock()->getRows() == 1;
  });
}

static void moveToWorkspace(OpOperand &init, Value result, bool isReshaped) {
  ImplicitLocOpBuilder b(init.getOwner()->getLoc(), init.getOwner());
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), init.get());
  bool isTurned = !isReshaped && prefersColumns(result);
  if (isTurned)
    std::swap(sizes.end()[-2], sizes.back());
  auto buffer = WorkspaceOp::create(b, sizes, getElementTypeOrSelf(result));
  buffer.setDense(isReshaped);
  Value home = isTurned ? Value(TransposedOp::create(b, buffer)) : buffer;
  init.set(b.createOrFold<tensor::CastOp>(result.getType(), home));
}

static void requireSameSizes(ImplicitLocOpBuilder &b, Value given,
                             Value computed) {
  auto type = cast<RankedTensorType>(given.getType());
  for (int64_t i : llvm::seq(type.getRank()))
    if (type.isDynamicDim(i)) {
      Int size = getSize(b, given, i);
      require(b, size == getSize(b, computed, i),
              "a result must have the sizes that the function gives it");
    }
}

/// `argument` in the shape of the source of `reshape`; null if that is unknown.
static Value undoReshape(ImplicitLocOpBuilder &b, Operation *reshape,
                         Value argument) {
  auto type = dyn_cast<RankedTensorType>(reshape->getOperand(0).getType());
  if (!type)
    return nullptr;
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(reshape))
    return tensor::CollapseShapeOp::create(b, type, argument,
                                           expand.getReassociationIndices());
  auto collapse = dyn_cast<tensor::CollapseShapeOp>(reshape);
  if (!collapse)
    return tensor::CastOp::create(b, type, argument);
  FailureOr<SmallVector<OpFoldResult>> sizes =
      tensor::ExpandShapeOp::inferOutputShape(
          b, b.getLoc(), type, collapse.getReassociationIndices(),
          tensor::getMixedSizes(b, b.getLoc(), argument));
  if (failed(sizes))
    return nullptr;
  return tensor::ExpandShapeOp::create(
      b, type, argument, collapse.getReassociationIndices(), *sizes);
}

/// The launcher allocates nothing, so the caller passes the result too.
static LogicalResult moveToNewArgument(func::FuncOp function, OpOperand &init,
                                       OpOperand &returned) {
  unsigned number = function.getNumArguments();
  (void)function.insertArgument(number, returned.get().getType(),
                                /*argAttrs=*/nullptr, returned.get().getLoc());
  ImplicitLocOpBuilder b(init.getOwner()->getLoc(), init.getOwner());
  Value home = function.getArgument(number);
  for (Value tensor = returned.get(); home && findInit(tensor) != &init;) {
    Operation *op = tensor.getDefiningOp();
    home = isReshape(op) ? undoReshape(b, op, home) : home;
    tensor = isReshape(op) ? op->getOperand(0) : findInit(tensor)->get();
  }
  if (!home)
    return emitError(returned.get().getLoc(),
                     "a compiled function cannot tell the sizes of a result "
                     "from this reshape");
  requireSameSizes(b, home, init.get());
  init.set(home);
  b.setInsertionPoint(returned.getOwner());
  requireSameSizes(b, function.getArgument(number), returned.get());
  return success();
}

static SmallVector<OpOperand *> listInits(func::FuncOp function) {
  SmallVector<OpOperand *> inits;
  for (Operation &op : function.front())
    for (Value result : op.getResults())
      if (OpOperand *init = findInit(result))
        inits.push_back(init);
  return inits;
}

static Value getResultOf(OpOperand &init) {
  return cast<DestinationStyleOpInterface>(init.getOwner())
      .getTiedOpResult(&init);
}

/// The argument or the `tensor.empty` that a chain of `outs` starts from.
static Value findOrigin(Value tensor) {
  OpOperand *init = findInit(skipReshapes(tensor));
  return init ? findOrigin(init->get()) : skipReshapes(tensor);
}

static LogicalResult assignBuffers(func::FuncOp function) {
  Operation *exit = function.front().getTerminator();
  auto isReturned = [&](OpOperand &init) {
    return llvm::any_of(exit->getOperands(), [&](Value returned) {
      return findFirstInit(returned) == findFirstInit(getResultOf(init));
    });
  };
  // From the last to the first, so that each knows which later ones are in
  // place.
  SmallVector<OpOperand *> inits = listInits(function);
  for (OpOperand *init : llvm::reverse(inits)) {
    if (!isRead(*init))
      continue;
    Value old = skipReshapes(init->get());
    bool isNeeded = hasUse(old, [&](OpOperand &use) {
      Operation *user = function.front().findAncestorOpInBlock(*use.getOwner());
      return init->getOwner()->isBeforeInBlock(user);
    });
    if ((isNeeded || isConstant(old) ||
         (isa<BlockArgument>(old) && !isReturned(*init))) &&
        failed(giveCopy(*init)))
      return failure();
  }

  DenseSet<OpOperand *> placed;
  DenseSet<Value> taken;
  for (OpOperand &returned : exit->getOpOperands()) {
    OpOperand *init = findFirstInit(returned.get());
    if (!init)
      continue;
    if (placed.contains(init) && failed(giveCopy(returned)))
      return failure();
    init = findFirstInit(returned.get());
    placed.insert(init);
    Value origin = findOrigin(init->get());
    if (!origin.getDefiningOp<tensor::EmptyOp>() && !isConstant(origin) &&
        taken.insert(origin).second) {
      // The ops in between get memory of their own.
      if (origin.getType() == init->get().getType())
        init->set(origin);
      if (!findInit(skipReshapes(init->get())))
        continue;
    }
    if (failed(moveToNewArgument(function, *init, returned)))
      return failure();
  }

  DenseSet<OpOperand *> reshaped;
  for (Operation &op : function.front())
    if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
      reshaped.insert(findFirstInit(op.getOperand(0)));
  for (OpOperand *init : listInits(function)) {
    Value origin = findOrigin(init->get());
    bool isInternal =
        isa_and_present<WorkspaceOp, TransposedOp>(origin.getDefiningOp()) &&
        origin == skipReshapes(init->get());
    if (!placed.contains(init) && !isRead(*init) && !isInternal)
      moveToWorkspace(*init, getResultOf(*init), reshaped.contains(init));
  }
  return success();
}

namespace {
struct AssignBuffers : fp8gemm::impl::AssignBuffersPassBase<AssignBuffers> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() && failed(assignBuffers(function)))
        return signalPassFailure();
  }
};
} // namespace
