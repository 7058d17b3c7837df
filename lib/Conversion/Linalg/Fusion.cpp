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
  if (op.getInitScale())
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
    return builder.build(last, init);
  }
  for (Inlining inlining : {Inlining::Arithmetic, Inlining::Casts}) {
    EpilogueBuilder builder(op, users, inlining, refuse);
    if (failed(builder.computeResult(last->getResult(0), init)) ||
        (reach == Reach::Scales && builder.needsRegion()))
      continue;
    if (FailureOr<MatmulOp> fused = builder.build(last, init); succeeded(fused))
      return fused;
  }
  return failure();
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
    SmallVector<SmallVector<Operation *>> runs = listRuns(op, reach);
    for (ArrayRef<Operation *> run : runs) {
      if (!isSelfContained(op, run))
        continue;
      Refusal refuse;
      FailureOr<MatmulOp> fused = fuse(op, run, reach, refuse);
      if (failed(fused)) {
        obstacle = {run.back(), refuse.reason};
        continue;
      }
      run.back()->replaceAllUsesWith(*fused);
      eraseIfUnused(run.back());
      eraseIfUnused(std::exchange(op, *fused));
      hasGrown = true;
      break;
    }
    if (!hasGrown && !obstacle && !runs.empty())
      obstacle = {runs.back().back(), "the matmul's result has other users"};
  }
  return obstacle;
}
