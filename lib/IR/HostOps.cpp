//===- HostOps.cpp - What happens around the kernels ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/HostOps.cpp.inc"

Type fp8gemm::transposeType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() != 2)
    return type;
  return tensor.clone({tensor.getDimSize(1), tensor.getDimSize(0)});
}

void KernelOp::build(OpBuilder &builder, OperationState &state, StringRef label,
                     ValueRange inputs, Value init) {
  build(builder, state, init.getType(), inputs, init, /*grid=*/Value(),
        /*operations=*/Value(), label,
        /*schedule=*/nullptr, /*threads=*/nullptr, /*shared_bytes=*/nullptr);
  Block &body = state.regions.front()->emplaceBlock();
  for (Value operand : state.operands) {
    auto tensor = cast<RankedTensorType>(operand.getType());
    body.addArgument(MatrixType::get(builder.getContext(), tensor.getShape(),
                                     tensor.getElementType()),
                     state.location);
  }
}

int64_t KernelOp::getClusterSize() {
  return getSchedule() ? getSchedule()->getClusterSize() : 1;
}

LogicalResult KernelOp::verifyRegions() {
  if (getSchedule() && !getSchedule()->isComplete())
    return emitOpError("needs a schedule that has every field");
  if (getBody()->getNumArguments() != getInputs().size() + 1)
    return emitOpError("needs an argument for each input and for the result");
  for (BlockArgument argument : getBody()->getArguments()) {
    auto tensor = cast<RankedTensorType>(getTensor(argument).getType());
    auto matrix = dyn_cast<MatrixType>(argument.getType());
    if (!matrix || matrix.getShape() != tensor.getShape() ||
        matrix.getElementType() != tensor.getElementType())
      return emitOpError() << "passes " << tensor << " as "
                           << argument.getType();
  }
  return success();
}

LogicalResult DispatchOp::verifyRegions() {
  if (getBounds().size() != getVariants().size() + 1 ||
      !llvm::is_sorted(getBounds()))
    return emitOpError("needs ascending bounds, one more than it has variants");
  for (Region &variant : getVariants()) {
    auto yield = dyn_cast<YieldOp>(variant.front().back());
    if (!yield || yield.getValue().getType() != getType())
      return emitOpError("needs each variant to yield ") << getType();
  }
  return success();
}
