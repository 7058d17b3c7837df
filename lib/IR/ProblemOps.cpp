//===- ProblemOps.cpp - What to compute -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "fp8gemm/IR/Ops.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

bool fp8gemm::isOperandElement(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type);
}

bool fp8gemm::isScaleElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float8E8M0FNUType>(type);
}

bool fp8gemm::isResultElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float16Type>(type);
}

bool fp8gemm::isMatrixElement(Type type) {
  return isOperandElement(type) || isScaleElement(type) ||
         isResultElement(type) || type.isSignlessInteger(8) ||
         type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

static ParseResult parseResultType(OpAsmParser &parser, Type &result,
                                   Type &init) {
  ParseResult parsed = parser.parseType(result);
  init = result;
  return parsed;
}

static void printResultType(OpAsmPrinter &printer, Operation *, Type result,
                            Type) {
  printer << result;
}

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.cpp.inc"

std::array<Factor, 2> MatmulOp::getFactors() {
  return {Factor{"A", getA(), getAScale(), getABlockAttr(),
                 getALayout().value_or(Layout::Rows)},
          Factor{"B", getB(), getBScale(), getBBlockAttr(),
                 getBLayout().value_or(Layout::Rows)}};
}

std::optional<Grouping> MatmulOp::getEffectiveGrouping() {
  if (!getGrouping() && getType().getRank() == 3)
    return Grouping::Masked;
  return getGrouping();
}

TypedValue<RankedTensorType> MatmulOp::getGroupedTensor() {
  for (TypedValue<RankedTensorType> tensor : {getB(), getA(), getInit()})
    if (tensor.getType().getRank() == 3)
      return tensor;
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Sizes
//===----------------------------------------------------------------------===//

static Extent getRows(const Twine &name, TypedValue<RankedTensorType> tensor) {
  return {name.str(), tensor, getRowDimension(tensor)};
}

static Extent getColumns(const Twine &name,
                         TypedValue<RankedTensorType> tensor) {
  return {name.str(), tensor, getColumnDimension(tensor)};
}

static void relateScale(SmallVectorImpl<SizeRelation> &relations,
                        const Factor &factor) {
  std::string name = "the scale of " + factor.name.str();
  for (auto [get, unit, block] :
       {std::tuple(&getRows, "row", factor.block.getRows()),
        std::tuple(&getColumns, "column", factor.block.getK())}) {
    std::string message =
        block == kWholeExtent
            ? formatv("{0} must have one {1}", name, unit).str()
            : formatv("{0} must have a {1} for each {2} of {3}'s", name, unit,
                      block, factor.name)
                  .str();
    relations.push_back({get(name, factor.scale), get(factor.name, factor.data),
                         message, block});
  }
}

static void relateGroups(SmallVectorImpl<SizeRelation> &relations,
                         MatmulOp op) {
  SmallVector<Extent> counts;
  auto add = [&](const Twine &name, TypedValue<RankedTensorType> tensor) {
    if (tensor && tensor.getType().getRank() == 3)
      counts.push_back({name.str(), tensor, 0});
  };
  for (const Factor &factor : op.getFactors()) {
    add(factor.name, factor.data);
    add("the scale of " + factor.name, factor.scale);
  }
  add("the result", op.getInit());

  Extent values{"the group vector", op.getGroupValues(), 0};
  if (op.getGrouping() == Grouping::RowIds) {
    Factor ragged = op.getFactors()[op.getGroupAxis() == Axis::Columns];
    relations.push_back(
        {values, getRows(ragged.name, ragged.data),
         formatv("there must be a group id for each row of {0}", ragged.name)});
  } else if (values.tensor) {
    counts.push_back(values);
  }
  for (const Extent &count : llvm::drop_begin(counts))
    relations.push_back({count, counts.front(),
                         formatv("{0} must have as many groups as {1}",
                                 count.name, counts.front().name)});
}

SmallVector<SizeRelation> MatmulOp::getSizeRelations() {
  SmallVector<SizeRelation> relations = {
      {getColumns("B", getB()), getColumns("A", getA()),
       "A and B must have the same K"},
      {getRows("the result", getInit()), getRows("A", getA()),
       "the result must have as many rows as A"},
      {getColumns("the result", getInit()), getRows("B", getB()),
       "the result must have as many columns as B has rows"}};
  for (const Factor &factor : getFactors())
    if (factor.scale)
      relateScale(relations, factor);
  if (getEffectiveGrouping())
    relateGroups(relations, *this);
  return relations;
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

static LogicalResult verifyTensor(MatmulOp op, const Twine &name,
                                  RankedTensorType type, int64_t rank,
                                  bool (*isLegalElement)(Type),
                                  StringRef legalElements) {
  if (type.getRank() != rank)
    return op.emitOpError() << name << " must have rank " << rank
                            << (op.getGrouping() ? " with these groups"
                                : op.getEffectiveGrouping() ? " in a batch"
                                                            : "")
                            << ", but has type " << type;
  if (!isLegalElement(type.getElementType()))
    return op.emitOpError() << name << " must hold " << legalElements
                            << ", but holds " << type.getElementType();
  if (type.getEncoding())
    return op.emitOpError()
           << name << " must have no encoding, but has type " << type;
  if (llvm::any_of(type.getShape(), [](int64_t n) { return n > kMaxExtent; }))
    return op.emitOpError() << name << " is " << formatShape(type.getShape())
                            << ", but a size may be at most " << kMaxExtent;
  if (rank == 3 && type.getDimSize(0) > kMaxGroups)
    return op.emitOpError() << name << " has " << type.getDimSize(0)
                            << " groups, but may have at most " << kMaxGroups;
  return success();
}

static LogicalResult verifyFactor(MatmulOp op, const Factor &factor,
                                  int64_t rank) {
  if (failed(verifyTensor(op, factor.name, factor.data.getType(), rank,
                          isOperandElement, "f8E4M3FN or f8E5M2")))
    return failure();
  if (!factor.scale != !factor.block)
    return op.emitOpError()
           << factor.name << " must have both a scale and a block, or neither";
  if (!factor.scale)
    return success();
  return verifyTensor(op, "the scale of " + factor.name, factor.scale.getType(),
                      rank, isScaleElement, "f32, bf16 or f8E8M0FNU");
}

/// Those of A, B and the result.
static std::array<int64_t, 3> getExpectedRanks(MatmulOp op) {
  std::optional<Grouping> grouping = op.getEffectiveGrouping();
  if (!grouping)
    return {2, 2, 2};
  if (grouping == Grouping::Masked)
    return {3, 3, 3};
  if (grouping == Grouping::AlongK)
    return {2, 2, 3};
  if (op.getGroupAxis() == Axis::Columns)
    return {3, 2, 2};
  return {2, 3, 2};
}

static LogicalResult verifyGroups(MatmulOp op) {
  if (!op.getGrouping() != !op.getGroupValues())
    return op.emitOpError(
        "must have both a grouping and its values, or neither");
  if (!op.getGrouping())
    return success();
  auto isIndex = [](Type type) {
    return type.isSignlessInteger(32) || type.isSignlessInteger(64);
  };
  return verifyTensor(op, "the group vector", op.getGroupValues().getType(), 1,
                      isIndex, "i32 or i64");
}

LogicalResult MatmulOp::verify() {
  std::array<int64_t, 3> ranks = getExpectedRanks(*this);
  for (auto [factor, rank] : llvm::zip(getFactors(), ranks))
    if (failed(verifyFactor(*this, factor, rank)))
      return failure();
  if (failed(verifyTensor(*this, "the result", getType(), ranks.back(),
                          isResultElement, "bf16, f16 or f32")) ||
      failed(verifyGroups(*this)))
    return failure();
  return success(
      llvm::all_of(getSizeRelations(), [&](const SizeRelation &relation) {
        return succeeded(relation.verify(*this));
      }));
}
