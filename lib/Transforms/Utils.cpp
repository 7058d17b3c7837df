//===- Utils.cpp - What the passes share ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Transforms/Utils.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

FailureOr<Schedule> fp8gemm::getKernelSchedule(Operation *op) {
  auto kernel = op->getParentOfType<KernelOp>();
  if (!kernel || !kernel.getSchedule())
    return op->emitOpError("must be in a kernel that has a schedule");
  return *kernel.getSchedule();
}

FailureOr<PlanAttr> fp8gemm::getKernelPlan(Operation *op) {
  auto kernel = op->getParentOfType<KernelOp>();
  if (!kernel || !kernel.getPlan())
    return op->emitOpError("must be in a kernel that has a plan");
  return kernel.getPlanAttr();
}

bool fp8gemm::holds(Operation *root, function_ref<bool(Operation *)> matches) {
  return root
      ->walk([&](Operation *op) {
        return matches(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

bool fp8gemm::isIndexArithmetic(Operation &op) {
  return op.getNumRegions() == 0 && op.getNumResults() == 1 && isPure(&op) &&
         isa<IntegerType, MatrixType>(op.getResultTypes()[0]);
}

Block *fp8gemm::cloneEmptyLoop(ImplicitLocOpBuilder &b, Operation &loop,
                               IRMapping &mapping) {
  if (auto steps = dyn_cast<scf::ForOp>(loop)) {
    auto copy =
        scf::ForOp::create(b, mapping.lookupOrDefault(steps.getLowerBound()),
                           mapping.lookupOrDefault(steps.getUpperBound()),
                           mapping.lookupOrDefault(steps.getStep()));
    mapping.map(steps.getInductionVar(), copy.getInductionVar());
    return copy.getBody();
  }
  Block &copy =
      b.cloneWithoutRegions(loop, mapping)->getRegion(0).emplaceBlock();
  for (BlockArgument argument : loop.getRegion(0).getArguments())
    mapping.map(argument,
                copy.addArgument(argument.getType(), argument.getLoc()));
  return &copy;
}

Int::Int(ImplicitLocOpBuilder &builder, int64_t constant, Type type)
    : builder(&builder),
      value(arith::ConstantOp::create(
          builder, builder.getIntegerAttr(type ? type : builder.getI32Type(),
                                          constant))) {}

Int Int::select(Value x, Value y) const {
  return {*builder, builder->createOrFold<arith::SelectOp>(value, x, y)};
}

Int Int::resize(unsigned bits) const {
  Type type = builder->getIntegerType(bits);
  if (type == value.getType())
    return *this;
  if (bits > value.getType().getIntOrFloatBitWidth())
    return {*builder, builder->createOrFold<arith::ExtUIOp>(type, value)};
  return {*builder, builder->createOrFold<arith::TruncIOp>(type, value)};
}

Int fp8gemm::getSize(ImplicitLocOpBuilder &b, Value tensor, int64_t dimension) {
  return {b, b.createOrFold<tensor::DimOp>(tensor, dimension)};
}

void fp8gemm::require(ImplicitLocOpBuilder &b, Value condition,
                      const Twine &message) {
  if (!matchPattern(condition, m_One()))
    cf::AssertOp::create(b, condition, message.str());
}

void fp8gemm::require(ImplicitLocOpBuilder &b, const SizeRelation &relation) {
  Int blocks = getSize(b, relation.blocks.tensor, relation.blocks.dimension);
  if (relation.block == kWholeExtent)
    return require(b, blocks == relation.factor, relation.message);
  Int whole = getSize(b, relation.whole.tensor, relation.whole.dimension);
  require(b, blocks == whole.ceilDiv(relation.block) * relation.factor,
          relation.message);
}

bool fp8gemm::isInWorkspace(Value tensor) {
  auto writer = tensor.getDefiningOp<DestinationStyleOpInterface>();
  auto buffer = writer ? writer.getTiedOpOperand(cast<OpResult>(tensor))
                             ->get()
                             .getDefiningOp<WorkspaceOp>()
                       : nullptr;
  return buffer && !buffer.getDense();
}

Value fp8gemm::alignIfNeeded(ImplicitLocOpBuilder &b, Value operand) {
  if (isInWorkspace(operand))
    return operand;
  auto branch =
      scf::IfOp::create(b, operand.getType(), IsAlignedOp::create(b, operand),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, operand);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, AlignOp::create(b, operand).getResult());
  return branch.getResult(0);
}

void fp8gemm::eraseQuantizer(DestinationStyleOpInterface quantizer) {
  quantizer->replaceAllUsesWith(quantizer.getDpsInits());
  quantizer.erase();
}

void fp8gemm::emitIf(ImplicitLocOpBuilder &b, Value condition,
                     function_ref<void()> then,
                     function_ref<void()> otherwise) {
  auto branch = scf::IfOp::create(b, condition, static_cast<bool>(otherwise));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    b.setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

void fp8gemm::emitFor(ImplicitLocOpBuilder &b, Value begin, Value end,
                      Value step, function_ref<void(Int)> body) {
  auto loop = scf::ForOp::create(b, begin, end, step);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  body(Int(b, loop.getInductionVar()));
}

SmallVector<Value>
fp8gemm::emitChoice(ImplicitLocOpBuilder &b, Value condition,
                    function_ref<SmallVector<Value>()> then,
                    function_ref<SmallVector<Value>()> otherwise) {
  auto branch = scf::IfOp::create(
      b, condition,
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, then()); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, otherwise()); });
  return branch.getResults();
}

Int fp8gemm::getWarpId(ImplicitLocOpBuilder &b) {
  auto role = getEnclosing<RoleOp>(b);
  return Int(b, WarpIdOp::create(b)) - (role ? role.getFirstWarp() : 0);
}

ResultRange
fp8gemm::emitDispatch(ImplicitLocOpBuilder &b, Value size, TypeRange types,
                      ArrayRef<SizeRanges> ranges,
                      function_ref<SmallVector<Value>(size_t)> body) {
  auto lists =
      llvm::map_to_vector(ranges, [&](const SizeRanges &own) -> Attribute {
        SmallVector<int64_t> bounds;
        for (SizeRange range : own)
          bounds.append({range.begin, range.end});
        return b.getDenseI64ArrayAttr(bounds);
      });
  auto dispatch =
      DispatchOp::create(b, types, size, b.getArrayAttr(lists), ranges.size());
  OpBuilder::InsertionGuard guard(b);
  for (auto [i, region] : llvm::enumerate(dispatch.getVariants())) {
    b.createBlock(&region);
    YieldOp::create(b, body(i));
  }
  return dispatch->getResults();
}
