//===- MatmulVerifier.cpp - Which matmuls are valid -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Problem/Operands.h"

using namespace mlir;
using namespace mlir::fp8gemm;

LogicalResult fp8gemm::verifyArray(Operation *op, const Twine &name,
                                   Value tensor, int64_t rank,
                                   bool (*isLegalElement)(Type),
                                   StringRef legalElements) {
  auto type = cast<RankedTensorType>(tensor.getType());
  auto matmul = dyn_cast<MatmulOp>(op);
  StringRef context;
  if (matmul && matmul.getEffectiveGrouping())
    context = matmul.getGrouping() ? " with these groups" : " in a batch";
  if (type.getRank() != rank)
    return op->emitOpError() << name << " must have rank " << rank << context
                             << ", but has type " << type;
  if (!isLegalElement(type.getElementType()))
    return op->emitOpError() << name << " must hold " << legalElements
                             << ", but holds " << type.getElementType();
  if (type.getEncoding())
    return op->emitOpError()
           << name << " must have no encoding, but has type " << type;
  if (llvm::any_of(type.getShape(), [](int64_t n) { return n > kMaxExtent; }))
    return op->emitOpError() << name << " is " << formatShape(type.getShape())
                             << ", but a size may be at most " << kMaxExtent;
  if (rank == 3 && type.getDimSize(0) > kMaxGroups)
    return op->emitOpError() << name << " has " << type.getDimSize(0)
                             << " groups, but may have at most " << kMaxGroups;
  return success();
}

static LogicalResult verifyElements(MatmulOp op) {
  if (op.getAElement() || op.getBElement())
    return success();
  Type a = getElementTypeOrSelf(op.getA()), b = getElementTypeOrSelf(op.getB());
  auto [tokens, weights] = op.getSwapped() ? std::pair(b, a) : std::pair(a, b);
  auto refuse = [&] {
    return op.emitOpError()
           << "A holds " << a << " and B holds " << b << ", but ";
  };
  if (!isOperandElement(a) || !isOperandElement(b))
    return refuse() << "an operand must hold f8E4M3FN, f8E5M2, i8, bf16 or f16";
  if (isQuantizedElement(tokens)) {
    if (!isQuantizedElement(weights))
      return refuse() << "a 16-bit B needs an A of the same type";
    if (a.isInteger() != b.isInteger())
      return refuse() << "tensor cores multiply i8 only by i8: make both i8, "
                         "or both FP8";
    return success();
  }
  if (!isQuantizedElement(weights) && a != b)
    return refuse() << "two 16-bit operands must have the same type";
  if (op.getAMetadata() || op.getBMetadata())
    return refuse() << "with a sparse operand both must have 8 bits";
  return success();
}

LogicalResult fp8gemm::verifyOperand(Operation *op,
                                     const MatmulOperand &operand,
                                     int64_t rank) {
  if (failed(verifyArray(op, operand.name, operand.data, rank, isOperandElement,
                         "8 or 16 bits")))
    return failure();
  auto isByte = [](Type type) { return type.isSignlessInteger(8); };
  if (operand.metadata &&
      failed(verifyArray(op, "the metadata of " + operand.name,
                         operand.metadata, rank, isByte, "i8")))
    return failure();
  if (!operand.scale != !operand.block)
    return op->emitOpError()
           << operand.name << " must have both a scale and a block, or neither";
  if (failed(verifyPacked(op, operand, rank)))
    return failure();
  if (!operand.scale || operand.packed)
    return success();
  auto [isLegal, names] = operand.getScales().getLegalElements();
  return verifyArray(op, "the scale of " + operand.name, operand.scale, rank,
                     isLegal, names);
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
  if (op.getSwapped())
    return {3, 2, 2};
  return {2, 3, 2};
}

static LogicalResult verifyGroups(MatmulOp op) {
  if (!op.getGrouping() != !op.getGroupValues())
    return op.emitOpError(
        "must have both a grouping and its values, or neither");
  if (op.getZeroPadding() &&
      (!op.getGrouping() || op.getGrouping() == Grouping::AlongK ||
       op.getScatter() || op.getAccumulate()))
    return op.emitOpError("has zero_padding, which needs groups of rows, and "
                          "neither a scatter nor accumulate");
  if (!op.getGrouping())
    return success();
  return verifyArray(op, "the group vector", op.getGroupValues(), 1,
                     isIndexElement, "i32 or i64");
}

