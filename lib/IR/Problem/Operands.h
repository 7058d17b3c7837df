//===- Operands.h - Rules that a matmul and a layer share -------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_PROBLEM_OPERANDS_H
#define FP8GEMM_IR_PROBLEM_OPERANDS_H

#include "fp8gemm/IR/Ops.h"

namespace mlir::fp8gemm {

/// Checks the rank, the elements and the limits on the sizes.
LogicalResult verifyArray(Operation *op, const Twine &name, Value tensor,
                          int64_t rank, bool (*isLegalElement)(Type),
                          StringRef legalElements);

/// The same for an operand, with its metadata and its scales.
LogicalResult verifyOperand(Operation *op, const MatmulOperand &operand,
                            int64_t rank);

/// Checks that an operand of 4 bits has one of the formats, and that no other
/// operand has their clauses.
LogicalResult verifyPacked(Operation *op, const MatmulOperand &operand,
                           int64_t rank);
/// Checks that the tensor cores can multiply `tokens` by `weights` of 4 bits.
LogicalResult verifyPackedPair(Operation *op, const MatmulOperand &tokens,
                               const MatmulOperand &weights);

/// Checks that a kernel can gather the operand's rows.
LogicalResult verifyGathered(Operation *op, const MatmulOperand &operand);

/// Checks a region that computes `results` f32 from `arguments` of them. A
/// message calls it `name`, and lists those as `meaning`.
LogicalResult verifyScalarRegion(Operation *op, Block &body, StringRef name,
                                 size_t arguments, const Twine &meaning,
                                 size_t results = 1);

/// Adds the sizes of the operand's scales and metadata. `k` counts the elements
/// of a row.
void relateOperand(SmallVector<SizeRelation> &relations,
                   const MatmulOperand &operand, const Extent &k);

/// Adds the sizes of the scales that a quantizer reads or writes.
void relateScales(SmallVectorImpl<SizeRelation> &relations, StringRef name,
                  const Scales &scales, StringRef dataName, Value data);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_PROBLEM_OPERANDS_H
