//===- HostOps.cpp - What happens around the kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem/Operands.h"
#include "Syntax.h"
#include "fp8gemm/IR/MoeOps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/HostOps.cpp.inc"

Type fp8gemm::transposeType(Type type) {
  if (auto matrix = dyn_cast<MatrixType>(type);
      matrix && matrix.getShape().size() == 2)
    return MatrixType::get(type.getContext(),
                           {matrix.getShape()[1], matrix.getShape()[0]},
                           matrix.getElementType());
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() < 2)
    return type;
  auto shape = llvm::to_vector(tensor.getShape());
  std::swap(shape.end()[-2], shape.back());
  return tensor.clone(shape);
}

/// The type that an operand of a kernel has in its body.
static Type getBodyType(Value operand) {
  auto tensor = dyn_cast<RankedTensorType>(operand.getType());
  return tensor ? MatrixType::get(operand.getContext(), tensor.getShape(),
                                  tensor.getElementType())
                : operand.getType();
}

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef label,
                     ValueRange inputs, ValueRange inits) {
  build(builder, state, inits.getTypes(), inputs, inits, /*grid=*/Value(),
        /*operations=*/Value(), label,
        /*schedule=*/nullptr, /*threads=*/nullptr, /*shared_bytes=*/nullptr,
        /*tensor_columns=*/nullptr, /*products=*/1, /*plan=*/nullptr,
        /*paired=*/false, /*resident_ctas=*/nullptr);
  Block &body = state.regions.front()->emplaceBlock();
  for (Value operand : state.operands)
    body.addArgument(getBodyType(operand), state.location);
}

int64_t KernelOp::getClusterSize() {
  return getSchedule() ? getSchedule()->getClusterSize() : 1;
}

static bool standsFor(BlockArgument argument, Value operand) {
  if (isNumber(operand))
    return isNumber(argument);
  auto tensor = cast<RankedTensorType>(operand.getType());
  auto matrix = dyn_cast<MatrixType>(argument.getType());
  return matrix && matrix.getShape() == tensor.getShape() &&
         matrix.getElementType() == tensor.getElementType();
}

LogicalResult KernelOp::verifyRegions() {
  if (getSchedule() && !getSchedule()->isComplete())
    return emitOpError("needs a schedule that has every field");
  if (getInits().empty() || getInits().getTypes() != getResultTypes())
    return emitOpError("needs one init or more, and a result like each");
  if (getBody()->getNumArguments() != getInputs().size() + getInits().size())
    return emitOpError("needs an argument for each input and for each result");
  for (BlockArgument argument : getBody()->getArguments())
    if (Value operand = getTensor(argument); !standsFor(argument, operand))
      return emitOpError() << "passes " << operand.getType() << " as "
                           << argument.getType();
  return success();
}

SmallVector<SizeRanges> DispatchOp::getRanges() {
  SmallVector<SizeRanges> ranges;
  for (auto bounds : getBounds().getAsRange<DenseI64ArrayAttr>()) {
    SizeRanges &own = ranges.emplace_back();
    for (int64_t i = 0; i + 1 < bounds.size(); i += 2)
      own.push_back({bounds[i], bounds[i + 1]});
  }
  return ranges;
}

LogicalResult DispatchOp::verifyRegions() {
  auto isPairs = [](DenseI64ArrayAttr bounds) {
    return !bounds.empty() && bounds.size() % 2 == 0;
  };
  if (getVariants().empty() || getBounds().size() != getVariants().size() ||
      !llvm::all_of(getBounds().getAsRange<DenseI64ArrayAttr>(), isPairs))
    return emitOpError("needs pairs of bounds for each variant");
  SizeRanges all;
  for (const SizeRanges &own : getRanges())
    all.append(own);
  llvm::sort(all, [](SizeRange x, SizeRange y) { return x.begin < y.begin; });
  int64_t next = 0;
  for (SizeRange range : all)
    if (range.begin < std::exchange(next, range.end) || range.end < range.begin)
      return emitOpError("needs ranges that ascend and do not overlap");
  for (Region &variant : getVariants()) {
    auto yield = dyn_cast<YieldOp>(variant.front().back());
    if (!yield || yield.getOperandTypes() != getResultTypes())
      return emitOpError("needs each variant to yield ") << getResultTypes();
  }
  return success();
}

static LogicalResult verifySlots(Operation *op, RankedTensorType rows) {
  if (int64_t slots = rows.getDimSize(1); slots < 1 || slots > kMaxTopK)
    return op->emitOpError()
           << "needs a static count of slots from 1 to " << kMaxTopK;
  return success();
}

LogicalResult SortSlotsOp::verify() {
  int64_t experts = getCounts().getType().getDimSize(0);
  if (experts < 1 || experts > kMaxExperts)
    return emitOpError() << "needs a static count of experts from 1 to "
                         << kMaxExperts;
  return success();
}

LogicalResult QuantizeSlotsOp::verify() {
  return verifySlots(*this, getRows().getType());
}

LogicalResult CombineOp::verify() {
  if (!getExperts() && !getRows().getType().getElementType().isInteger(32))
    return emitOpError("needs rows of i32");
  return verifySlots(*this, getRows().getType());
}

LogicalResult MapOp::verifyRegions() {
  for (Value input : getInputs())
    if (getRowDimension(input) > getRowDimension(getInit()))
      return emitOpError("cannot take a stack of matrices into one matrix");
  return verifyScalarRegion(*this, getFunction().front(), "a function",
                            getInputs().size(), "an element of each input");
}

void WorkspaceOp::build(OpBuilder &builder, OperationState &state,
                        ArrayRef<OpFoldResult> sizes, Type elementType) {
  SmallVector<int64_t> shape;
  SmallVector<Value> dynamicSizes;
  dispatchIndexOpFoldResults(sizes, dynamicSizes, shape);
  build(builder, state, RankedTensorType::get(shape, elementType),
        dynamicSizes);
}

LogicalResult WorkspaceOp::verify() {
  if (getDynamicSizes().size() != getType().getNumDynamicDims() ||
      !isMatrixElement(getType().getElementType()))
    return emitOpError("needs an operand for each dynamic size, and an element "
                       "type that a kernel takes");
  return success();
}
