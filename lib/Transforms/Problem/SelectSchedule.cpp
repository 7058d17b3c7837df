//===- SelectSchedule.cpp - Give each matmul a schedule -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_SELECTSCHEDULEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
class SelectSchedule
    : public fp8gemm::impl::SelectSchedulePassBase<SelectSchedule> {
public:
  using Base::Base;
  void runOnOperation() override;

private:
  LogicalResult refuse(MatmulOp op);
  bool hasSpilled(Schedule schedule);
  Schedule settle(MatmulOp op, const Problem &problem, Schedule schedule);
  FailureOr<SmallVector<Variant>> pickVariants(MatmulOp op);
  LogicalResult completeGivenSchedule(MatmulOp op);
  LogicalResult select(MatmulOp op);

  const Target *target = nullptr;
};
} // namespace

LogicalResult SelectSchedule::refuse(MatmulOp op) {
  return emitError(op.getLoc())
         << "no schedule fits into an SM of " << target->name
         << ": use fewer groups, a static number of them, or fewer inputs"
         << (op.getBatchInvariant() ? ", or do without batch_invariant" : "");
}

bool SelectSchedule::hasSpilled(Schedule schedule) {
  ArrayAttr spilled =
      FP8GemmDialect::SpilledAttrHelper(&getContext()).getAttr(getOperation());
  // Later passes consume these, so no kernel has them.
  schedule.swap = schedule.dequantize = 0;
  return spilled && llvm::is_contained(
                        spilled, ScheduleAttr::get(&getContext(), schedule));
}

/// The cost model's pick, or what takes its place if it has spilled.
Schedule SelectSchedule::settle(MatmulOp op, const Problem &problem,
                                Schedule schedule) {
  while (hasSpilled(schedule)) {
    std::optional<Schedule> leaner =
        findLeanerSchedule(problem, schedule, *target, smCount);
    if (!leaner)
      break;
    schedule = *leaner;
  }
  if (!explain)
    return schedule;
  Cost cost = estimateCost(problem, schedule, *target, smCount);
  emitRemark(op.getLoc()) << llvm::formatv(
      "for {0}x{1}x{2}, picked #fp8gemm.schedule{3}: an estimated {4:F1} us, "
      "in {5} wave(s), limited by {6}",
      problem.a.rows, problem.b.rows, problem.k, schedule, cost.microseconds,
      cost.waves, cost.limit);
  return schedule;
}

FailureOr<SmallVector<Variant>> SelectSchedule::pickVariants(MatmulOp op) {
  Problem problem(op, *target);
  SmallVector<Variant> variants = planVariants(problem, *target, smCount);
  if (variants.empty())
    return refuse(op);
  int64_t m = std::min<int64_t>(onlyM, kMaxExtent);
  if (m > 0)
    llvm::erase_if(variants,
                   [&](const Variant &variant) { return !variant.serves(m); });
  for (Variant &variant : variants) {
    auto [begin, end] = variant.ranges.front();
    problem.a.rows = m > 0              ? m
                     : end > kMaxExtent ? std::max<int64_t>(begin, 1)
                                        : end - 1;
    variant.schedule = settle(op, problem, variant.schedule);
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

/// Copies a quantizer with its buffers, so that a variant which fuses it needs
/// neither.
static void cloneQuantizer(ImplicitLocOpBuilder &b, QuantizeOp quantizer,
                           IRMapping &mapping) {
  for (Value init : quantizer.getDpsInits())
    if (auto buffer = init.getDefiningOp<WorkspaceOp>())
      b.clone(*buffer, mapping);
  b.clone(*quantizer, mapping);
}

static void replaceWithDispatch(MatmulOp op, ArrayRef<Variant> variants) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Extent m = op.getExtentOfM();
  bool fuses = llvm::any_of(variants, [](const Variant &variant) {
    return variant.schedule.fuseQuantizer;
  });
  QuantizeOp quantizer = fuses ? findQuantizer(op) : nullptr;
  op->replaceAllUsesWith(emitDispatch(
      b, getSize(b, m.tensor, m.dimension), op->getResultTypes(),
      llvm::map_to_vector(variants, std::mem_fn(&Variant::ranges)),
      [&](size_t i) -> SmallVector<Value> {
        IRMapping mapping;
        if (quantizer)
          cloneQuantizer(b, quantizer, mapping);
        auto copy = cast<MatmulOp>(b.clone(*op, mapping));
        copy.setScheduleAttr(b.getAttr<ScheduleAttr>(variants[i].schedule));
        return copy->getResults();
      }));
  op.erase();
  if (quantizer)
    eraseQuantizer(quantizer);
}

LogicalResult SelectSchedule::select(MatmulOp op) {
  if (op.getSchedule())
    return completeGivenSchedule(op);
  if (op.getSwapped())
    return op.emitOpError("is swapped, which only the compiler does: give it "
                          "as it was, or with a schedule");
  if (ShapedType::isDynamic(op.getExtentOfM().getSize())) {
    FailureOr<SmallVector<Variant>> variants = pickVariants(op);
    if (succeeded(variants))
      replaceWithDispatch(op, *variants);
    return variants;
  }
  Problem problem(op, *target);
  SmallVector<Candidate> ranked = rankSchedules(problem, *target, smCount);
  if (ranked.empty())
    return refuse(op);
  op.setScheduleAttr(ScheduleAttr::get(
      &getContext(), settle(op, problem, ranked.front().schedule)));
  return success();
}

void SelectSchedule::runOnOperation() {
  target = getTarget(getOperation());
  if (!target || failed(rewriteEach<MatmulOp>(
                     getOperation(), [&](MatmulOp op) { return select(op); })))
    signalPassFailure();
}
