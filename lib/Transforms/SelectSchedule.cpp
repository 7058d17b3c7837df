//===- SelectSchedule.cpp - Give each matmul a schedule -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTSCHEDULEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A dynamic M is cut into ranges that end here, for each group. Each is
/// scheduled for its end, and the last, which has no end in practice, for the
/// value given.
static constexpr std::array<int64_t, 11> kRangeEnds = {
    8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 16384};

namespace {
/// The schedule for M in [begin, end).
struct Variant {
  int64_t begin, end;
  Schedule schedule;
};

class SelectSchedule
    : public fp8gemm::impl::SelectSchedulePassBase<SelectSchedule> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  FailureOr<Schedule> pick(MatmulOp op, const Problem &problem);
  FailureOr<SmallVector<Variant>> pickVariants(MatmulOp op);
  LogicalResult completeGivenSchedule(MatmulOp op);
  LogicalResult select(MatmulOp op);

  const Target *target = nullptr;
};
} // namespace

FailureOr<Schedule> SelectSchedule::pick(MatmulOp op, const Problem &problem) {
  SmallVector<Candidate> ranked = rankSchedules(problem, *target, smCount);
  if (ranked.empty())
    return emitError(op.getLoc())
           << "no schedule fits into an SM of " << target->name
           << ": use fewer groups, a static number of them, or fewer inputs";
  const Candidate &best = ranked.front();
  if (explain)
    emitRemark(op.getLoc()) << llvm::formatv(
        "for {0}x{1}x{2}, picked #fp8gemm.schedule{3}: the fastest of {4} at "
        "an estimated {5:F1} us, in {6} wave(s), limited by {7}",
        problem.a.rows, problem.b.rows, problem.k, best.schedule, ranked.size(),
        best.cost.microseconds, best.cost.waves, best.cost.limit);
  return best.schedule;
}

FailureOr<SmallVector<Variant>> SelectSchedule::pickVariants(MatmulOp op) {
  SmallVector<Variant> variants;
  Problem problem(op, *target);
  int64_t end = 0;
  for (int64_t rowsPerGroup : kRangeEnds) {
    int64_t m = rowsPerGroup * problem.countGroupsIn(problem.a);
    int64_t begin = std::exchange(
        end, (rowsPerGroup == kRangeEnds.back() ? kMaxExtent : m) + 1);
    if (onlyM > 0 && (std::min<int64_t>(onlyM, kMaxExtent) < begin ||
                      std::min<int64_t>(onlyM, kMaxExtent) >= end))
      continue;
    problem.a.rows = m;
    FailureOr<Schedule> schedule = pick(op, problem);
    if (failed(schedule))
      return failure();
    if (!variants.empty() && variants.back().schedule == *schedule)
      variants.back().end = end;
    else
      variants.push_back({begin, end, *schedule});
  }
  return variants;
}

LogicalResult SelectSchedule::completeGivenSchedule(MatmulOp op) {
  Problem problem(op, *target);
  Schedule schedule = completeSchedule(problem, *op.getSchedule(), *target);
  if (std::optional<std::string> reason =
          explainIllegal(problem, schedule, *target))
    return emitError(op.getLoc(), "illegal schedule: ") << *reason;
  op.setScheduleAttr(ScheduleAttr::get(&getContext(), schedule));
  if (explain)
    emitRemark(op.getLoc())
        << "completed the given schedule to " << op.getScheduleAttr();
  return success();
}

static void replaceWithDispatch(MatmulOp op, ArrayRef<Variant> variants) {
  SmallVector<int64_t> bounds = {variants.front().begin};
  for (const Variant &variant : variants)
    bounds.push_back(variant.end);

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value m = getSize(b, op.getA(), getRowDimension(op.getA()));
  auto dispatch =
      DispatchOp::create(b, op->getResultTypes(), m, bounds, variants.size());
  for (auto [variant, region] : llvm::zip(variants, dispatch.getVariants())) {
    b.createBlock(&region);
    auto copy = cast<MatmulOp>(b.clone(*op));
    copy.setScheduleAttr(ScheduleAttr::get(b.getContext(), variant.schedule));
    YieldOp::create(b, copy->getResults());
  }
  op->replaceAllUsesWith(dispatch);
  op.erase();
}

LogicalResult SelectSchedule::select(MatmulOp op) {
  if (op.getSchedule())
    return completeGivenSchedule(op);
  if (op.getSwapped())
    return op.emitOpError("is swapped, which only the compiler does: give it "
                          "as it was, or with a schedule");
  if (op.getA().getType().isDynamicDim(getRowDimension(op.getA()))) {
    FailureOr<SmallVector<Variant>> variants = pickVariants(op);
    if (succeeded(variants))
      replaceWithDispatch(op, *variants);
    return variants;
  }
  FailureOr<Schedule> schedule = pick(op, Problem(op, *target));
  if (succeeded(schedule))
    op.setScheduleAttr(ScheduleAttr::get(&getContext(), *schedule));
  return schedule;
}

void SelectSchedule::runOnOperation() {
  target = getTarget(getOperation());
  if (!target || failed(rewriteEach<MatmulOp>(
                     getOperation(), [&](MatmulOp op) { return select(op); })))
    signalPassFailure();
}