LogicalResult fp8gemm::verifyGathered(Operation *op,
                                      const MatmulOperand &operand) {
  if (operand.metadata || operand.data.getType().getRank() != 2)
    return op->emitOpError() << "gathers rows of " << operand.name
                             << ", which must therefore be a dense matrix";
  if (operand.block && operand.block.getRows() != 1 &&
      operand.block.getRows() != kWholeExtent)
    return op->emitOpError()
           << "gathers rows of " << operand.name
           << ", so it needs scales for each row or for all, but a block has "
           << operand.block.getRows() << " rows";
  return success();
}

static LogicalResult verifyRowIndices(MatmulOp op) {
  for (auto [name, ids] : {std::pair("the gather's ids", op.getGather()),
                           std::pair("the scatter's ids", op.getScatter())}) {
    if (ids && getRowDimension(op.getInit()) != 0)
      return op.emitOpError("cannot gather or scatter rows in a batch, in "
                            "masked groups or in groups along K");
    if (ids &&
        failed(verifyArray(op, name, ids, 1, isIndexElement, "i32 or i64")))
      return failure();
  }
  if (op.getScatter() && op.getAccumulate())
    return op.emitOpError("cannot accumulate into rows that it scatters");
  if (!op.getGather())
    return success();
  return verifyGathered(
      op, op.getMatmulOperands()[getDimension(op.getTokenAxis())]);
}

static LogicalResult verifyResult(MatmulOp op, int64_t rank) {
  Value scale = op.getInitScale();
  if (!scale != !op.getResultBlock() || !scale != !op.getResultScale() ||
      (scale && scale.getType() != op.getResultScale().getType()))
    return op.emitOpError(
        "needs a scale's init, its block and a result like that init together");
  if (!scale) {
    auto isUnscaled = [](Type type) {
      return isResultElement(type) || isQuantizedElement(type) ||
             type.isSignlessInteger(32);
    };
    if (op.getAccumulate() &&
        isQuantizedElement(op.getInit().getType().getElementType()))
      return op.emitOpError(
          "cannot accumulate into 8 bits: use bf16, f16 or f32");
    return verifyArray(op, "the result", op.getInit(), rank, isUnscaled,
                       "bf16, f16, f32, i32, f8E4M3FN, f8E5M2 or i8");
  }

  auto isResultScale = [](Type type) {
    return isa<Float32Type, Float8E8M0FNUType>(type);
  };
  if (failed(verifyArray(op, "a result with a scale", op.getInit(), rank,
                         isQuantizedElement, "f8E4M3FN, f8E5M2 or i8")) ||
      failed(verifyArray(op, "the scale of the result", scale, rank,
                         isResultScale, "f32 or f8E8M0FNU")))
    return failure();
  if (op.getResultBlock()->getRows() != 1 || op.getResultBlock()->getK() < 32)
    return op.emitOpError()
           << "the result's block must be [1, 32], [1, 64] or [1, 128], but is "
           << *op.getResultBlock();
  if (op.getAccumulate())
    return op.emitOpError(
        "cannot accumulate into a result with a scale: use bf16, f16 or f32");
  return success();
}

static LogicalResult verifyInputs(MatmulOp op) {
  int64_t numbers = llvm::count_if(op.getInputs(), isNumber);
  if (int64_t tensors = llvm::size(op.getInputs()) - numbers;
      tensors > kMaxInputs)
    return op.emitOpError()
           << "has " << tensors << " inputs, but may have at most "
           << kMaxInputs << " beside its numbers";
  if (numbers > kMaxNumbers)
    return op.emitOpError() << "has " << numbers
                            << " numbers, but may have at most " << kMaxNumbers;
  for (auto [index, input] : llvm::enumerate(op.getInputs())) {
    if (isNumber(input))
      continue;
    bool byGroup = op.getEffectiveGrouping() &&
                   cast<ShapedType>(input.getType()).getRank() > 2;
    if (failed(verifyArray(op, "input " + Twine(index), input, byGroup ? 3 : 2,
                           isResultElement, "bf16, f16 or f32")))
      return failure();
  }
  return success();
}

static LogicalResult verifyIntegers(MatmulOp op) {
  int64_t k = op.getDenseOperand().data.getType().getShape().back();
  if (op.sumsIntegers() && k > kMaxIntegerK)
    return op.emitOpError()
           << "K is " << k
           << ", at which an i32 accumulator could overflow: keep K at most "
           << kMaxIntegerK << ", or use scales that change along K";
  if (!op.getInit().getType().getElementType().isInteger(32))
    return success();
  if (!op.isInteger())
    return op.emitOpError() << op.getMmaElement(op.getMatmulOperands()[0])
                            << " is summed in f32, so the result cannot hold "
                               "i32: use bf16, f16 or f32";
  if (op.getAScale() || op.getBScale() || !op.getEpilogue().empty() ||
      op.getSoftmax())
    return op.emitOpError(
        "an i32 result is the exact sum, with no scales, epilogue or softmax: "
        "for those use bf16, f16 or f32");
  return success();
}

