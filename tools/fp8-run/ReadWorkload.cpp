//===- ReadWorkload.cpp - Learn from the IR what to run -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ReadWorkload.h"

#include "Groups.h"
#include "ReadRegion.h"
#include "Sparsity.h"

using mlir::failure;
using mlir::FailureOr;
using mlir::ShapedType;
using mlir::fp8gemm::Axis;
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

  void requireMultiple(int64_t block) { multiple = block; }

  int64_t choose(SizeRequest &request, int64_t addToFallback = 0) const {
    int64_t size = exact.value_or(request.given.value_or(covered.value_or(
        countBlocks(request.fallback + addToFallback, multiple) * multiple)));
    request.met |= size == request.given;
    return size;
  }

private:
  std::optional<int64_t> exact, covered;
  int64_t multiple = 1;
};

} // namespace

size_t getIndex(mlir::Value argument) {
  return llvm::cast<mlir::BlockArgument>(argument).getArgNumber();
}

std::optional<size_t> findIndex(mlir::Value argument) {
  return argument ? std::optional(getIndex(argument)) : std::nullopt;
}

/// The rows and the columns, which may follow the groups.
static std::pair<int64_t, int64_t> getMatrixSizes(ShapedType type) {
  llvm::ArrayRef<int64_t> sizes = type.getShape().take_back(2);
  return {sizes[0], sizes[1]};
}

static ScaleLayout convertLayout(mlir::fp8gemm::ScaleLayout layout) {
  using Stated = mlir::fp8gemm::ScaleLayout;
  return layout == Stated::Plain      ? ScaleLayout::Plain
         : layout == Stated::Packed   ? ScaleLayout::Packed
         : layout == Stated::Repacked ? ScaleLayout::Repacked
                                      : ScaleLayout::Swizzled;
}

Operand readScaled(mlir::Value data, const mlir::fp8gemm::Scales &scales) {
  auto convert = [](int64_t block) {
    return block == kWholeExtent ? kWholeBlock : block;
  };
  return {getIndex(data),
          getIndex(scales.tensor),
          convert(scales.block.getRows()),
          convert(scales.block.getK()),
          std::nullopt,
          convertLayout(scales.layout)};
}

Operand readOperand(const MatmulOperand &source) {
  Operand operand = source.scale ? readScaled(source.data, source.getScales())
                                 : Operand{getIndex(source.data), std::nullopt};
  operand.metadata = findIndex(source.metadata);
  if (source.packed)
    operand.packed = source.packed.isInteger() ? Packed::Int4 : Packed::E2M1;
  operand.globalScale = findIndex(source.globalScale);
  operand.hasGlobalRows =
      source.globalScale && source.getGlobalBlock().getRows() == 1;
  return operand;
}

static Operand readOperand(const MatmulOperand &source, Extent &rows,
                           Extent &k) {
  Operand operand = readOperand(source);
  if (operand.packed)
    k.requireMultiple(source.getStoredBlock().getK());
  if (operand.hasGlobalRows)
    rows.addSize(getMatrixSizes(source.globalScale.getType()).first);
  auto [dataRows, dataK] = getMatrixSizes(source.data.getType());
  rows.addSize(dataRows);
  if (!source.metadata) {
    k.addSize(source.getK());
  } else {
    auto [tileRows, tileBytes] = getMatrixSizes(source.metadata.getType());
    rows.addScales(tileRows, kSparseTileRows);
    k.addScales(tileBytes, 1);
    k.addScales(dataK, 2);
  }
  if (source.scale) {
    auto [scaleRows, scaleK] = getMatrixSizes(source.scale.getType());
    rows.addScales(scaleRows, source.getScales().getPitch(Axis::Rows).span);
    auto [span, count] = source.getScales().getPitch(Axis::Columns);
    k.addScales(ShapedType::isStatic(scaleK) ? scaleK / count : scaleK,
                span * source.getPacking());
  }
  return operand;
}

