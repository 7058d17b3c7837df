//===- MapElementwise.cpp - Kernels for what no matmul absorbs ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ScalarBuilder.h"
#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_MAPELEMENTWISEPASS
#include "fp8gemm/Conversion/Linalg/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Computes a matrix, or a stack of them, from the tensors that its elementwise
/// producers start from.
class MapBuilder : ScalarBuilder {
public:
  /// `matrix` is a view of the result of `root`. Unless it `reachesFar`, that
  /// op and moves are all that it computes.
  MapBuilder(Value matrix, Operation *root, bool reachesFar, Refusal &refuse)
      : ScalarBuilder(root->getLoc(), getTensorType(matrix).getRank(), {}, 0,
                      refuse),
        matrix(matrix), root(root), reachesFar(reachesFar) {}

  FailureOr<MapOp> build(Value destination);

private:
  FailureOr<Value> emitElement(const Term &term, int depth) override;

  Value matrix;
  Operation *root;
  bool reachesFar;
};
} // namespace

FailureOr<Value> MapBuilder::emitElement(const Term &term, int depth) {
  Value source = term.element.source;
  bool isOwn = source == matrix || source.getDefiningOp() == root;
  std::optional<Definition> definition = terms.define(term);
  // A region cannot round to 8 bits, but it can follow their moves.
  bool isMove = definition && !definition->result->op;
  if (definition &&
      (isOwn || (depth < kMaxInputDepth &&
                 (isMove || (reachesFar && !isQuantizedElement(term.type))))))
    return emitDefinition(*definition, depth + (isOwn || isMove ? 0 : 1));
  if (isOwn)
    return refuse("its indexing maps or its sizes are too irregular");
  if (isIndexElement(term.type) || !isMatrixElement(term.type) ||
      isNumber(source))
    return refuse(
        "an input must be a tensor of floats or of i8, but one is {0}",
        source.getType());
  return addInput(term);
}

FailureOr<MapOp> MapBuilder::build(Value destination) {
  if (failed(emitResult(matrix)) || failed(finishRegion()))
    return failure();
  b.setInsertionPointAfterValue(matrix);
  auto views = llvm::map_to_vector(
      inputs, [&](const Term *input) { return viewInput(*input)->build(b); });
  Value init = buildWithRank(b, destination, getTensorType(matrix).getRank());
  auto map = MapOp::create(b, init.getType(), views, init);
  map.getFunction().takeBody(region);
  return map;
}

/// An argument that `op` is computed into stays its destination, unless it is
/// also read.
static Value chooseDestination(ImplicitLocOpBuilder &b, Operation *op) {
  Value result = op->getResult(0);
  if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    OpOperand *init = structured.getDpsInitOperand(0);
    if (isa<BlockArgument>(init->get()) && init->get().hasOneUse() &&
        !structured.payloadUsesValueFromOperand(init))
      return init->get();
  }
  return buildEmptyLike(b, result, getElementTypeOrSelf(result));
}

static LogicalResult replaceWithMap(Operation *op, Refusal &refuse) {
  Value result = op->getResult(0);
  SmallVector<OpOperand *> uses =
      llvm::to_vector(llvm::make_pointer_range(result.getUses()));
  ImplicitLocOpBuilder b(op->getLoc(), op);
  // With more dimensions, the leading ones are rows, or else they count
  // matrices.
  for (int64_t rank : {2, 3})
    for (bool reachesFar : {true, false}) {
      if (rank == 3 && getTensorType(result).getRank() < 3)
        return failure();
      b.setInsertionPointAfter(op);
      Value destination = chooseDestination(b, op);
      Value matrix = buildWithRank(b, result, rank);
      if (matrix == result)
        matrix = tensor::CastOp::create(b, result.getType(), result);
      FailureOr<MapOp> map =
          MapBuilder(matrix, op, reachesFar, refuse).build(destination);
      if (failed(map))
        continue;
      b.setInsertionPointAfter(*map);
      Value reshaped = buildReshape(b, *map, result);
      if (!reshaped)
        return refuse("it has too many dynamic sizes");
      for (OpOperand *use : uses)
        use->set(reshaped);
      return success();
    }
  return failure();
}

/// A transposition of rows and columns moves no data.
static bool replaceWithView(linalg::TransposeOp op) {
  ArrayRef<int64_t> order = op.getPermutation();
  Value result = op->getResult(0);
  auto onlyReads = [](OpOperand &use) {
    auto user = dyn_cast<DestinationStyleOpInterface>(use.getOwner());
    return user ? !user.isDpsInit(&use)
                : isa<tensor::DimOp, tensor::ExpandShapeOp>(use.getOwner());
  };
  if ((order != ArrayRef<int64_t>{1, 0} &&
       order != ArrayRef<int64_t>{0, 2, 1}) ||
      transposeType(op.getInput().getType()) != result.getType() ||
      !llvm::all_of(result.getUses(), onlyReads))
    return false;
  ImplicitLocOpBuilder b(op.getLoc(), op);
  result.replaceAllUsesWith(TransposedOp::create(b, op.getInput()));
  return true;
}

/// Whether its elements reach anything but dead ops.
static bool isNeeded(Operation *op, DenseMap<Operation *, bool> &known) {
  if (auto found = known.find(op); found != known.end())
    return found->second;
  bool needed = !wouldOpBeTriviallyDead(op) ||
                llvm::any_of(op->getUsers(), [&](Operation *user) {
                  return !isa<tensor::DimOp>(user) && isNeeded(user, known);
                });
  return known[op] = needed;
}

/// From the last op to the first, so that each takes in what only it needs.
static void mapElementwise(Block &block) {
  SmallVector<Operation *> pending = llvm::filter_to_vector(
      llvm::make_pointer_range(block), [](Operation *op) {
        return isElementwise(op) && op->getNumResults() == 1;
      });
  for (Operation *op : llvm::reverse(pending)) {
    if (DenseMap<Operation *, bool> known; !isNeeded(op, known))
      continue;
    Refusal refuse;
    auto transpose = dyn_cast<linalg::TransposeOp>(op);
    if (!(transpose && replaceWithView(transpose)) &&
        failed(replaceWithMap(op, refuse)))
      emitRemark(op->getLoc())
          << "this " << op->getName() << " is left alone: " << refuse.reason;
  }
  for (auto transpose : llvm::to_vector(block.getOps<linalg::TransposeOp>()))
    if (transpose.hasPureTensorSemantics())
      replaceWithView(transpose);
  eraseUnusedOps(block);
}

namespace {
struct MapElementwise : fp8gemm::impl::MapElementwisePassBase<MapElementwise> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (!function.isExternal() &&
          llvm::any_of(function.front(),
                       llvm::IsaPred<MatmulOp, MoeOp, QuantizeOp, PackScalesOp,
                                     CompressOp>))
        mapElementwise(function.front());
  }
};
} // namespace
