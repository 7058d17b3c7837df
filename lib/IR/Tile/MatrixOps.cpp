//===- MatrixOps.cpp - Views of global memory -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/Ops.h"

using namespace mlir;
using namespace mlir::fp8gemm;

#define GET_OP_CLASSES
#include "fp8gemm/IR/MatrixOps.cpp.inc"

Type fp8gemm::getGroupType(Type type) {
  auto matrix = dyn_cast<MatrixType>(type);
  if (!matrix || matrix.getShape().size() != 3)
    return type;
  return MatrixType::get(type.getContext(), matrix.getShape().drop_front(),
                         matrix.getElementType());
}

bool fp8gemm::isIndirect(Value view) {
  while (isa_and_present<ClipOp, TransposeOp>(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view.getDefiningOp<TakeOp>() != nullptr;
}

LogicalResult TakeOp::verify() {
  if (!isIndexElement(getIds().getType().getElementType()))
    return emitOpError("needs ids of i32 or i64");
  if (isIndirect(getSource()))
    return emitOpError("cannot take from what has been taken");
  return success();
}

LogicalResult CycleOp::verify() {
  if (!isa<BlockArgument>(getSource()) ||
      ShapedType::isDynamic(getType().getShape()[1]) ||
      getType().getElementType() != getSource().getType().getElementType())
    return emitOpError("needs an argument of the kernel, and a view of its "
                       "elements with a static count of columns");
  return success();
}

template <typename OpTy>
static LogicalResult verifyDimension(OpTy op) {
  if (op.getDimension() >= llvm::size(op.getMatrix().getType().getShape()))
    return op.emitOpError() << op.getMatrix().getType() << " has no dimension "
                            << op.getDimension();
  return success();
}

LogicalResult SizeOp::verify() { return verifyDimension(*this); }

LogicalResult StrideOp::verify() { return verifyDimension(*this); }

OpFoldResult SizeOp::fold(FoldAdaptor) {
  int64_t size = getMatrix().getType().getShape()[getDimension()];
  if (ShapedType::isDynamic(size))
    return {};
  return IntegerAttr::get(getType(), size);
}
