//===- Fusion.cpp - Absorb the users of a matmul --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fusion.h"

#include "EpilogueBuilder.h"

using namespace mlir;
using namespace mlir::fp8gemm;

using Inlining = EpilogueBuilder::Inlining;

/// The most users that one round looks at.
static constexpr size_t kMaxUsers = 128;

static bool isView(Operation *op) {
  return isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
             op) ||
         splitsColumns(op);
}

/// The elementwise ops and views that depend on `op`, in the block's order.
static SmallVector<Operation *> collectUsers(MatmulOp op) {
  SetVector<Operation *> found;
  found.insert(op);
  for (size_t i = 0; i < found.size() && found.size() < kMaxUsers; ++i)
    for (Operation *user : found[i]->getUsers())
      if (user->getBlock() == op->getBlock() &&
          (isElementwise(user) || isView(user)))
        found.insert(user);
  auto users = llvm::to_vector(llvm::drop_begin(found));
  llvm::sort(users,
             [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
  return users;
}

/// The last of `users`, and those of the others that it depends on.
static SmallVector<Operation *> selectAncestors(ArrayRef<Operation *> users) {
  SetVector<Operation *> needed;
  needed.insert(users.back());
  for (Operation *op : llvm::reverse(users.drop_back()))
    if (llvm::any_of(op->getUsers(),
                     [&](Operation *user) { return needed.contains(user); }))
      needed.insert(op);
  return llvm::to_vector(llvm::reverse(needed));
}

/// Whether only the last of `users` gives a value that something else reads.
static bool isSelfContained(MatmulOp op, ArrayRef<Operation *> users) {
  auto isPrivate = [&](Operation *producer) {
    return llvm::all_of(producer->getUsers(), [&](Operation *user) {
      return isa<tensor::DimOp>(user) || llvm::is_contained(users, user);
    });
  };
  return isPrivate(op) && llvm::all_of(users.drop_back(), isPrivate);
}

static LogicalResult checkMatmul(MatmulOp op, Refusal &refuse) {
  if (op.getGrouping() && op.getGrouping() != Grouping::AlongK)
    return refuse("an epilogue would skip the rows of no group");
  if (op.getGather() || op.getScatter())
    return refuse("the matmul gathers or scatters its rows");
  if (isQuantizedElement(op.getInit().getType().getElementType()))
    return refuse("the matmul's result is quantized");
  if (op.getSwapped())
    return refuse("the matmul is swapped");
  return success();
}

static FailureOr<MatmulOp> fuse(MatmulOp op, ArrayRef<Operation *> users,
                                Reach reach, Refusal &refuse) {
  Operation *last = users.back();
  if (failed(checkMatmul(op, refuse)))
    return failure();
  if (last->getNumResults() != 1)
    return refuse("it has more than one result");
  auto destinationStyle = dyn_cast<DestinationStyleOpInterface>(last);
  Value init = destinationStyle ? destinationStyle.getDpsInits()[0] : nullptr;

  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(last)) {
    if (static_cast<int64_t>(softmax.getDimension()) !=
        getColumnDimension(op.getResult()))
      return refuse("it is not along the last dimension");
    EpilogueBuilder builder(op, users, Inlining::Casts, refuse);
    if (failed(builder.computeLogits()))
      return failure();
    return builder.build(last->getResult(0), init);
  }
  for (Inlining inlining : {Inlining::Arithmetic, Inlining::Casts}) {
    EpilogueBuilder builder(op, users, inlining, refuse);
    if (failed(builder.computeResult(last->getResult(0), init)) ||
        (reach == Reach::Scales && builder.needsRegion()))
      continue;
    if (FailureOr<MatmulOp> fused = builder.build(last->getResult(0), init);
        succeeded(fused))
      return fused;
  }
  return failure();
}

/// Frameworks multiply a matrix, and then give its rows their dimensions back.
/// This is that reshape, if it is all that uses the result.
static tensor::ExpandShapeOp findUnflattening(MatmulOp op) {
  auto users =
      llvm::filter_to_vector(op.getResult().getUsers(), [](Operation *user) {
        return !isa<tensor::DimOp>(user);
      });
  auto expand =
      users.size() == 1 ? dyn_cast<tensor::ExpandShapeOp>(users[0]) : nullptr;
  return expand && expand.getReassociationIndices().back().size() == 1
             ? expand
             : nullptr;
}

/// Fuses a run that ends in the shape that `expand` gives, as if it were flat.
static FailureOr<MatmulOp> fuseFlat(MatmulOp op, ArrayRef<Operation *> run,
                                    tensor::ExpandShapeOp expand, Reach reach,
                                    Refusal &refuse) {
  ImplicitLocOpBuilder b(run.back()->getLoc(), op.getContext());
  b.setInsertionPointAfter(run.back());
  auto flat = tensor::CollapseShapeOp::create(b, run.back()->getResult(0),
                                              expand.getReassociationIndices());
  SmallVector<Operation *> users(run);
  users.push_back(flat);
  FailureOr<MatmulOp> fused = fuse(op, users, reach, refuse);
  flat.erase();
  return fused;
}

/// Makes one reshape of `expand` and of a collapse that follows it.
static void joinReshapes(tensor::ExpandShapeOp expand) {
  auto collapse = expand->hasOneUse()
                      ? dyn_cast<tensor::CollapseShapeOp>(*expand->user_begin())
                      : nullptr;
  if (!collapse || !collapse.getType().hasStaticShape())
    return;
  ImplicitLocOpBuilder b(collapse.getLoc(), collapse);
  if (Value joined = buildReshape(b, expand.getSrc(), collapse)) {
    collapse.replaceAllUsesWith(joined);
    eraseIfUnused(collapse);
  }
}

/// Moves a softmax of the last dimension in front of `expand`.
static void flattenSoftmax(tensor::ExpandShapeOp expand) {
  auto softmax = expand->hasOneUse()
                     ? dyn_cast<linalg::SoftmaxOp>(*expand->user_begin())
                     : nullptr;
  if (!softmax || softmax.getInput() != expand ||
      static_cast<int64_t>(softmax.getDimension()) !=
          getColumnDimension(expand))
    return;
  ImplicitLocOpBuilder b(softmax.getLoc(), expand);
  Value logits = expand.getSrc();
  auto flat = linalg::SoftmaxOp::create(
      b, TypeRange(logits.getType()), logits,
      buildEmptyLike(b, logits, getElementTypeOrSelf(logits)),
      getColumnDimension(logits));
  expand.getSrcMutable().assign(flat->getResult(0));
  softmax->replaceAllUsesWith(expand);
  eraseIfUnused(softmax);
}

/// Replaces the run, whose last op gives the result.
static FailureOr<MatmulOp> absorb(MatmulOp op, ArrayRef<Operation *> run,
                                  Reach reach, Refusal &refuse) {
  Operation *last = run.back();
  tensor::ExpandShapeOp expand = findUnflattening(op);
  bool isUnflattened =
      expand && last->getNumResults() == 1 &&
      getTensorType(last->getResult(0)).getShape().drop_back() ==
          expand.getResultType().getShape().drop_back();
  FailureOr<MatmulOp> fused = isUnflattened
                                  ? fuseFlat(op, run, expand, reach, refuse)
                                  : fuse(op, run, reach, refuse);
  if (failed(fused))
    return failure();
  Value result = fused->getResult();
  if (isUnflattened) {
    ImplicitLocOpBuilder b(last->getLoc(), op.getContext());
    b.setInsertionPointAfter(*fused);
    result = tensor::ExpandShapeOp::create(b, last->getResultTypes()[0], result,
                                           expand.getReassociationIndices(),
                                           buildSizes(b, last->getResult(0)));
  }
  last->getResult(0).replaceAllUsesWith(result);
  eraseIfUnused(last);
  eraseIfUnused(op);
  return fused;
}

/// The runs of users that could be fused, the longest first.
static SmallVector<SmallVector<Operation *>> listRuns(MatmulOp op,
                                                      Reach reach) {
  SmallVector<SmallVector<Operation *>> runs;
  SmallVector<Operation *> users = collectUsers(op);
  for (; !users.empty(); users.pop_back())
    if (!isView(users.back()))
      runs.push_back(selectAncestors(users));
  for (Operation *user : op.getResult().getUsers())
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(user);
        softmax && reach == Reach::Epilogue &&
        softmax.getInput() == op.getResult() &&
        user->getBlock() == op->getBlock())
      runs.push_back({user});
  return runs;
}

std::optional<Obstacle> fp8gemm::fuseUsers(MatmulOp op, Reach reach) {
  std::optional<Obstacle> obstacle;
  for (bool hasGrown = true; hasGrown;) {
    hasGrown = false;
    obstacle.reset();
    for (auto prepare : {joinReshapes, flattenSoftmax})
      if (tensor::ExpandShapeOp expand = findUnflattening(op))
        prepare(expand);
    SmallVector<SmallVector<Operation *>> runs = listRuns(op, reach);
    for (ArrayRef<Operation *> run : runs) {
      if (!isSelfContained(op, run))
        continue;
      Refusal refuse;
      FailureOr<MatmulOp> fused = absorb(op, run, reach, refuse);
      if (failed(fused)) {
        obstacle = {run.back(), refuse.reason};
        continue;
      }
      op = *fused;
      hasGrown = true;
      break;
    }
    if (!hasGrown && !obstacle && !runs.empty())
      obstacle = {runs.back().back(), "the matmul's result has other users"};
  }
  return obstacle;
}
