//===- ProblemOps.cpp - What to compute -----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Syntax.h"
#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

bool fp8gemm::isQuantizedElement(Type type) {
  return isa<Float8E4M3FNType, Float8E5M2Type>(type) ||
         type.isSignlessInteger(8);
}

bool fp8gemm::isOperandElement(Type type) {
  return isQuantizedElement(type) || isa<BFloat16Type, Float16Type>(type);
}

bool fp8gemm::isPackedElement(Type type) {
  return isa<Float4E2M1FNType>(type) || type.isSignlessInteger(4);
}

bool fp8gemm::isScaleElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float8E8M0FNUType>(type);
}

bool fp8gemm::isResultElement(Type type) {
  return isa<Float32Type, BFloat16Type, Float16Type>(type);
}

bool fp8gemm::isIndexElement(Type type) {
  return type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

std::pair<float, float> fp8gemm::getRange(Type type) {
  auto real = dyn_cast<FloatType>(type);
  if (!real)
    return {llvm::minIntN(type.getIntOrFloatBitWidth()),
            llvm::maxIntN(type.getIntOrFloatBitWidth())};
  float most = APFloat::getLargest(real.getFloatSemantics()).convertToFloat();
  return {-most, most};
}

bool fp8gemm::isMatrixElement(Type type) {
  return isQuantizedElement(type) || isScaleElement(type) ||
         isResultElement(type) || isIndexElement(type);
}

/// A comma and a type for each of `operands`.
static ParseResult
parseNextTypes(OpAsmParser &parser,
               ArrayRef<OpAsmParser::UnresolvedOperand> operands,
               SmallVectorImpl<Type> &types) {
  types.resize(operands.size());
  return failure(llvm::any_of(types, [&](Type &type) {
    return parser.parseComma() || parser.parseType(type);
  }));
}

static void printNextTypes(OpAsmPrinter &printer, Operation *, ValueRange,
                           TypeRange types) {
  for (Type type : types)
    printer << ", " << type;
}

static ParseResult
parseScaleType(OpAsmParser &parser,
               const std::optional<OpAsmParser::UnresolvedOperand> &scale,
               Type &result, Type &init) {
  return failure(
      scale && (parser.parseComma() || parseResultType(parser, result, init)));
}

static void printScaleType(OpAsmPrinter &printer, Operation *op, Value scale,
                           Type result, Type) {
  printNextType(printer, op, scale, result);
}

namespace mlir::fp8gemm {
/// A matmul's generic form counts its operands of each kind. A file from before
/// `gather` has no counts from there on. The generated code finds
/// this overload.
static LogicalResult
convertFromAttribute(MatmulOp::Properties::operandSegmentSizesTy &counts,
                     Attribute attribute,
                     function_ref<InFlightDiagnostic()> emitError) {
  return readOperandCounts(counts, /*kindsInVersion1=*/10, attribute,
                           emitError);
}
} // namespace mlir::fp8gemm

#define GET_OP_CLASSES
#include "fp8gemm/IR/ProblemOps.cpp.inc"

int64_t MatmulOperand::getK() const {
  int64_t columns = data.getType().getShape().back();
  return ShapedType::isDynamic(columns) ? columns : columns * getPacking();
}

BlockAttr MatmulOperand::getStoredBlock() const {
  return isRepacked() ? BlockAttr::get(data.getContext(), 1,
                                       block.getK() * kScalesPerWord)
                      : block;
}

BlockAttr MatmulOperand::getGlobalBlock() const {
  if (!globalScale)
    return nullptr;
  return BlockAttr::get(data.getContext(),
                        isBroadcast(globalScale, Axis::Rows) ? kWholeExtent : 1,
                        kWholeExtent);
}

bool MatmulOperand::takesFp8() const {
  if (!packed)
    return getElement().isFloat(8);
  return block.getK() == (packed.isInteger() ? 128 : 32);
}

MatmulOperand
MatmulOperand::withLayout(std::optional<ScaleLayout> stated) const {
  MatmulOperand operand = *this;
  operand.isBounded = stated == ScaleLayout::Bounded;
  operand.scaleLayout =
      stated && !operand.isBounded ? *stated : ScaleLayout::Plain;
  return operand;
}

std::array<MatmulOperand, 2> MatmulOp::getMatmulOperands() {
  MatmulOperand a{
      "A",         getA(),          getAMetadata(),
      getAScale(), getABlockAttr(), getALayout().value_or(Layout::Rows),
      {},          getAElement(),   getAGlobalScale()};
  MatmulOperand b{
      "B",         getB(),          getBMetadata(),
      getBScale(), getBBlockAttr(), getBLayout().value_or(Layout::Rows),
      {},          getBElement(),   getBGlobalScale()};
  return {a.withLayout(getAScaleLayout()), b.withLayout(getBScaleLayout())};
}

MatmulOperand MatmulOp::getDenseOperand() {
  return getMatmulOperands()[getAMetadata() || (getAElement() && !getBElement())
                                 ? 1
                                 : 0];
}

Type MatmulOp::getMmaElement(const MatmulOperand &operand) {
  for (Type element :
       {getElementTypeOrSelf(getA()), getElementTypeOrSelf(getB())})
    if (!isQuantizedElement(element))
      return element;
  if (!operand.packed || (getAElement() && getBElement()))
    return operand.getElement();
  // Only e5m2 has the exponents to take the scales in.
  return operand.isBounded ? Type(Float8E5M2Type::get(getContext()))
                           : Float8E4M3FNType::get(getContext());
}

bool MatmulOp::sumsIntegers() {
  return isInteger() && !variesAlongK(getABlockAttr()) &&
         !variesAlongK(getBBlockAttr());
}

bool MatmulOp::sharesOneRow() {
  return getGrouping() == Grouping::PerRow && !getGather() &&
         isBroadcast(getMatmulOperands()[getDimension(getTokenAxis())].data,
                     Axis::Rows);
}

Extent MatmulOp::getExtentOfM() {
  if (sharesOneRow())
    return {"the group vector", getGroupValues(), 0};
  if (getGather())
    return {"the gather's ids", getGather(), 0};
  MatmulOperand tokens = getMatmulOperands()[getDimension(getTokenAxis())];
  return {tokens.name.str(), tokens.data, getRowDimension(tokens.data)};
}

std::optional<Grouping> MatmulOp::getEffectiveGrouping() {
  if (!getGrouping() && getInit().getType().getRank() == 3)
    return Grouping::Masked;
  return getGrouping();
}

TypedValue<RankedTensorType> MatmulOp::getGroupedTensor() {
  for (TypedValue<RankedTensorType> tensor : {getB(), getA(), getInit()})
    if (tensor.getType().getRank() == 3)
      return tensor;
  return nullptr;
}
