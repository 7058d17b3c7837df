//===- QuantizeOps.cpp - Making a matmul's operands -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/QuantizeOps.h"

#include "Problem/Operands.h"
#include "Syntax.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

/// Each takes three of a kernel's parameters.
static constexpr int64_t kMaxSources = 64;

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

static ParseResult
parseSharedType(OpAsmParser &parser,
                ArrayRef<OpAsmParser::UnresolvedOperand> operands,
                SmallVectorImpl<Type> &types) {
  Type type;
  ParseResult parsed = parser.parseType(type);
  types.assign(operands.size(), type);
  return parsed;
}

static void printSharedType(OpAsmPrinter &printer, Operation *, OperandRange,
                            TypeRange types) {
  printer << types.front();
}

/// Spells nothing: the results are like the destinations.
static ParseResult parseQuantizedTypes(OpAsmParser &parser, Type data,
                                       Type scale, Type counts, Type global,
                                       SmallVectorImpl<Type> &results) {
  return parseResultTypes(parser, data, scale, counts ? counts : global,
                          results);
}

static void printQuantizedTypes(OpAsmPrinter &, Operation *, Type, Type, Type,
                                Type, TypeRange) {}

namespace mlir::fp8gemm {
/// A file from before global scales has no count for them. The generated code
/// finds this overload.
static LogicalResult
convertFromAttribute(QuantizeOp::Properties::operandSegmentSizesTy &counts,
                     Attribute attribute,
                     function_ref<InFlightDiagnostic()> emitError) {
  return readOperandCounts(counts, /*kindsInVersion1=*/6, attribute, emitError);
}
} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/QuantizeOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Rules that both ops share
//===----------------------------------------------------------------------===//

bool Scales::arePowersOfTwo() const {
  return layout == ScaleLayout::Packed || layout == ScaleLayout::Swizzled ||
         isa<Float8E8M0FNUType>(tensor.getType().getElementType());
}

Scales::Pitch Scales::getPitch(Axis axis) const {
  bool isSwizzled = layout == ScaleLayout::Swizzled;
  if (axis == Axis::Rows)
    return {isSwizzled ? kSwizzledTileRows : getRowsPerEntry(), 1};
  int64_t k = variesAlongK(block) ? block.getK() / packing : kWholeExtent;
  if (layout != ScaleLayout::Plain && k != kWholeExtent)
    k *= kScalesPerWord;
  return {k, isSwizzled ? kSwizzledTileBytes : 1};
}

std::pair<bool (*)(Type), StringRef> Scales::getLegalElements() const {
  if (layout == ScaleLayout::Packed)
    return {[](Type type) { return type.isSignlessInteger(32); }, "i32"};
  if (layout == ScaleLayout::Swizzled)
    return {[](Type type) { return isa<Float8E8M0FNUType>(type); },
            "f8E8M0FNU"};
  return {isScaleElement, "f32, bf16 or f8E8M0FNU"};
}

static int64_t getRank(Value tensor) {
  return cast<RankedTensorType>(tensor.getType()).getRank();
}

static LogicalResult verifyTensor(Operation *op, const Twine &name, Value value,
                                  int64_t rank,
                                  function_ref<bool(Type)> isLegalElement,
                                  StringRef legalElements) {
  auto type = cast<RankedTensorType>(value.getType());
  if (type.getRank() != rank || type.getEncoding())
    return op->emitOpError() << name << " must have rank " << rank
                             << " and no encoding, but has type " << type;
  if (!isLegalElement(type.getElementType()))
    return op->emitOpError() << name << " must hold " << legalElements
                             << ", but holds " << type.getElementType();
  if (llvm::any_of(type.getShape(), [](int64_t n) { return n > kMaxExtent; }))
    return op->emitOpError() << name << " has type " << type
                             << ", but a size may be at most " << kMaxExtent;
  return success();
}