static LogicalResult verifySparsity(MatmulOp op) {
  if (!op.getAMetadata() && !op.getBMetadata())
    return success();
  if (op.getAMetadata() && op.getBMetadata())
    return op.emitOpError("has two sparse operands, but tensor cores take one: "
                          "make the other dense");
  if (op.getGrouping() == Grouping::AlongK)
    return op.emitOpError("cannot have a sparse operand with groups along K");
  for (const MatmulOperand &operand : op.getMatmulOperands()) {
    if (variesAlongK(operand.block) && operand.block.getK() < kSparseMmaK)
      return op.emitOpError()
             << "a scale of " << operand.name << " spans "
             << operand.block.getK() << " of K, but a sparse MMA spans "
             << kSparseMmaK << ": use blocks of 64 or 128";
    if (operand.metadata && operand.layout == Layout::Columns)
      return op.emitOpError()
             << operand.name
             << " is sparse along K, so it must be stored by rows";
  }
  MatmulOperand tokens =
      op.getMatmulOperands()[getDimension(op.getTokenAxis())];
  if (tokens.metadata && isUnaligned(op.getGrouping()))
    return op.emitOpError() << tokens.name
                            << " is sparse, so its groups cannot start at any "
                               "row: use row_ids or masked";
  return success();
}

static LogicalResult verifyPacking(MatmulOp op) {
  if (!op.getAElement() && !op.getBElement())
    return success();
  if (op.getGrouping() == Grouping::AlongK)
    return op.emitOpError("cannot have a 4-bit operand with groups along K");
  std::array<MatmulOperand, 2> operands = op.getMatmulOperands();
  return verifyPackedPair(op, operands[getDimension(op.getTokenAxis())],
                          operands[getDimension(op.getFeatureAxis())]);
}

LogicalResult MatmulOp::verify() {
  if (failed(verifyElements(*this)))
    return failure();
  std::array<int64_t, 3> ranks = getExpectedRanks(*this);
  for (auto [operand, rank] : llvm::zip(getMatmulOperands(), ranks))
    if (failed(verifyOperand(*this, operand, rank)))
      return failure();
  if (failed(verifyPacking(*this)) ||
      failed(verifyResult(*this, ranks.back())) ||
      failed(verifyGroups(*this)) || failed(verifyRowIndices(*this)) ||
      failed(verifyInputs(*this)) || failed(verifyIntegers(*this)) ||
      failed(verifySparsity(*this)))
    return failure();
  return success(
      llvm::all_of(getSizeRelations(), [&](const SizeRelation &relation) {
        return succeeded(relation.verify(*this));
      }));
}

LogicalResult fp8gemm::verifyScalarRegion(Operation *op, Block &body,
                                          StringRef name, size_t arguments,
                                          const Twine &meaning,
                                          size_t results) {
  auto isFloat = [](Type type) { return type.isF32(); };
  if (body.getNumArguments() != arguments ||
      !llvm::all_of(body.getArgumentTypes(), isFloat))
    return op->emitOpError() << "needs " << name << " with " << arguments
                             << " f32 argument(s): " << meaning;
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getNumOperands() != results ||
      !llvm::all_of(yield.getOperandTypes(), isFloat))
    return op->emitOpError() << "needs " << name << " that ends by giving "
                             << (results == 1 ? "one" : std::to_string(results))
                             << " f32 to fp8gemm.yield";
  // An error of the op's own would print all of them.
  if (size_t count = body.getOperations().size() - 1; count > kMaxEpilogueOps)
    return emitError(op->getLoc())
           << name << " may have at most " << kMaxEpilogueOps
           << " ops, with those that its math functions expand to, but this "
              "has "
           << count;
  return success();
}

LogicalResult MatmulOp::verifyRegions() {
  size_t arguments = (getGated() ? 2 : 1) + getInputs().size();
  if (getEpilogue().empty())
    return arguments == 1 ? success()
                          : emitOpError("needs an epilogue to combine its "
                                        "inputs or its gated products");
  return verifyScalarRegion(
      *this, getEpilogue().front(), "an epilogue", arguments,
      Twine(getGated() ? "the gate, the up product" : "the product") +
          " and one for each input");
}
