//===- MoeOps.cpp - A whole layer of experts ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/MoeOps.h"

#include "Problem/Operands.h"
#include "Syntax.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

#define GET_OP_CLASSES
#include "fp8gemm/IR/MoeOps.cpp.inc"

MatmulOperand MoeOp::getTokensOperand() {
  MatmulOperand x{"x",         getX(),          /*metadata=*/nullptr,
                  getXScale(), getXBlockAttr(), Layout::Rows,
                  {}};
  return x.withLayout(getXScaleLayout());
}

MatmulOperand MoeOp::getGateUpOperand() {
  MatmulOperand weights{"gate_up",
                        getGateUp(),
                        /*metadata=*/nullptr,
                        getGateUpScale(),
                        getGateUpBlockAttr(),
                        Layout::Rows,
                        {},
                        getGateUpElement(),
                        getGateUpGlobalScale()};
  return weights.withLayout(getGateUpScaleLayout());
}

MatmulOperand MoeOp::getDownOperand() {
  MatmulOperand weights{"down",
                        getDown(),
                        /*metadata=*/nullptr,
                        getDownScale(),
                        getDownBlockAttr(),
                        Layout::Rows,
                        {},
                        getDownElement(),
                        getDownGlobalScale()};
  return weights.withLayout(getDownScaleLayout());
}

Type MoeOp::getWideElement() {
  for (Type element :
       {getElementTypeOrSelf(getX()), getElementTypeOrSelf(getDown())})
    if (!isQuantizedElement(element))
      return element;
  return BFloat16Type::get(getContext());
}

SmallVector<SizeRelation> MoeOp::getSizeRelations() {
  SmallVector<SizeRelation> relations;
  auto relate = [&](const Extent &extent, const Extent &whole, StringRef what,
                    int64_t block = 1, int64_t factor = 1) {
    if (extent.tensor)
      relations.push_back({extent, whole,
                           formatv("{0} must have {1}", extent.name, what),
                           block, factor});
  };
  Extent tokens{"x", getX(), 0}, experts{"gate_up", getGateUp(), 0},
      gateUpRows{"gate_up", getGateUp(), 1}, hidden{"gate_up", getGateUp(), 2};

  for (const Extent &rows :
       {Extent{"ids", getIds(), 0}, Extent{"weights", getWeights(), 0},
        Extent{"the result", getInit(), 0}})
    relate(rows, tokens, "a row for each token");
  relate({"weights", getWeights(), 1}, {"ids", getIds(), 1},
         "a column for each slot");
  for (const Extent &count :
       {Extent{"down", getDown(), 0},
        Extent{"the scale of gate_up", getGateUpScale(), 0},
        Extent{"the scale of down", getDownScale(), 0},
        Extent{"the global scale of gate_up", getGateUpGlobalScale(), 0},
        Extent{"the global scale of down", getDownGlobalScale(), 0},
        Extent{"the bias of gate_up", getGateUpBias(), 0},
        Extent{"the bias of down", getDownBias(), 0}})
    relate(count, experts, "as many experts as gate_up");
  for (const Extent &size :
       {Extent{"x", getX(), 1}, Extent{"down", getDown(), 1},
        Extent{"the bias of down", getDownBias(), 1},
        Extent{"the result", getInit(), 1}})
    relate(size, hidden,
           getGateUpElement()
               ? "the hidden size, which is twice the columns of gate_up"
               : "the hidden size, which is the columns of gate_up",
           /*block=*/1, getGateUpOperand().getPacking());
  relate({"down", getDown(), 2}, gateUpRows,
         getDownElement() ? "a column for each four rows of gate_up"
                          : "a column for each two rows of gate_up",
         /*block=*/2 * getDownOperand().getPacking());
  relate({"the bias of gate_up", getGateUpBias(), 1}, gateUpRows,
         "a column for each row of gate_up");
  for (const MatmulOperand &operand :
       {getTokensOperand(), getGateUpOperand(), getDownOperand()})
    relateOperand(relations, operand, hidden);
  return relations;
}