static GroupKind convertGrouping(Grouping grouping) {
  switch (grouping) {
  case Grouping::Counts:
    return GroupKind::Counts;
  case Grouping::Ends:
    return GroupKind::Ends;
  case Grouping::RowIds:
  case Grouping::PerRow:
    return GroupKind::RowIds;
  case Grouping::Masked:
    return GroupKind::Masked;
  case Grouping::AlongK:
    return GroupKind::AlongK;
  }
  llvm_unreachable("unknown grouping");
}

static Groups readGroups(MatmulOp op, Extent &m, SizeRequest &countRequest) {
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
    groups.values = getIndex(values);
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
    if (mlir::fp8gemm::isNumber(value)) {
      workload.inputs.push_back({getIndex(value)});
      continue;
    }
    auto type = llvm::cast<ShapedType>(value.getType());
    auto [rows, columns] = getMatrixSizes(type);
    workload.inputs.push_back(
        {getIndex(value), type.getRank() == 3, rows != 1, columns != 1});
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

static void readOutputs(MatmulOp op, Extent &m, Extent &n, Workload &workload) {
  workload.result = getIndex(op.getInit());
  auto [rows, columns] = getMatrixSizes(op.getInit().getType());
  m.addSize(rows);
  n.addSize(columns);
  if (!op.getInitScale())
    return;

  workload.resultScale = getIndex(op.getInitScale());
  workload.resultBlock = op.getResultBlockAttr().getK();
  auto [scaleRows, scaleColumns] = getMatrixSizes(op.getInitScale().getType());
  m.addSize(scaleRows);
  n.addScales(scaleColumns, workload.resultBlock);
}

static std::optional<RowIds> readRowIds(mlir::Value ids, Extent &m) {
  if (!ids)
    return std::nullopt;
  m.addSize(llvm::cast<ShapedType>(ids.getType()).getDimSize(0));
  return RowIds{getIndex(ids)};
}

FailureOr<Workload> readWorkload(MatmulOp op, SizeRequests &sizes) {
  if (op.getSwapped())
    return op.emitError() << "fp8-run cannot check a swapped matmul, which is "
                             "internal to the compiler";
  if (op.getGrouping() == Grouping::PerRow)
    return op.emitError() << "fp8-run cannot check groups per_row, which are "
                             "internal to the compiler";

  // A matrix times its own transpose has one size for both M and N.
  bool square = op.getA() == op.getB() && !op.getGated() && !op.getGather();
  Extent m, separateN, rowsOfB, k, gathered, scattered;
  Extent &n = square ? m : separateN;
  auto [aOperand, bOperand] = op.getMatmulOperands();
  Workload workload;
  workload.a = readOperand(aOperand, op.getGather() ? gathered : m, k);
  workload.b = readOperand(bOperand, rowsOfB, k);
  n.addMultiple(rowsOfB, op.getGated() ? 2 : 1);
  readOutputs(op, op.getScatter() ? scattered : m, n, workload);
  workload.gather = readRowIds(op.getGather(), m);
  workload.scatter = readRowIds(op.getScatter(), m);
  if (failed(readEpilogue(op, m, n, workload)))
    return failure();
  workload.groups = readGroups(op, m, sizes[3]);
  // Row ids need room for several aligned runs, or there is only one group.
  workload.m = m.choose(sizes[0], workload.groups.kind == GroupKind::RowIds
                                      ? 2 * kGroupAlignment
                                      : 0);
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
  workload.accumulate = op.getAccumulate();
  workload.zeroPadding = op.getZeroPadding();
  workload.fastAccumulation = op.getFastAccumulation();
  return workload;
}

FailureOr<Layer> readLayer(mlir::fp8gemm::MoeOp op, SizeRequests &sizes) {
  Layer layer;
  Extent tokens, map, known;
  layer.x = readOperand(op.getTokensOperand(), tokens, known);
  layer.gateUp = readOperand(op.getGateUpOperand(), known, known);
  layer.down = readOperand(op.getDownOperand(), known, known);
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
