//===- CompressOps.cpp - Making a sparse operand --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/CompressOps.h"

#include "Syntax.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;
using llvm::formatv;

#define GET_OP_CLASSES
#include "fp8gemm/IR/CompressOps.cpp.inc"

SmallVector<SizeRelation> CompressOp::getSizeRelations() {
  SmallVector<SizeRelation> relations;
  auto relate = [&](StringRef name, TypedValue<RankedTensorType> tensor,
                    int64_t rowBlock, int64_t kBlock, int64_t columns) {
    auto add = [&](int64_t dimension, StringRef unit, int64_t block,
                   int64_t factor) {
      std::string message = formatv("{0} must have {1} {2}{3}", name, factor,
                                    unit, factor == 1 ? "" : "s");
      if (block != kWholeExtent)
        message += formatv(" for each {0} of the source's", block);
      relations.push_back({{name.str(), tensor, dimension},
                           {"the source", getSource(), dimension},
                           message,
                           block,
                           factor});
    };
    if (tensor.getType().getRank() == 3)
      add(0, "matrix", 1, 1);
    add(getRowDimension(tensor), "row", rowBlock, 1);
    add(getColumnDimension(tensor), "column", kBlock, columns);
  };
  relate("the data", getData(), 1, kSparseSpan, kSparseKept);
  relate("the metadata", getMetadata(), kMetadataRows, kMetadataK, kMetadataK);
  if (getViolations())
    relate("the list of violations", getViolations(), 1, kWholeExtent, 1);
  return relations;
}

static LogicalResult verifySource(CompressOp op) {
  RankedTensorType type = op.getSource().getType();
  if ((type.getRank() != 2 && type.getRank() != 3) || type.getEncoding())
    return op.emitOpError()
           << "the source must have rank 2 or 3 and no encoding, but has type "
           << type;
  if (!isQuantizedElement(type.getElementType()))
    return op.emitOpError()
           << "the source must hold f8E4M3FN, f8E5M2 or i8, but holds "
           << type.getElementType();
  if (llvm::any_of(type.getShape(), [](int64_t n) { return n > kMaxExtent; }))
    return op.emitOpError() << "the source has type " << type
                            << ", but a size may be at most " << kMaxExtent;
  return success();
}

static LogicalResult verifyInit(CompressOp op, StringRef name,
                                RankedTensorType type, Type element) {
  int64_t rank = op.getSource().getType().getRank();
  if (type.getRank() == rank && type.getElementType() == element &&
      !type.getEncoding())
    return success();
  return op.emitOpError() << name << " must hold " << element << " with rank "
                          << rank << " and no encoding, but has type " << type;
}

LogicalResult CompressOp::verify() {
  if (!llvm::equal(getResultTypes(), getDpsInits().getTypes()))
    return emitOpError("needs a result of each destination's type");
  if (getPrune() == static_cast<bool>(getViolations()))
    return emitOpError("needs either `prune` or a destination for the "
                       "violations of 2:4, and not both");
  Builder b(getContext());
  if (failed(verifySource(*this)) ||
      failed(verifyInit(*this, "the data", getData().getType(),
                        getSource().getType().getElementType())) ||
      failed(verifyInit(*this, "the metadata", getMetadata().getType(),
                        b.getI8Type())))
    return failure();
  if (getViolations() &&
      failed(verifyInit(*this, "the list of violations",
                        getViolations().getType(), b.getI32Type())))
    return failure();
  return success(
      llvm::all_of(getSizeRelations(), [&](const SizeRelation &relation) {
        return succeeded(relation.verify(*this));
      }));
}