static LogicalResult verifyData(Operation *op, const Twine &name, Value data) {
  return verifyTensor(op, name, data, std::clamp<int64_t>(getRank(data), 2, 3),
                      isQuantizedElement, "f8E4M3FN, f8E5M2 or i8");
}

static LogicalResult verifyScales(Operation *op, const Twine &name,
                                  const Scales &scales, int64_t rank) {
  if (scales.layout == ScaleLayout::Bounded ||
      scales.layout == ScaleLayout::Repacked || scales.block.getK() == 16)
    return op->emitOpError() << name
                             << " is for 8 bits, so it can neither be bounded "
                                "or repacked, nor have blocks "
                                "that span 16 of K";
  auto [isLegal, names] = scales.getLegalElements();
  return verifyTensor(op, name, scales.tensor, rank, isLegal, names);
}

static LogicalResult verifyResultScales(Operation *op, const Scales &scales,
                                        int64_t rank) {
  if (scales.tensor.getType().getElementType().isBF16())
    return op->emitOpError("can read scales of bf16, but not write them");
  return verifyScales(op, "the resulting scale", scales, rank);
}

static Extent getExtent(StringRef name, Value tensor, int64_t dimension) {
  return {name.str(), cast<TypedValue<RankedTensorType>>(tensor), dimension};
}

void fp8gemm::relateScales(SmallVectorImpl<SizeRelation> &relations,
                           StringRef name, const Scales &scales,
                           StringRef dataName, Value data) {
  auto relate = [&](int64_t dimension, StringRef unit, int64_t block,
                    int64_t factor) {
    std::string message = formatv("{0} must have {1} {2}{3}", name, factor,
                                  unit, factor == 1 ? "" : "s");
    if (block != kWholeExtent)
      message += formatv(" for each {0} of {1}'s", block, dataName);
    relations.push_back({getExtent(name, scales.tensor, dimension),
                         getExtent(dataName, data, dimension), message, block,
                         factor});
  };
  if (getRank(data) == 3)
    relate(0, "matrix", 1, 1);
  for (Axis axis : {Axis::Rows, Axis::Columns}) {
    auto [span, count] = scales.getPitch(axis);
    relate(getDimension(data, axis), axis == Axis::Rows ? "row" : "column",
           span, count);
  }
}

static LogicalResult verifySizes(Operation *op,
                                 ArrayRef<SizeRelation> relations) {
  return success(llvm::all_of(relations, [&](const SizeRelation &relation) {
    return succeeded(relation.verify(op));
  }));
}

//===----------------------------------------------------------------------===//
// QuantizeOp
//===----------------------------------------------------------------------===//

MutableOperandRange QuantizeOp::getDpsInitsMutable() {
  unsigned first = getDataMutable().getOperandNumber();
  return {*this, first, getNumOperands() - first};
}

bool QuantizeOp::stacksSources() {
  return getRank(getSources().front()) == 2 && getRank(getData()) == 3;
}

std::optional<Scales> QuantizeOp::getSourceScales() {
  if (!getSourceScale())
    return std::nullopt;
  return Scales{getSourceScale(), getSourceBlockAttr(),
                getSourceScaleLayout().value_or(ScaleLayout::Plain)};
}

MatmulOperand QuantizeOp::getResultOperand() {
  return {"the data",
          getData(),
          /*metadata=*/nullptr,
          getScale(),
          getBlock(),
          Layout::Rows,
          getScaleLayout().value_or(ScaleLayout::Plain),
          getElement(),
          getGlobalScale()};
}

Scales QuantizeOp::getResultScales() { return getResultOperand().getScales(); }

