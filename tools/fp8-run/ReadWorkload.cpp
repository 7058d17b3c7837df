//===- ReadWorkload.cpp - Learn from the IR what to run -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ReadWorkload.h"

#include "Groups.h"
#include "ReadRegion.h"
#include "ReadViews.h"
#include "Sparsity.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <numeric>

using mlir::BlockArgument;
using mlir::failure;
using mlir::FailureOr;
using mlir::ShapedType;
using mlir::fp8gemm::Axis;
using mlir::fp8gemm::getRowDimension;
using mlir::fp8gemm::Grouping;
using mlir::fp8gemm::kWholeExtent;
using mlir::fp8gemm::MatmulOp;
using mlir::fp8gemm::MatmulOperand;

namespace fp8gemm::run {

namespace {

/// What the types say about one of M, N, K and G.
class Extent {
public:
  void addSize(int64_t size) {
    if (ShapedType::isStatic(size))
      exact = size;
  }

  /// A static count of scales confines a dynamic size to its last block.
  void addScales(int64_t count, int64_t block) {
    if (ShapedType::isStatic(count) && block != kWholeExtent)
      covered = std::min(count * block, covered.value_or(INT64_MAX));
  }

  /// Takes over what is known about an extent that is `factor` times this one.
  void addMultiple(const Extent &multiple, int64_t factor) {
    if (multiple.exact)
      exact = *multiple.exact / factor;
    if (multiple.covered)
      addScales(1, *multiple.covered / factor);
  }

  /// An argument that splits this extent in two holds only whole blocks.
  void addDivisor(int64_t block) { divisor = std::lcm(divisor, block); }

