//===- Tile.cpp - From a matmul to a kernel that loops over tiles ---------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Target/Scheduling.h"
#include "fp8gemm/Transforms/Passes.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_TILEPASS
#include "fp8gemm/Transforms/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

namespace {
/// Builds the kernel for one matmul.
class Tiler {
public:
  explicit Tiler(MatmulOp op)
      : op(op), schedule(*op.getSchedule()), b(op.getLoc(), op) {}

  KernelOp buildKernel();

private:
  Value getMatrix(Value tensor);
  Value getView(Value tensor);
  Block *buildTileLoop();
  Value load(Value matrix, Value row, Value k, int64_t rows, int64_t multicast,
             int64_t rankStride, bool evictFirst);
  Value buildSum(Value row, Value column, Value kBegin, Value kEnd);
  void buildStore(Value sum, Value row, Value column);

  MatmulOp op;
  Schedule schedule;
  ImplicitLocOpBuilder b;
  KernelOp kernel;
  /// The tile's group, and its matrices. The group and the scales may be null.
  Value group;
  Value a, aScale, bMatrix, bScale, result;
};
} // namespace

Value Tiler::load(Value matrix, Value row, Value k, int64_t rows,
                  int64_t multicast, int64_t rankStride, bool evictFirst) {
  Type element = cast<MatrixType>(matrix.getType()).getElementType();
  auto type = TileType::get(b.getContext(), {rows, kTileDepth}, element);
  return LoadOp::create(b, type, matrix, row, k, multicast,
                        multicast > 1 ? rankStride : 1, evictFirst);
}

Value Tiler::buildSum(Value row, Value column, Value kBegin, Value kEnd) {
  auto type = VectorType::get({schedule.tileM, schedule.tileN}, b.getF32Type());
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(type));
  auto loop = scf::ForOp::create(b, kBegin, kEnd, Int(b, kTileDepth), zero);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Value k = loop.getInductionVar();
  // Ranks count down the cluster first. CTAs side by side share rows of A.
  Value aTile = load(a, row, k, schedule.tileM, schedule.clusterN,
                     /*rankStride=*/schedule.clusterM, schedule.evictA);
  Value bTile = load(bMatrix, column, k, schedule.tileN, schedule.clusterM,
                     /*rankStride=*/1, schedule.evictB);
  Value sum = ScaledMmaOp::create(
      b, aTile, bTile, loop.getRegionIterArg(0), row, column, k, aScale, bScale,
      op.getABlockAttr(), op.getBBlockAttr(), op.getFastAccumulationAttr());
  scf::YieldOp::create(b, sum);
  return loop.getResult(0);
}

void Tiler::buildStore(Value sum, Value row, Value column) {
  auto wide = cast<VectorType>(sum.getType());
  VectorType narrow = wide.clone(op.getType().getElementType());
  // Memory can do the adding for f32. For a narrow type it would round twice.
  bool addInMemory = op.getAccumulate() && narrow == wide;
  if (op.getAccumulate() && !addInMemory) {
    Value old = ReadOp::create(b, narrow, result, row, column);
    sum = arith::AddFOp::create(b, sum, arith::ExtFOp::create(b, wide, old));
  }
  if (narrow != wide)
    sum = arith::TruncFOp::create(b, narrow, sum);
  StoreOp::create(b, sum, result, row, column, addInMemory);
}

/// The kernel's matrix for an operand of the matmul.
Value Tiler::getMatrix(Value tensor) {
  if (!tensor)
    return nullptr;
  auto operands = kernel->getOperands();
  return kernel.getBody()->getArgument(llvm::find(operands, tensor) -
                                       operands.begin());
}

/// The same, narrowed to the tile's group.
Value Tiler::getView(Value tensor) {
  Value matrix = getMatrix(tensor);
  if (matrix && getRowDimension(tensor) != 0)
    return GroupOp::create(b, matrix, group);
  return matrix;
}

Block *Tiler::buildTileLoop() {
  auto getSize = [&](Value tensor, int64_t dimension) {
    return b.createOrFold<SizeOp>(getMatrix(tensor), dimension);
  };
  Value m = getSize(op.getA(), getRowDimension(op.getA()));
  Value n = getSize(op.getB(), getRowDimension(op.getB()));
  Value k = getSize(op.getA(), getColumnDimension(op.getA()));
  std::optional<Grouping> grouping = op.getEffectiveGrouping();
  Value groups = grouping ? getSize(op.getGroupedTensor(), 0) : Value();
  auto tiles =
      ForEachTileOp::create(b, m, n, k, groups, getMatrix(op.getGroupValues()),
                            /*grouping=*/nullptr, op.getOverAttr());
  tiles.setGrouping(grouping);
  size_t arguments = grouping ? 6 : 4;
  return b.createBlock(&tiles.getRegion(), {},
                       SmallVector<Type>(arguments, b.getI32Type()),
                       SmallVector<Location>(arguments, b.getLoc()));
}

KernelOp Tiler::buildKernel() {
  SmallVector<Value> inputs = op->getOperands().drop_back();
  kernel = KernelOp::create(b, "matmul", inputs, op.getInit());
  kernel.setScheduleAttr(op.getScheduleAttr());
  b.setInsertionPointToStart(kernel.getBody());
  Block *body = buildTileLoop();
  Value row = body->getArgument(0), column = body->getArgument(1);

  if (op.getEffectiveGrouping())
    group = body->getArgument(4);
  a = getView(op.getA());
  aScale = getView(op.getAScale());
  bMatrix = getView(op.getB());
  bScale = getView(op.getBScale());
  result = getView(op.getInit());
  // What a tile reads past its group's end stays in rows that are not stored.
  if (op.getGrouping() && op.getGrouping() != Grouping::AlongK)
    result = ClipOp::create(b, result, op.getGroupAxis(), body->getArgument(5));

  Value sum = buildSum(row, column, body->getArgument(2), body->getArgument(3));
  if (schedule.splitK > 1)
    sum = SumSplitsOp::create(b, sum.getType(), sum, schedule.splitK)
              .getResult(0);
  buildStore(sum, row, column);
  return kernel;
}

static LogicalResult tile(MatmulOp op) {
  std::optional<Schedule> schedule = op.getSchedule();
  if (!schedule || !schedule->isComplete() || schedule->swap)
    return op.emitOpError("needs fp8gemm-select-schedule and "
                          "fp8gemm-swap-operands to run first");
  const Target *target = getTarget(op);
  if (!target)
    return failure();
  if (std::optional<std::string> reason =
          explainIllegal(Problem(op), *schedule, *target))
    return emitError(op.getLoc(), "illegal schedule: ") << *reason;

  op->replaceAllUsesWith(Tiler(op).buildKernel());
  op.erase();
  return success();
}

namespace {
struct Tile : fp8gemm::impl::TilePassBase<Tile> {
  void runOnOperation() override {
    if (failed(rewriteEach<MatmulOp>(getOperation(), tile)))
      signalPassFailure();
  }
};
} // namespace