SmallVector<SizeRelation> QuantizeOp::getSizeRelations() {
  Value source = getSources().front(), data = getData();
  auto ofSource = [&](int64_t i) { return getExtent("the source", source, i); };
  auto ofData = [&](int64_t i) { return getExtent("the data", data, i); };

  SmallVector<SizeRelation> relations;
  for (Value other : getSources().drop_front())
    for (int64_t i : {0, 1})
      relations.push_back({getExtent("another", other, i), ofSource(i),
                           "the sources must have the same sizes"});
  if (stacksSources())
    relations.push_back({ofData(0), ofSource(0),
                         "the data must have a matrix for each source",
                         kWholeExtent, llvm::size(getSources())});
  else if (getRank(data) == 3)
    relations.push_back({ofData(0), ofSource(0),
                         "the data must have as many matrices as the source"});

  std::array<StringRef, 2> units = {"rows", "columns"};
  for (int64_t i : {0, 1}) {
    int64_t from = getTranspose() ? 1 - i : i;
    relations.push_back(
        {ofData(getRowDimension(data) + i),
         ofSource(getRowDimension(source) + from),
         formatv("the data must have as many {0} as the source has {1}",
                 units[i], units[from])});
  }
  if (getElement()) {
    SizeRelation &columns = relations.back();
    columns.message =
        "the data holds 4 bits, so it must have a column for each 2 of K";
    columns.block = 2;
    Extent k = columns.whole;
    relations.push_back(
        {k, k,
         formatv("K must be a multiple of the block's {0}", getBlock().getK()),
         getBlock().getK(), getBlock().getK()});
  }
  if (getGroups()) {
    relations.back() = {ofData(1), ofData(1),
                        "with groups, K must be a multiple of 128",
                        kGroupAlignment, kGroupAlignment};
    relations.push_back({getExtent("the result", getPaddedCounts(), 0),
                         getExtent("the vector of groups", getGroups(), 0),
                         "there must be a padded count for each group"});
  }

  if (std::optional<Scales> scales = getSourceScales())
    relateScales(relations, "the source's scale", *scales, "the source",
                 source);
  if (!getElement()) {
    relateScales(relations, "the resulting scale", getResultScales(),
                 "the data", data);
    return relations;
  }
  relateOperand(relations, getResultOperand(),
                ofData(getColumnDimension(data)));
  for (Value scale : getDpsInits().drop_front())
    if (getRank(data) == 3)
      relations.push_back(
          {getExtent("a resulting scale", scale, 0), ofData(0),
           "each resulting scale must have as many matrices as the data"});
  return relations;
}

static LogicalResult verifySources(QuantizeOp op) {
  OperandRange sources = op.getSources();
  if (sources.empty() || llvm::size(sources) > kMaxSources)
    return op.emitOpError() << "takes 1 to " << kMaxSources
                            << " sources, but has " << sources.size();
  if (!llvm::all_equal(sources.getTypes()))
    return op.emitOpError("needs sources of one type");
  if (sources.size() > 1 && !op.stacksSources())
    return op.emitOpError("stacks only sources of rank 2, into data of rank 3");
  if (!op.getSourceScale() != !op.getSourceBlock() ||
      (op.getSourceScaleLayout() && !op.getSourceScale()))
    return op.emitOpError(
        "the source must have both a scale and a block, or neither");

  std::optional<Scales> scales = op.getSourceScales();
  if (scales && op.stacksSources())
    return op.emitOpError("cannot stack sources that have scales");
  int64_t rank = op.stacksSources() ? 2 : getRank(op.getData());
  if (!scales)
    return verifyTensor(op, "a source without a scale", sources.front(), rank,
                        isResultElement, "bf16, f16 or f32");
  if (failed(verifyTensor(op, "a source with a scale", sources.front(), rank,
                          isQuantizedElement, "f8E4M3FN, f8E5M2 or i8")))
    return failure();
  return verifyScales(op, "the source's scale", *scales, rank);
}