  int64_t choose(SizeRequest &request, int64_t addToFallback = 0) const {
    int64_t size = exact.value_or(request.given.value_or(
        covered.value_or(request.fallback + addToFallback)));
    size = exact.value_or((size + divisor - 1) / divisor * divisor);
    request.met |= size == request.given;
    return size;
  }

private:
  std::optional<int64_t> exact, covered;
  int64_t divisor = 1;
};

} // namespace

static FailureOr<size_t> getArgumentIndex(mlir::Operation *op,
                                          mlir::Value value,
                                          const llvm::Twine &name) {
  auto argument = llvm::dyn_cast<BlockArgument>(skipViews(value));
  if (!argument || !argument.getOwner()->isEntryBlock())
    return op->emitError() << "fp8-run needs " << name
                           << " to be an argument of the function";
  return argument.getArgNumber();
}

/// The rows and the columns, which may follow the groups.
static std::pair<int64_t, int64_t> getMatrixSizes(ShapedType type) {
  llvm::ArrayRef<int64_t> sizes = type.getShape().take_back(2);
  return {sizes[0], sizes[1]};
}

static ScaleLayout convertLayout(mlir::fp8gemm::ScaleLayout layout) {
  using Stated = mlir::fp8gemm::ScaleLayout;
  return layout == Stated::Plain    ? ScaleLayout::Plain
         : layout == Stated::Packed ? ScaleLayout::Packed
                                    : ScaleLayout::Swizzled;
}

static FailureOr<Operand> readOperand(mlir::Operation *op,
                                      const MatmulOperand &source, Extent &rows,
                                      Extent &k) {
  FailureOr<size_t> data = getArgumentIndex(op, source.data, source.name);
  if (failed(data))
    return failure();
  Operand operand;
  operand.data = *data;
  auto [dataRows, dataK] = getMatrixSizes(source.data.getType());
  rows.addSize(dataRows);
  if (!source.metadata) {
    k.addSize(dataK);
  } else {
    FailureOr<size_t> metadata =
        getArgumentIndex(op, source.metadata, "the metadata of " + source.name);
    if (failed(metadata))
      return failure();
    operand.metadata.emplace(*metadata);
    auto [tileRows, tileBytes] = getMatrixSizes(source.metadata.getType());
    rows.addScales(tileRows, kSparseTileRows);
    k.addScales(tileBytes, 1);
    k.addScales(dataK, 2);
  }
  if (!source.scale)
    return operand;

  FailureOr<size_t> scale =
      getArgumentIndex(op, source.scale, "the scale of " + source.name);
  if (failed(scale))
    return failure();
  auto convert = [](int64_t block) {
    return block == kWholeExtent ? kWholeBlock : block;
  };
  operand.scale.emplace(*scale);
  operand.blockRows = convert(source.block.getRows());
  operand.blockK = convert(source.block.getK());
  auto [scaleRows, scaleK] = getMatrixSizes(source.scale.getType());
  operand.scaleLayout = convertLayout(source.scaleLayout);
  rows.addScales(scaleRows, source.getScales().getPitch(Axis::Rows).span);
  auto [span, count] = source.getScales().getPitch(Axis::Columns);
  k.addScales(ShapedType::isStatic(scaleK) ? scaleK / count : scaleK, span);
  return operand;
}

static GroupKind convertGrouping(Grouping grouping) {
  switch (grouping) {
  case Grouping::Counts:
    return GroupKind::Counts;
  case Grouping::Ends:
    return GroupKind::Ends;
  case Grouping::RowIds:
    return GroupKind::RowIds;
  case Grouping::Masked:
    return GroupKind::Masked;
  case Grouping::AlongK:
    return GroupKind::AlongK;
  }
  llvm_unreachable("unknown grouping");
}

static FailureOr<Groups> readGroups(MatmulOp op, Extent &m,
                                    SizeRequest &countRequest) {
  Groups groups;
  std::optional<Grouping> grouping = op.getEffectiveGrouping();
  if (!grouping)
    return groups;
  groups.kind = convertGrouping(*grouping);
  groups.expectedRows = op.getExpectedM();

  Extent count;
  for (mlir::Type type : op->getOperandTypes())
    if (auto tensor = llvm::dyn_cast<ShapedType>(type);
        tensor && tensor.getRank() == 3)
      count.addSize(tensor.getDimSize(0));
  if (auto values = op.getGroupValues()) {
    FailureOr<size_t> index =
        getArgumentIndex(op, values, "the groups' vector");
    if (failed(index))
      return failure();
    groups.values.emplace(*index);
    (groups.kind == GroupKind::RowIds ? m : count)
        .addSize(values.getType().getDimSize(0));
  }
  groups.count = count.choose(countRequest);
  return groups;
}

static mlir::LogicalResult readEpilogue(MatmulOp op, Extent &m, Extent &n,
                                        Workload &workload) {
  workload.gated = op.getGated();
  workload.softmax = op.getSoftmax();
  for (mlir::Value value : op.getInputs()) {
    FailureOr<size_t> index = getArgumentIndex(op, value, "each input");
    if (failed(index))
      return failure();
    if (mlir::fp8gemm::isNumber(value)) {
      workload.inputs.push_back({*index});
      continue;
    }
    auto type = llvm::cast<ShapedType>(value.getType());
    auto [rows, columns] = getMatrixSizes(type);
    workload.inputs.push_back(
        {*index, type.getRank() == 3, rows != 1, columns != 1});
    if (rows != 1)
      m.addSize(rows);
    if (columns != 1)
      n.addSize(columns);
  }
  if (op.getEpilogue().empty())
    return mlir::success();
  workload.region = readRegion(op.getEpilogue().front());
  return mlir::success(workload.region.has_value());
}

static mlir::LogicalResult readOutputs(MatmulOp op, Extent &m, Extent &n,
                                       Workload &workload) {
  // One that starts from tensor.empty is passed after the other arguments.
  size_t next = op->getParentOfType<mlir::func::FuncOp>().getNumArguments();
  auto getIndex = [&](mlir::Value value, llvm::StringRef name) {
    return value.getDefiningOp<mlir::tensor::EmptyOp>()
               ? FailureOr<size_t>(next++)
               : getArgumentIndex(op, value, name);
  };
  FailureOr<size_t> result = getIndex(op.getInit(), "the destination");
  if (failed(result))
    return failure();
  workload.result = *result;
  auto [rows, columns] = getMatrixSizes(op.getInit().getType());
  m.addSize(rows);
  n.addSize(columns);
  if (!op.getInitScale())
    return mlir::success();

  workload.resultScale = getIndex(op.getInitScale(), "the destination's scale");
  workload.resultBlock = op.getResultBlockAttr().getK();
  auto [scaleRows, scaleColumns] = getMatrixSizes(op.getInitScale().getType());
  m.addSize(scaleRows);
  n.addScales(scaleColumns, workload.resultBlock);
  return mlir::success(workload.resultScale.has_value());
}

static mlir::LogicalResult readRowIds(MatmulOp op, mlir::Value ids, Extent &m,
                                      std::optional<RowIds> &read) {
  if (!ids)
    return mlir::success();
  FailureOr<size_t> index = getArgumentIndex(op, ids, "the ids");
  if (succeeded(index))
    read = {*index};
  m.addSize(llvm::cast<ShapedType>(ids.getType()).getDimSize(0));
  return index;
}

FailureOr<Workload> readWorkload(mlir::func::FuncOp function,
                                 SizeRequests &sizes) {
  for (mlir::Operation &op : function.getOps())
    if (llvm::isa<mlir::fp8gemm::QuantizeOp, mlir::fp8gemm::PackScalesOp,
                  mlir::fp8gemm::CompressOp>(op))
      return mlir::emitError(op.getLoc())
             << "fp8-run checks only matmuls and layers; compile "
             << op.getName().getStringRef()
             << " with fp8-opt, or call it from Python";
  auto matmuls = llvm::to_vector(function.getOps<MatmulOp>());
  if (matmuls.size() != 1)
    return function.emitError()
           << "fp8-run needs one fp8gemm.matmul in each function, but @"
           << function.getName() << " has " << matmuls.size();
  MatmulOp op = matmuls.front();
  if (op.getSwapped())
    return op.emitError() << "fp8-run cannot check a swapped matmul, which is "
                             "internal to the compiler";

  // A matrix times its own transpose has one size for both M and N.
  bool square = op.getA() == op.getB() && !op.getGated() && !op.getGather();
  Extent m, separateN, rowsOfB, k, gathered, scattered;
  Extent &n = square ? m : separateN;
  auto [aOperand, bOperand] = op.getMatmulOperands();
  FailureOr<Operand> a =
      readOperand(op, aOperand, op.getGather() ? gathered : m, k);
  if (failed(a))
    return failure();
  FailureOr<Operand> b = readOperand(op, bOperand, rowsOfB, k);
  if (failed(b))
    return failure();
  n.addMultiple(rowsOfB, op.getGated() ? 2 : 1);
  Workload workload;
  if (failed(readOutputs(op, op.getScatter() ? scattered : m, n, workload)) ||
      failed(readRowIds(op, op.getGather(), m, workload.gather)) ||
      failed(readRowIds(op, op.getScatter(), m, workload.scatter)) ||
      failed(readEpilogue(op, m, n, workload)) ||
      failed(readViews(op, workload)))
    return failure();
  FailureOr<Groups> groups = readGroups(op, m, sizes[3]);
  if (failed(groups))
    return failure();

  workload.groups = *groups;
  for (auto [operand, rows] : {std::pair(&*a, &m), std::pair(&*b, &n)})
    if (auto view = workload.views.find(operand->data);
        view != workload.views.end())
      for (auto [dimension, divisor] : view->second.sizes)
        if (int64_t axis = dimension - getRowDimension(op.getA()); axis >= 0)
          (axis == 0 ? *rows : k).addDivisor(divisor);
  // Row ids need room for several aligned runs, or there is only one group.
  workload.m = m.choose(
      sizes[0], groups->kind == GroupKind::RowIds ? 2 * kGroupAlignment : 0);
  if (square)
    n.addSize(workload.m);
  // Unless the types say otherwise, rows are gathered twice and scattered
  // apart.
  SizeRequest fewer{std::nullopt, workload.m / 2 + 1},
      more{std::nullopt, workload.m + 3};
  if (workload.gather)
    workload.gather->rows = gathered.choose(fewer);
  if (workload.scatter)
    workload.scatter->rows = scattered.choose(more);
  if (workload.scatter && workload.scatter->rows < workload.m)
    return op.emitError()
           << "fp8-run needs a row of the result for each of the " << workload.m
           << " rows that are scattered";
  workload.n = n.choose(sizes[1]);
  workload.k = k.choose(sizes[2]);
  workload.a = *a;
  workload.b = *b;
  workload.accumulate = op.getAccumulate();
  workload.fastAccumulation = op.getFastAccumulation();
  return workload;
}

FailureOr<Layer> readLayer(mlir::func::FuncOp function, SizeRequests &sizes) {
  auto layers = llvm::to_vector(function.getOps<mlir::fp8gemm::MoeOp>());
  if (layers.size() != 1 || !function.getOps<MatmulOp>().empty())
    return function.emitError()
           << "fp8-run needs a fp8gemm.moe to be alone in @"
           << function.getName();
  mlir::fp8gemm::MoeOp op = layers.front();
  for (mlir::Value operand : op->getOperands())
    if (!llvm::isa<BlockArgument>(operand))
      return op.emitError("fp8-run needs each operand of a layer to be an "
                          "argument of the function");
  auto getIndex = [](mlir::Value value) -> size_t {
    return llvm::cast<BlockArgument>(value).getArgNumber();
  };
  auto findIndex = [&](mlir::Value value) {
    return value ? std::optional(getIndex(value)) : std::nullopt;
  };

  Layer layer;
  Extent tokens, map, known;
  layer.x = *readOperand(op, op.getTokensOperand(), tokens, known);
  layer.gateUp = *readOperand(op, op.getGateUpOperand(), known, known);
  layer.down = *readOperand(op, op.getDownOperand(), known, known);
  for (auto tensor : {op.getIds(), op.getWeights(), op.getInit()})
    tokens.addSize(tensor.getType().getDimSize(0));
  layer.m = tokens.choose(sizes[0]);
  layer.experts = op.countExperts();
  layer.hidden = op.getHiddenSize();
  layer.width = op.getWidth();
  layer.topK = op.getTopK();
  if (op.getMap())
    map.addSize(op.getMap().getType().getDimSize(0));
  SizeRequest twoRanks{std::nullopt, 2 * layer.experts};
  layer.mapSize = map.choose(twoRanks);
  layer.ids = getIndex(op.getIds());
  layer.weights = getIndex(op.getWeights());
  layer.result = getIndex(op.getInit());
  layer.gateUpBias = findIndex(op.getGateUpBias());
  layer.downBias = findIndex(op.getDownBias());
  layer.map = findIndex(op.getMap());
  llvm::append_range(layer.numbers, llvm::map_range(op.getNumbers(), getIndex));
  FailureOr<ScalarProgram> activation = readRegion(op.getActivation().front());
  if (failed(activation))
    return failure();
  layer.activation = *activation;
  return layer;
}

} // namespace fp8gemm::run
