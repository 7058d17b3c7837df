//===- Variables.cpp - State that loops carry -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// While a pass runs, a variable is an `llvm.alloca`. Upstream's mem2reg does
// not look into regions, so the pass's end replaces those itself.
//
//===----------------------------------------------------------------------===//

#include "Machine/Variables.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Variable::Variable(ImplicitLocOpBuilder &b, Type type)
    : type(type ? type : b.getI32Type()) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(getEnclosing<KernelOp>(b).getBody());
  cell = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                this->type, Int(b, 1));
  // Without a first value, its register may have a single assignment. ptxas
  // then confuses a copy from a loop's last iteration with the current value.
  set(b, arith::ConstantOp::create(b, b.getZeroAttr(this->type)));
}

Int Variable::get(ImplicitLocOpBuilder &b) const {
  return {b, LLVM::LoadOp::create(b, type, cell)};
}

void Variable::set(ImplicitLocOpBuilder &b, Value value) const {
  LLVM::StoreOp::create(b, value, cell);
}

namespace {
/// The value that each variable has at some point.
using Values = DenseMap<Value, Value>;

class Threader {
public:
  explicit Threader(ArrayRef<LLVM::AllocaOp> cells);

  LogicalResult visit(Block &block, Values &values);

private:
  LogicalResult visit(scf::ForOp loop, ArrayRef<Value> assigned,
                      Values &values);
  LogicalResult visit(scf::IfOp branch, ArrayRef<Value> assigned,
                      Values &values);
  LogicalResult visitRegions(Operation *op, const Values &values);

  /// For each op that holds an access, the variables that it assigns.
  DenseMap<Operation *, SetVector<Value>> assignments;
};
} // namespace

Threader::Threader(ArrayRef<LLVM::AllocaOp> cells) {
  for (LLVM::AllocaOp cell : cells)
    for (Operation *access : cell->getUsers())
      for (Operation *op = access; op != cell->getParentOp();
           op = op->getParentOp())
        if (SetVector<Value> &assigned = assignments[op];
            isa<LLVM::StoreOp>(access))
          assigned.insert(cell);
}

static SmallVector<Value> lookUp(const Values &values, ArrayRef<Value> cells) {
  return llvm::map_to_vector(cells,
                             [&](Value cell) { return values.at(cell); });
}

static void assign(Values &values, ArrayRef<Value> cells, ValueRange last) {
  for (auto [cell, value] :
       llvm::zip_equal(cells, last.take_back(cells.size())))
    values[cell] = value;
}

LogicalResult Threader::visit(scf::ForOp loop, ArrayRef<Value> assigned,
                              Values &values) {
  IRRewriter rewriter(loop);
  loop = cast<scf::ForOp>(**loop.replaceWithAdditionalIterOperands(
      rewriter, lookUp(values, assigned),
      /*replaceInitOperandUsesInLoop=*/false));
  assign(values, assigned, loop.getRegionIterArgs());
  if (failed(visit(*loop.getBody(), values)))
    return failure();
  Operation *yield = loop.getBody()->getTerminator();
  yield->setOperands(yield->getNumOperands() - assigned.size(), assigned.size(),
                     lookUp(values, assigned));
  assign(values, assigned, loop.getResults());
  return success();
}

LogicalResult Threader::visit(scf::IfOp branch, ArrayRef<Value> assigned,
                              Values &values) {
  ImplicitLocOpBuilder b(branch.getLoc(), branch);
  auto types = llvm::to_vector_of<Type>(branch.getResultTypes());
  for (Value value : lookUp(values, assigned))
    types.push_back(value.getType());
  auto longer = scf::IfOp::create(b, types, branch.getCondition());
  for (auto [side, old] :
       llvm::zip(longer->getRegions(), branch->getRegions())) {
    side.takeBody(old);
    scf::IfOp::ensureTerminator(side, b, b.getLoc());
    Values inside = values;
    if (failed(visit(side.front(), inside)))
      return failure();
    Operation *yield = side.front().getTerminator();
    yield->insertOperands(yield->getNumOperands(), lookUp(inside, assigned));
  }
  assign(values, assigned, longer.getResults());
  branch->replaceAllUsesWith(longer.getResults().drop_back(assigned.size()));
  branch.erase();
  return success();
}

LogicalResult Threader::visitRegions(Operation *op, const Values &values) {
  for (Region &region : op->getRegions())
    for (Block &block : region)
      if (Values inside = values; failed(visit(block, inside)))
        return failure();
  return success();
}

LogicalResult Threader::visit(Block &block, Values &values) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto found = assignments.find(&op);
    if (found == assignments.end())
      continue;
    // The op may be erased, and another take its address.
    SmallVector<Value> assigned = found->second.takeVector();
    assignments.erase(found);
    LogicalResult result = success();
    if (auto load = dyn_cast<LLVM::LoadOp>(op)) {
      load.replaceAllUsesWith(values.at(load.getAddr()));
      load.erase();
    } else if (auto store = dyn_cast<LLVM::StoreOp>(op)) {
      values[store.getAddr()] = store.getValue();
      store.erase();
    } else if (assigned.empty() || isa<WarpSpecializeOp, RoleOp>(op)) {
      result = visitRegions(&op, values);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      result = visit(loop, assigned, values);
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      result = visit(branch, assigned, values);
    } else {
      result = op.emitOpError(
          "cannot carry state: run fp8gemm-lower-tile-loop first");
    }
    if (failed(result))
      return failure();
  }
  return success();
}

LogicalResult fp8gemm::threadVariables(KernelOp kernel) {
  auto cells = llvm::to_vector(kernel.getOps<LLVM::AllocaOp>());
  Values values;
  if (failed(Threader(cells).visit(*kernel.getBody(), values)))
    return failure();
  for (LLVM::AllocaOp cell : cells)
    cell.erase();
  return success();
}