static LogicalResult verifyGroups(QuantizeOp op) {
  if (!op.getGroups() != !op.getPaddedCounts() ||
      !op.getGroups() != !op.getGrouping())
    return op.emitOpError(
        "must have groups, their form and padded counts, or none");
  if (!op.getGroups())
    return success();
  if (op.getGrouping() != Grouping::Counts &&
      op.getGrouping() != Grouping::Ends)
    return op.emitOpError("takes groups only as counts or ends");
  if (!op.getTranspose() || getRank(op.getData()) != 2)
    return op.emitOpError("takes groups only to transpose a single matrix");
  if (op.getBlock().getK() == kWholeExtent)
    return op.emitOpError("cannot let a block span the K of several groups");

  auto isInt32 = [](Type type) { return type.isSignlessInteger(32); };
  auto isIndex = [&](Type type) {
    return isInt32(type) || type.isSignlessInteger(64);
  };
  if (failed(verifyTensor(op, "the groups", op.getGroups(), 1, isIndex,
                          "i32 or i64")))
    return failure();
  int64_t groups = op.getGroups().getType().getDimSize(0);
  if (groups > kMaxGroups)
    return op.emitOpError()
           << "takes at most " << kMaxGroups << " groups, but has " << groups;
  int64_t m = cast<ShapedType>(op.getSources().front().getType()).getDimSize(0);
  int64_t k = op.getData().getType().getDimSize(1);
  if (ShapedType::isStaticShape({groups, m, k}))
    if (int64_t least = llvm::alignDown(m + (kGroupAlignment - 1) * groups,
                                        kGroupAlignment);
        k < least)
      return op.emitOpError()
             << "needs a K of at least " << least << " to pad " << m
             << " rows in " << groups << " groups, but has " << k;
  return verifyTensor(op, "the padded counts", op.getPaddedCounts(), 1, isInt32,
                      "i32");
}

static LogicalResult verifyResult(QuantizeOp op) {
  int64_t rank = getRank(op.getData());
  if ((op.getElement() || op.getGlobalScale()) &&
      failed(verifyPacked(op, op.getResultOperand(), rank)))
    return failure();
  if (!op.getElement())
    return verifyResultScales(op, op.getResultScales(), rank);
  if (op.getGroups())
    return op.emitOpError("cannot pad groups in a format of 4 bits");
  if (!op.getGlobalScale() == (op.getBlock().getK() == 16))
    return op.emitOpError(
        "gives a global scale for NVFP4, and for no other format");
  return success();
}

LogicalResult QuantizeOp::verify() {
  if (!llvm::equal(getResultTypes(), getDpsInits().getTypes()))
    return emitOpError("needs a result of each destination's type");
  if (failed(verifyData(*this, "the data", getData())) ||
      failed(verifySources(*this)) || failed(verifyGroups(*this)) ||
      failed(verifyResult(*this)))
    return failure();
  return verifySizes(*this, getSizeRelations());
}

//===----------------------------------------------------------------------===//
// PackScalesOp
//===----------------------------------------------------------------------===//

Scales PackScalesOp::getSourceScales() {
  return {getScale(), getSourceBlock(),
          getSourceScaleLayout().value_or(ScaleLayout::Plain)};
}

Scales PackScalesOp::getResultScales() {
  return {getInit(), getBlock(), getScaleLayout().value_or(ScaleLayout::Plain)};
}

SmallVector<SizeRelation> PackScalesOp::getSizeRelations() {
  SmallVector<SizeRelation> relations;
  relateScales(relations, "the source's scale", getSourceScales(), "the data",
               getData());
  relateScales(relations, "the resulting scale", getResultScales(), "the data",
               getData());
  return relations;
}

LogicalResult PackScalesOp::verify() {
  int64_t rank = getRank(getData());
  if (failed(verifyData(*this, "the data", getData())) ||
      failed(verifyScales(*this, "the scale", getSourceScales(), rank)) ||
      failed(verifyResultScales(*this, getResultScales(), rank)))
    return failure();

  auto divides = [](int64_t part, int64_t whole) {
    return whole == kWholeExtent || (part != kWholeExtent && whole % part == 0);
  };
  if (!divides(getBlock().getRows(), getSourceBlock().getRows()) ||
      !divides(getBlock().getK(), getSourceBlock().getK()))
    return emitOpError() << "needs the result's " << getBlock()
                         << " to divide the source's " << getSourceBlock();
  return verifySizes(*this, getSizeRelations());
}
