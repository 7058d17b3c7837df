//===- DequantizeOperands.cpp - Fine scales by way of bf16 ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Schedule/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_DEQUANTIZEOPERANDSPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// A stack that holds only `matrix`.
static Value stackOne(ImplicitLocOpBuilder &b,
                      TypedValue<RankedTensorType> matrix) {
  RankedTensorType type = matrix.getType();
  return tensor::ExpandShapeOp::create(
      b, type.clone({1, type.getDimSize(0), type.getDimSize(1)}), matrix,
      ArrayRef<ReassociationIndices>{{0, 1}, {2}});
}

static DequantizeOp dequantize(ImplicitLocOpBuilder &b, MatmulOp op) {
  auto [first, second] = op.getMatmulOperands();
  return DequantizeOp::create(b, first.data.getType().clone(b.getBF16Type()),
                              second.data.getType().clone(b.getBF16Type()),
                              RankedTensorType::get({1}, b.getI32Type()),
                              first.data, first.scale, second.data,
                              second.scale, first.block, first.scaleLayout,
                              second.block, second.scaleLayout);
}

/// Puts the bf16 matmul in front of `op`, which is left with one group that is
/// empty unless the first result may be inexact.
static LogicalResult dequantizeOperands(MatmulOp op, int64_t smCount) {
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || !schedule->dequantize)
    return success();
  const Target *target = getTarget(op);
  if (!target)
    return failure();
  if (!schedule->isComplete() || !Problem(op, *target).wideMma)
    return op.emitOpError("needs fp8gemm-select-schedule to run first");

  ImplicitLocOpBuilder b(op.getLoc(), op);
  DequantizeOp operands = dequantize(b, op);
  auto wide = cast<MatmulOp>(b.clone(*op));
  wide.getAMutable().assign(operands.getWideA());
  wide.getBMutable().assign(operands.getWideB());
  wide.getAScaleMutable().clear();
  wide.getBScaleMutable().clear();
  MatmulOp::Properties &properties = wide.getProperties();
  properties.a_block = properties.b_block = nullptr;
  properties.a_scale_layout = properties.b_scale_layout = nullptr;
  schedule->dequantize = 0;
  wide.setScheduleAttr(b.getAttr<ScheduleAttr>(*schedule));

  for (auto [init, result] :
       llvm::zip(op.getDpsInitsMutable(), wide->getResults()))
    init.set(result);
  op.getBMutable().assign(stackOne(b, op.getB()));
  op.getBScaleMutable().assign(stackOne(b, op.getBScale()));
  op.getGroupValuesMutable().assign(operands.getRedo());
  op.setGrouping(Grouping::Counts);
  SmallVector<Candidate> ranked =
      rankSchedules(Problem(op, *target), *target, smCount);
  // A K split would start a cluster for each tile, only to find no rows.
  const auto *persistent = llvm::find_if(
      ranked, [](const Candidate &each) { return each.schedule.splitK == 1; });
  if (persistent == ranked.end())
    return emitError(op.getLoc())
           << "no schedule fits into an SM of " << target->name;
  op.setScheduleAttr(b.getAttr<ScheduleAttr>(persistent->schedule));
  return success();
}

namespace {
struct DequantizeOperands
    : fp8gemm::impl::DequantizeOperandsPassBase<DequantizeOperands> {
  using Base::Base;
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), [&](MatmulOp op) {
          return dequantizeOperands(op, smCount);
        })))
      signalPassFailure();
  }
};
} // namespace
