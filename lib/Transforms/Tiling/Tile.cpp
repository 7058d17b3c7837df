//===- Tile.cpp - From a matmul to a kernel that loops over tiles ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tiling/Epilogue.h"
#include "Tiling/Helpers.h"
#include "fp8gemm/Schedule/Resources.h"
#include "fp8gemm/Schedule/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TILEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

/// Runs the product to learn each row's maximum and sum. Gives what
/// `Epilogue::normalize` takes, and then the logits if they are kept.
static SmallVector<Value> collectStatistics(MatmulOp op, MmaAttr mma,
                                            PlanAttr plan, int64_t tileSize) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  // They are stored with M contiguous, which a swapped op has anyway.
  auto turn = [&](Value tensor) -> Value {
    return op.getSwapped() ? tensor : b.createOrFold<TransposedOp>(tensor);
  };
  Value like = turn(op.getInit());
  SmallVector<OpFoldResult> sizes = tensor::getMixedSizes(b, op.getLoc(), like);
  int64_t rows = getRowDimension(like);
  sizes[rows] = getAsOpFoldResult(getSize(b, like, rows).ceilDiv(tileSize));
  SmallVector<OpFoldResult> logitSizes =
      tensor::getMixedSizes(b, op.getLoc(), op.getInit());
  if (op.getScatter())
    sizes.back() = logitSizes[getDimension(op.getTokenAxis())] =
        getAsOpFoldResult(getSize(b, op.getScatter(), 0));
  SmallVector<Value> written(2);
  for (Value &tensor : written)
    tensor = turn(WorkspaceOp::create(b, sizes, b.getF32Type()));
  bool keepsLogits = op.getSchedule()->keepLogits;
  if (keepsLogits)
    written.push_back(WorkspaceOp::create(b, logitSizes, b.getF32Type()));

  TiledKernel kernel(op, mma, plan, "statistics", /*extraInputs=*/{}, written);
  Epilogue epilogue(kernel);
  Value logits = epilogue.applyRegion(kernel.multiply());
  epilogue.storeStatistics(logits, written[0], written[1]);
  if (keepsLogits)
    epilogue.storeLogits(logits, written[2]);

  written = kernel.getResults();
  Value maxima = turn(written[0]), sums = turn(written[1]);
  llvm::transform(emitSoftmaxMerge(b, maxima, sums), written.begin(), turn);
  return written;
}

static MmaAttr describeMma(MatmulOp op, const Problem &problem,
                           const Schedule &schedule) {
  Builder b(op);
  const TensorCore &core = problem.mma->core;
  Type scales;
  if (problem.scalesInMma)
    scales = op.getMatmulOperands()[0].getScales().arePowersOfTwo()
                 ? Type(b.getF8E8M0Type())
                 : b.getType<Float8E4M3FNType>();
  return b.getAttr<MmaAttr>(
      core.family, core.m * (problem.isPaired(schedule) ? 2 : 1),
      kMmaRowBytes * 8 / problem.a.mmaBits * (problem.a.isSparse ? 2 : 1),
      problem.a.mmaElement,
      problem.a.isConverted() ? core.convertedSpace : core.operandSpace,
      problem.b.mmaElement, core.operandSpace,
      problem.isInteger ? Type(b.getI32Type()) : b.getF32Type(),
      core.accumulatorSpace, problem.a.isSparse,
      problem.mma->has(MmaInstruction::Narrow), scales,
      problem.mma->has(MmaInstruction::SlowUnscaled) && !problem.scalesInMma &&
          !problem.a.isSparse);
}

static SmallVector<Value> buildKernels(MatmulOp op, const Problem &problem,
                                       const Schedule &schedule,
                                       const Target &target) {
  MmaAttr mma = describeMma(op, problem, schedule);
  PlanAttr plan = getPlan(op.getContext(), problem, schedule, target);
  int64_t tileSize = op.getSwapped() ? schedule.tileM : schedule.tileN;
  SmallVector<Value> statistics;
  if (problem.needsStatistics(schedule))
    statistics = collectStatistics(op, mma, plan, tileSize);

  TiledKernel kernel(op, mma, plan, "matmul", statistics,
                     op.getDpsInitsMutable().getAsOperandRange());
  Epilogue epilogue(kernel);
  Value value = schedule.keepLogits ? kernel.read(statistics[2])
                                    : epilogue.applyRegion(kernel.multiply());
  if (!statistics.empty())
    value = epilogue.normalize(value, statistics[0], statistics[1]);
  else if (op.getSoftmax())
    value = epilogue.softmax(value, tileSize * problem.countRowCtas(schedule));
  epilogue.store(value);
  if (op.getZeroPadding())
    kernel.zeroPadding();
  if (readsLate(problem, schedule) && !schedule.keepLogits)
    kernel.prefetchInputs();
  return kernel.getResults();
}

static LogicalResult checkEpilogue(MatmulOp op) {
  for (Operation &scalar : op.getEpilogue().getOps())
    if (!isa<YieldOp>(scalar) &&
        (!(isa<arith::ConstantOp>(scalar) ||
           OpTrait::hasElementwiseMappableTraits(&scalar)) ||
         scalar.getNumResults() != 1 ||
         !scalar.getResultTypes()[0].isIntOrFloat()))
      return scalar.emitOpError("cannot be applied to each element of a tile");
  return success();
}

static LogicalResult tileMatmul(MatmulOp op) {
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || !schedule->isComplete() || schedule->swap ||
      schedule->dequantize)
    return op.emitOpError(
        "needs fp8gemm-select-schedule, fp8gemm-prepare-operands and "
        "fp8gemm-swap-operands to run first");
  const Target *target = getTarget(op);
  if (!target || failed(checkEpilogue(op)))
    return failure();
  Problem problem(op, *target);
  if (std::optional<std::string> reason =
          explainIllegal(problem, *schedule, *target))
    return emitError(op.getLoc(), "illegal schedule: ") << *reason;

  QuantizeOp fused = schedule->fuseQuantizer ? findQuantizer(op) : nullptr;
  op->replaceAllUsesWith(
      buildKernels(op, problem.orient(*schedule), *schedule, *target));
  op.erase();
  if (fused)
    eraseQuantizer(fused);
  return success();
}

namespace {
struct Tile : fp8gemm::impl::TilePassBase<Tile> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), tileMatmul)))
      signalPassFailure();
  }
};
} // namespace
