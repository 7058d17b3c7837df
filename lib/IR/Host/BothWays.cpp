//===- BothWays.cpp - The rules of fp8gemm.quantize_both_ways -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem/Operands.h"

using namespace mlir;
using namespace mlir::fp8gemm;

MutableOperandRange QuantizeBothWaysOp::getDpsInitsMutable() {
  unsigned first = getDataMutable().getOperandNumber();
  return {*this, first, getNumOperands() - first};
}

int64_t QuantizeBothWaysOp::countParts() {
  if (getFunction().empty() || getFunction().front().empty())
    return 1;
  int64_t values = getFunction().front().back().getNumOperands();
  return std::clamp<int64_t>(values - (getRowSums() ? 1 : 0), 1, 2);
}

static Extent getExtentAlong(StringRef name, Value tensor, Axis axis) {
  return {name.str(), cast<TypedValue<RankedTensorType>>(tensor),
          getDimension(tensor, axis)};
}

SmallVector<SizeRelation> QuantizeBothWaysOp::getSizeRelations() {
  Extent rows = getGather()
                    ? Extent{"the ids", getGather(), 0}
                    : getExtentAlong("the source", getSource(), Axis::Rows),
         sourceColumns =
             getExtentAlong("the source", getSource(), Axis::Columns),
         columns = getExtentAlong("the data", getData(), Axis::Columns);
  SmallVector<SizeRelation> relations;
  auto relate = [&](StringRef name, Value tensor, Axis axis,
                    const Extent &whole, int64_t block = 1) {
    relations.push_back(
        {getExtentAlong(name, tensor, axis), whole,
         (name + " has the wrong number of " + stringifyAxis(axis)).str(),
         block});
  };
  auto relateData = [&](StringRef name, Value data, Value scale) {
    if (getRowDimension(data) == 1)
      relations.push_back(
          {{name.str(), cast<TypedValue<RankedTensorType>>(data), 0},
           {"the source", getSource(), 0},
           (name + " must have as many matrices as the source").str()});
    relateScales(relations, "a scale",
                 {cast<TypedValue<RankedTensorType>>(scale), getBlock(),
                  ScaleLayout::Plain},
                 name, data);
  };

  for (Value input : getInputs()) {
    relate("an input", input, Axis::Rows, rows);
    if (!isBroadcast(input, Axis::Columns))
      relate("an input", input, Axis::Columns, sourceColumns, 2);
  }
  relate("the data", getData(), Axis::Rows, rows);
  relate("the data", getData(), Axis::Columns, sourceColumns,
         !getFunction().empty() && countParts() == 1 ? 2 : 1);
  relateData("the data", getData(), getScale());

  if (Value transposed = getTransposedData()) {
    StringRef name = "the transposed data";
    relate(name, transposed, Axis::Rows, columns);
    if (Extent k = getExtentAlong(name, transposed, Axis::Columns); getGroups())
      relations.push_back({k, k, "with groups, K must be a multiple of 128",
                           kGroupAlignment, kGroupAlignment});
    else
      relate(name, transposed, Axis::Columns, rows);
    relateData(name, transposed, getTransposedScale());
  }
  if (getGroups())
    relations.push_back({{"the result", getPaddedCounts(), 0},
                         {"the vector of groups", getGroups(), 0},
                         "there must be a padded count for each group"});
  if (Value sums = getColumnSums()) {
    StringRef name = "the matrix of column sums";
    if (getGroups())
      relate(name, sums, Axis::Rows, {"the vector of groups", getGroups(), 0});
    else
      relate(name, sums, Axis::Rows, rows, kWholeExtent);
    relate(name, sums, Axis::Columns, columns);
  }
  if (Value sums = getRowSums()) {
    relate("the matrix of row sums", sums, Axis::Rows, rows, kWholeExtent);
    relate("the matrix of row sums", sums, Axis::Columns, rows);
  }
  return relations;
}

static LogicalResult verifyClauses(QuantizeBothWaysOp op) {
  if (!op.getTransposedData() != !op.getTransposedScale())
    return op.emitOpError("needs the transposed data and its scale together");
  int64_t stacked = getRowDimension(op.getSource());
  for (Value result :
       std::array<Value, 4>{op.getData(), op.getScale(), op.getTransposedData(),
                            op.getTransposedScale()})
    if (result && getRowDimension(result) != stacked)
      return op.emitOpError("needs data and scales of the source's rank");
  if (stacked && (op.getGather() || op.getGroups() || op.getColumnSums() ||
                  !op.getFunction().empty()))
    return op.emitOpError("can only quantize a stack of matrices as it is");
  BlockAttr block = op.getBlock();
  if (block.getRows() == kWholeExtent || !variesAlongK(block) ||
      block.getK() == 16)
    return op.emitOpError(
        "needs a block of at most 128 rows, and 32 to 128 of K");
  if (!op.getGroups() != !op.getPaddedCounts() ||
      !op.getGroups() != !op.getGrouping())
    return op.emitOpError(
        "must have groups, their form and padded counts, or none");
  // A group may start inside a block of several rows.
  if (op.getGroups() && (!op.getTransposedData() || block.getRows() != 1 ||
                         (op.getGrouping() != Grouping::Counts &&
                          op.getGrouping() != Grouping::Ends)))
    return op.emitOpError("takes groups only as counts or ends, for transposed "
                          "data whose blocks have one row");
  return success();
}

static LogicalResult verifyFunction(QuantizeBothWaysOp op) {
  if (op.getFunction().empty())
    return op.getInputs().empty() && !op.getRowSums()
               ? success()
               : op.emitOpError(
                     "needs a function for other inputs or for row sums");
  int64_t columns = op.getSource().getType().getDimSize(1);
  if (columns < 2 || columns % 2 != 0)
    return op.emitOpError("needs a source with a static and even count of "
                          "columns for its function");
  return verifyScalarRegion(
      op, op.getFunction().front(), "a function", 2 + op.getInputs().size(),
      "the gate, the up value and an element of each input",
      op.countParts() + (op.getRowSums() ? 1 : 0));
}

LogicalResult QuantizeBothWaysOp::verifyRegions() {
  if (failed(verifyClauses(*this)) || failed(verifyFunction(*this)))
    return failure();
  return success(
      llvm::all_of(getSizeRelations(), [&](const SizeRelation &relation) {
        return succeeded(relation.verify(*this));
      }));
}
