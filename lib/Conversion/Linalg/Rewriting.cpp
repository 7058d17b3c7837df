//===- Rewriting.cpp - What the linalg passes share -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Rewriting.h"

#include "fp8gemm/Conversion/Linalg/Passes.h"
#include "fp8gemm/IR/TextLimits.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/Threading.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void fp8gemm::registerLinalgDialect(DialectRegistry &registry) {
  registry.insert<linalg::LinalgDialect>();
}

LogicalResult Refusal::capture(MLIRContext *context,
                               function_ref<LogicalResult()> attempt) {
  uint64_t thread = llvm::get_threadid();
  ScopedDiagnosticHandler handler(context, [&](Diagnostic &diagnostic) {
    // Passes on other threads share the context's handlers.
    if (llvm::get_threadid() != thread)
      return failure();
    reason = diagnostic.str();
    return success();
  });
  return attempt();
}

LogicalResult Refusal::captureParse(StringAttr text,
                                    function_ref<LogicalResult()> parse) {
  if (llvm::Error error = checkText(text))
    return (*this)("{0}", llvm::toString(std::move(error)));
  return capture(text.getContext(), parse);
}

namespace {
/// A constant, an index, or else a dimension of a tensor.
struct Size {
  OpFoldResult known;
  Value tensor = nullptr;
  int64_t dimension = 0;
};
} // namespace

/// Follows a size to where it was first given.
static Size traceSize(Value tensor, int64_t dimension) {
  while (true) {
    RankedTensorType type = getTensorType(tensor);
    if (!type.isDynamicDim(dimension))
      return {
          Builder(type.getContext()).getIndexAttr(type.getDimSize(dimension))};
    Operation *op = tensor.getDefiningOp();
    if (auto producer = dyn_cast_or_null<DestinationStyleOpInterface>(op)) {
      tensor = producer.getTiedOpOperand(cast<OpResult>(tensor))->get();
      continue;
    }
    if (op &&
        (op->hasTrait<OpTrait::Elementwise>() || isa<tensor::CastOp>(op)) &&
        isa<RankedTensorType>(op->getOperands().back().getType())) {
      tensor = op->getOperands().back();
      continue;
    }

    OpFoldResult size;
    if (auto empty = dyn_cast_or_null<tensor::EmptyOp>(op))
      size = empty.getMixedSizes()[dimension];
    else if (auto expand = dyn_cast_or_null<tensor::ExpandShapeOp>(op))
      size = expand.getMixedOutputShape()[dimension];
    else if (auto slice = dyn_cast_or_null<tensor::ExtractSliceOp>(op);
             slice && slice.getSourceType().getRank() == type.getRank())
      size = slice.getMixedSizes()[dimension];
    else
      return {nullptr, tensor, dimension};

    auto index = dyn_cast<Value>(size);
    auto query = index ? index.getDefiningOp<tensor::DimOp>() : nullptr;
    auto source = query
                      ? dyn_cast<RankedTensorType>(query.getSource().getType())
                      : nullptr;
    dimension = source ? query.getConstantIndex().value_or(-1) : -1;
    if (dimension < 0 || dimension >= source.getRank())
      return {size};
    tensor = query.getSource();
  }
}

bool fp8gemm::haveSameSize(Value x, Value y, int64_t dimension) {
  Size first = traceSize(x, dimension), second = traceSize(y, dimension);
  return first.known == second.known && first.tensor == second.tensor &&
         first.dimension == second.dimension;
}

static Value buildIndex(ImplicitLocOpBuilder &b, const Size &size) {
  if (!size.known)
    return tensor::DimOp::create(b, size.tensor, size.dimension);
  if (auto index = dyn_cast<Value>(size.known))
    return index;
  return arith::ConstantIndexOp::create(b, *getConstantIntValue(size.known));
}

OpFoldResult fp8gemm::buildSize(ImplicitLocOpBuilder &b, Value tensor,
                                int64_t dimension) {
  Size size = traceSize(tensor, dimension);
  if (getTensorType(tensor).isDynamicDim(dimension))
    return buildIndex(b, size);
  return size.known;
}

SmallVector<OpFoldResult> fp8gemm::buildSizes(ImplicitLocOpBuilder &b,
                                              Value tensor) {
  return llvm::map_to_vector(
      llvm::seq(getTensorType(tensor).getRank()),
      [&](int64_t dimension) { return buildSize(b, tensor, dimension); });
}

Value fp8gemm::buildEmptyLike(ImplicitLocOpBuilder &b, Value tensor,
                              Type element) {
  return tensor::EmptyOp::create(b, buildSizes(b, tensor), element);
}

Value fp8gemm::buildReshape(ImplicitLocOpBuilder &b, Value tensor, Value like) {
  RankedTensorType from = getTensorType(tensor),
                   to = getTensorType(like).clone(from.getElementType());
  if (from == to)
    return tensor;
  if (to.getRank() == 0)
    return buildWithRank(b, tensor, 0);
  std::optional<SmallVector<ReassociationIndices>> groups =
      getReassociationIndicesForReshape(from, to);
  if (!groups)
    return nullptr;
  if (from.getRank() > to.getRank())
    return tensor::CollapseShapeOp::create(b, to, tensor, *groups);
  return tensor::ExpandShapeOp::create(b, to, tensor, *groups,
                                       buildSizes(b, like));
}