static LogicalResult verifyRanksAndElements(MoeOp op) {
  auto verifyFloats = [&](StringRef name, Value tensor) {
    return !tensor ||
           succeeded(verifyArray(op, name, tensor, 2, isResultElement,
                                 "bf16, f16 or f32"));
  };
  auto verifyIds = [&](StringRef name, Value tensor, int64_t rank) {
    return !tensor || succeeded(verifyArray(op, name, tensor, rank,
                                            isIndexElement, "i32 or i64"));
  };
  return success(succeeded(verifyOperand(op, op.getTokensOperand(), 2)) &&
                 succeeded(verifyGathered(op, op.getTokensOperand())) &&
                 succeeded(verifyOperand(op, op.getGateUpOperand(), 3)) &&
                 succeeded(verifyOperand(op, op.getDownOperand(), 3)) &&
                 verifyFloats("the bias of gate_up", op.getGateUpBias()) &&
                 verifyFloats("the bias of down", op.getDownBias()) &&
                 verifyIds("ids", op.getIds(), 2) &&
                 verifyFloats("weights", op.getWeights()) &&
                 verifyIds("the expert map", op.getMap(), 1) &&
                 verifyFloats("the result", op.getInit()));
}

/// Checks that the tensor cores can multiply the tokens by the weights.
static LogicalResult verifyTypePairs(MoeOp op) {
  Type x = getElementTypeOrSelf(op.getX());
  auto refuse = [&](const MatmulOperand &weights) {
    return op.emitOpError()
           << "x holds " << x << " and " << weights.name << " holds "
           << weights.data.getType().getElementType() << ", but ";
  };
  if (isQuantizedElement(x)) {
    if (op.getGateUpElement())
      return verifyPackedPair(op, op.getTokensOperand(), op.getGateUpOperand());
    Type gateUp = getElementTypeOrSelf(op.getGateUp());
    if (!isQuantizedElement(gateUp) || gateUp.isInteger() != x.isInteger())
      return refuse(op.getGateUpOperand())
             << "8-bit tokens need both to be FP8, or both i8";
    return success();
  }
  if (op.getXScale())
    return op.emitOpError() << "x holds " << x << ", so it takes no scale";
  for (const MatmulOperand &weights :
       {op.getGateUpOperand(), op.getDownOperand()})
    if (Type element = weights.data.getType().getElementType();
        !isQuantizedElement(element) && element != x)
      return refuse(weights) << "16-bit weights must have the type of x";
  return success();
}

static LogicalResult verifyLayerSizes(MoeOp op) {
  ArrayRef<int64_t> shape = op.getGateUp().getType().getShape();
  if (llvm::any_of(shape, [](int64_t size) { return size < 1; }) ||
      shape[1] % 2 != 0)
    return op.emitOpError()
           << "gate_up is " << formatShape(shape)
           << ", but needs static sizes above 0, and as many rows for the "
              "gate as for the up product";
  if (op.getDownElement() && op.getWidth() % op.getDownBlock()->getK() != 0)
    return op.emitOpError()
           << "down has blocks of " << op.getDownBlock()->getK()
           << " along K, so the experts' width must be a multiple of that, but "
              "is "
           << op.getWidth();
  if (op.countExperts() > kMaxExperts)
    return op.emitOpError() << "has " << op.countExperts()
                            << " experts, but may have at most " << kMaxExperts;
  if (op.getTopK() < 1 || op.getTopK() > kMaxTopK)
    return op.emitOpError()
           << "ids is " << formatShape(op.getIds().getType().getShape())
           << ", but needs a static count of columns from 1 to " << kMaxTopK;
  if (op.getMap() && op.getMap().getType().getDimSize(0) == 0)
    return op.emitOpError("the expert map must not be empty");
  return success(
      llvm::all_of(op.getSizeRelations(), [&](const SizeRelation &relation) {
        return succeeded(relation.verify(op));
      }));
}

LogicalResult MoeOp::verify() {
  if (getActivationBits().value_or(8) % 8 != 0)
    return emitOpError("activation_bits must be 8 or 16");
  if (llvm::size(getNumbers()) > kMaxNumbers)
    return emitOpError() << "has " << getNumbers().size()
                         << " numbers, but may have at most " << kMaxNumbers;
  return success(succeeded(verifyRanksAndElements(*this)) &&
                 succeeded(verifyTypePairs(*this)) &&
                 succeeded(verifyLayerSizes(*this)));
}

LogicalResult MoeOp::verifyRegions() {
  return verifyScalarRegion(*this, getActivation().front(), "an activation",
                            2 + getNumbers().size(),
                            "the gate, the up product and one for each number");
}
