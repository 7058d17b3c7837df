//===- MatmulSizes.cpp - What a matmul asks of its operands' sizes --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem/Operands.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

using Relations = SmallVector<SizeRelation>;

static Extent getExtent(const Twine &name, Value tensor, Axis axis) {
  return {name.str(), cast<TypedValue<RankedTensorType>>(tensor),
          getDimension(tensor, axis)};
}

static StringRef getUnit(Axis axis) {
  return axis == Axis::Rows ? "row" : "column";
}

/// `scale` has `count` entries along `axis` for each `block` of `whole`.
static SizeRelation relateScale(StringRef owner, Value scale, Axis axis,
                                const Extent &whole, int64_t block,
                                int64_t count = 1) {
  std::string name = "the scale of " + owner.str();
  std::string entries =
      count == 1 ? formatv("{0} {1}", block == kWholeExtent ? "one" : "a",
                           getUnit(axis))
                       .str()
                 : formatv("{0} {1}s", count, getUnit(axis)).str();
  std::string message = name + " must have " + entries;
  if (block != kWholeExtent)
    message += formatv(" for each {0} of {1}'s", block, whole.name);
  return {getExtent(name, scale, axis), whole, message, block, count};
}

static void relatePacked(Relations &relations, const MatmulOperand &operand) {
  Extent columns = getExtent(operand.name, operand.data, Axis::Columns);
  int64_t span = operand.getStoredBlock().getK(),
          bytes = span / operand.getPacking();
  std::string scale = "the scale of " + operand.name.str(),
              global = "the global scale of " + operand.name.str();
  relations.push_back({columns, columns,
                       formatv("{0} has blocks of {1} along K, so it must have "
                               "a multiple of {2} columns",
                               operand.name, span, bytes),
                       bytes, bytes});
  relations.push_back(
      {getExtent(scale, operand.scale, Axis::Columns), columns,
       formatv(
           "{0} must have a column for each {1} of K, which are {2} of {3}'s",
           scale, span, bytes, operand.name),
       bytes});
  Extent rows = getExtent(operand.name, operand.data, Axis::Rows);
  relations.push_back(
      relateScale(operand.name, operand.scale, Axis::Rows, rows, 1));
  if (!operand.globalScale)
    return;
  relations.push_back({getExtent(global, operand.globalScale, Axis::Columns),
                       columns, global + " must have one column",
                       kWholeExtent});
  if (!isBroadcast(operand.globalScale, Axis::Rows))
    relations.push_back(
        {getExtent(global, operand.globalScale, Axis::Rows), rows,
         formatv("{0} must have one row, or one for each of {1}'s", global,
                 operand.name)});
}

void fp8gemm::relateOperand(Relations &relations, const MatmulOperand &operand,
                            const Extent &k) {
  if (operand.packed)
    return relatePacked(relations, operand);
  Extent rows = getExtent(operand.name, operand.data, Axis::Rows);
  Extent columns = getExtent(operand.name, operand.data, Axis::Columns);
  if (operand.scale) {
    for (const auto &[axis, whole] :
         {std::pair(Axis::Rows, rows),
          std::pair(Axis::Columns, operand.metadata ? k : columns)}) {
      auto [span, count] = operand.getScales().getPitch(axis);
      relations.push_back(
          relateScale(operand.name, operand.scale, axis, whole, span, count));
    }
  }
  if (!operand.metadata)
    return;
  std::string name = "the metadata of " + operand.name.str();
  relations.push_back(
      {columns, k,
       formatv("{0} is sparse, so it must have 2 columns for each 4 of K",
               operand.name),
       /*block=*/4, /*factor=*/2});
  relations.push_back({getExtent(name, operand.metadata, Axis::Rows), rows,
                       formatv("{0} must have a row for each {1} of {2}'s",
                               name, kMetadataRows, operand.name),
                       kMetadataRows});
  relations.push_back(
      {getExtent(name, operand.metadata, Axis::Columns), k,
       formatv("{0} must have {1} columns for each {1} of K", name, kMetadataK),
       kMetadataK, kMetadataK});
}

static std::string getInputName(size_t index) {
  return formatv("input {0}", index);
}