Value fp8gemm::buildWithRank(ImplicitLocOpBuilder &b, Value tensor,
                             int64_t rank) {
  RankedTensorType type = getTensorType(tensor);
  int64_t extra = std::abs(type.getRank() - rank),
          fewer = std::min(type.getRank(), rank);
  if (extra == 0)
    return tensor;
  SmallVector<ReassociationIndices> groups(fewer);
  for (int64_t i : llvm::seq(fewer == 0 ? 0 : fewer + extra))
    groups[std::max<int64_t>(i - extra, 0)].push_back(i);
  if (type.getRank() > rank)
    return tensor::CollapseShapeOp::create(b, tensor, groups);
  SmallVector<int64_t> shape(extra, 1);
  llvm::append_range(shape, type.getShape());
  SmallVector<OpFoldResult> sizes(extra, b.getIndexAttr(1));
  sizes.append(buildSizes(b, tensor));
  return tensor::ExpandShapeOp::create(b, type.clone(shape), tensor, groups,
                                       sizes);
}

/// If only the sizes of `op`'s results are used, takes them from elsewhere.
static void redirectSizes(Operation *op, SetVector<Operation *> &unused) {
  if (!llvm::all_of(op->getUsers(), llvm::IsaPred<tensor::DimOp>))
    return;
  for (Operation *user : llvm::to_vector(op->getUsers())) {
    auto query = cast<tensor::DimOp>(user);
    auto type = dyn_cast<RankedTensorType>(query.getSource().getType());
    int64_t dimension = query.getConstantIndex().value_or(-1);
    if (!type || dimension < 0 || dimension >= type.getRank())
      continue;
    Size size = traceSize(query.getSource(), dimension);
    ImplicitLocOpBuilder b(query.getLoc(), query);
    if (size.tensor != query.getSource() && !query.use_empty())
      query.replaceAllUsesWith(buildIndex(b, size));
    if (query.use_empty())
      unused.insert(query);
  }
}

/// The passes hold lists of matmuls and reductions, which must stay valid.
static bool isAuxiliary(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured ? structured.getNumReductionLoops() == 0
                    : op->getNumRegions() == 0;
}

void fp8gemm::eraseIfUnused(Operation *op) {
  SetVector<Operation *> pending;
  pending.insert(op);
  while (!pending.empty()) {
    Operation *next = pending.pop_back_val();
    if ((next != op && !isAuxiliary(next)) || !wouldOpBeTriviallyDead(next))
      continue;
    if (!next->use_empty()) {
      redirectSizes(next, pending);
      continue;
    }
    next->walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *producer = operand.getDefiningOp();
            producer && !next->isAncestor(producer))
          pending.insert(producer);
    });
    if (next == op)
      op = nullptr;
    next->erase();
  }
}

void fp8gemm::eraseUnusedOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    SetVector<Operation *> queries;
    if (isa<linalg::LinalgOp>(op))
      redirectSizes(&op, queries);
    for (Operation *query : queries)
      query->erase();
    if (isOpTriviallyDead(&op))
      op.erase();
  }
}

LogicalResult fp8gemm::verifyOrErase(MatmulOp op, Refusal &refuse) {
  if (succeeded(refuse.capture(op.getContext(), [&] { return verify(op); })))
    return success();
  eraseIfUnused(op);
  return failure();
}

Value fp8gemm::findDestination(Value init) {
  while (auto producer = init.getDefiningOp<DestinationStyleOpInterface>())
    init = producer.getTiedOpOperand(cast<OpResult>(init))->get();
  return matchPattern(init, m_Constant()) ? nullptr : init;
}

Access fp8gemm::accessInOrder(Value tensor) {
  return {tensor, llvm::to_vector(
                      AffineMap::getMultiDimIdentityMap(
                          getTensorType(tensor).getRank(), tensor.getContext())
                          .getResults())};
}

Value fp8gemm::buildGeneric(ImplicitLocOpBuilder &b, ArrayRef<Access> inputs,
                            const Access &output,
                            function_ref<Value(ValueRange)> body) {
  SmallVector<Value> sources;
  SmallVector<ArrayRef<AffineExpr>> indices;
  for (const Access &input : inputs) {
    sources.push_back(input.source);
    indices.push_back(input.indices);
  }
  indices.push_back(output.indices);
  SmallVector<AffineMap> maps =
      AffineMap::inferFromExprList(indices, b.getContext());
  SmallVector<utils::IteratorType> loops;
  for (unsigned loop : llvm::seq(maps.back().getNumDims()))
    loops.push_back(maps.back().isFunctionOfDim(loop)
                        ? utils::IteratorType::parallel
                        : utils::IteratorType::reduction);
  // The callback's builder is `b` itself, moved into the body.
  return linalg::GenericOp::create(
             b, TypeRange(output.source.getType()), sources,
             ValueRange(output.source), maps, loops,
             [&](OpBuilder &, Location, ValueRange elements) {
               linalg::YieldOp::create(b, body(elements));
             })
      .getResult(0);
}

Value fp8gemm::widen(ImplicitLocOpBuilder &b, Value scalar) {
  if (scalar.getType().isF32())
    return scalar;
  if (scalar.getType().isInteger())
    return arith::SIToFPOp::create(b, b.getF32Type(), scalar);
  return arith::ExtFOp::create(b, b.getF32Type(), scalar);
}