/// What must match one axis of the result, which is `operand`'s.
static void relateAxis(Relations &relations, MatmulOp op, Axis axis,
                       const MatmulOperand &operand) {
  Extent result = getExtent("the result", op.getInit(), axis);
  bool isFeatures = axis == op.getFeatureAxis();
  Extent rows = isFeatures ? getExtent(operand.name, operand.data, Axis::Rows)
                           : op.getExtentOfM();
  // A scattered result has any number of rows.
  bool isScattered = !isFeatures && op.getScatter();
  if (isScattered)
    relations.push_back({{"the scatter's ids", op.getScatter(), 0},
                         rows,
                         "a scatter needs an id for each row of the product"});
  else if (op.getGather() && !isFeatures)
    relations.push_back(
        {result, rows, "the result must have a row for each id of the gather"});
  else if (op.getGated() && isFeatures)
    relations.push_back(
        {rows, result,
         formatv(
             "{0} is gated, so it must have 2 rows for each {1} of the result",
             operand.name, getUnit(axis)),
         /*block=*/1, /*factor=*/2});
  else
    relations.push_back(
        {result, rows,
         axis == Axis::Rows
             ? "the result must have as many rows as A"
             : "the result must have as many columns as B has rows"});
  if (op.getGated() && isFeatures && operand.metadata)
    relations.push_back(
        {result, result,
         formatv("gated sparse weights need an N that is a multiple of {0}",
                 kMetadataRows),
         kMetadataRows, kMetadataRows});

  if (op.getInitScale())
    relations.push_back(
        relateScale("the result", op.getInitScale(), axis, result,
                    isFeatures ? op.getResultBlock()->getK() : 1));
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    if (!isNumber(input) && !isBroadcast(input, axis))
      relations.push_back({getExtent(getInputName(index), input, axis),
                           isScattered ? rows : result,
                           formatv("{0} must have as many {1}s as the result, "
                                   "or a static size of 1",
                                   getInputName(index), getUnit(axis))});
}

static void relateGroups(Relations &relations, MatmulOp op) {
  SmallVector<Extent> counts;
  auto add = [&](const Twine &name, Value value) {
    auto tensor = dyn_cast_or_null<TypedValue<RankedTensorType>>(value);
    if (tensor && tensor.getType().getRank() == 3)
      counts.push_back({name.str(), tensor, 0});
  };
  for (const MatmulOperand &operand : op.getMatmulOperands()) {
    add(operand.name, operand.data);
    add("the metadata of " + operand.name, operand.metadata);
    add("the scale of " + operand.name, operand.scale);
    add("the global scale of " + operand.name, operand.globalScale);
  }
  add("the result", op.getInit());
  add("the scale of the result", op.getInitScale());
  for (auto [index, input] : llvm::enumerate(op.getInputs()))
    add(getInputName(index), input);

  Extent values{"the group vector", op.getGroupValues(), 0};
  if (hasRowIds(op.getGrouping())) {
    Extent m = op.getExtentOfM();
    relations.push_back(
        {values, m,
         formatv("there must be a group id for each row of {0}", m.name)});
  } else if (values.tensor) {
    counts.push_back(values);
  }
  for (const Extent &count : llvm::drop_begin(counts))
    relations.push_back({count, counts.front(),
                         formatv("{0} must have as many groups as {1}",
                                 count.name, counts.front().name)});
}

Relations MatmulOp::getSizeRelations() {
  Relations relations;
  MatmulOperand dense = getDenseOperand();
  Extent k = getExtent(dense.name, dense.data, Axis::Columns);
  if (!getAElement() != !getBElement()) {
    MatmulOperand packed = getMatmulOperands()[getAElement() ? 0 : 1];
    relations.push_back(
        {k, getExtent(packed.name, packed.data, Axis::Columns),
         formatv(
             "{0} holds 4 bits, so {1} must have 2 columns for each of its own",
             packed.name, dense.name),
         /*block=*/1, /*factor=*/2});
  } else if (!getAMetadata() && !getBMetadata()) {
    relations.push_back({getExtent("B", getB(), Axis::Columns), k,
                         "A and B must have the same K"});
  }
  for (Axis axis : {Axis::Rows, Axis::Columns})
    relateAxis(relations, *this, axis, getMatmulOperands()[getDimension(axis)]);
  for (const MatmulOperand &operand : getMatmulOperands())
    relateOperand(relations, operand, k);
  if (getEffectiveGrouping())
    relateGroups(relations, *this);
  return relations;
}
