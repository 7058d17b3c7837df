//===- SizeRelation.h - Rules among an op's sizes ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_SIZERELATION_H
#define FP8GEMM_IR_SIZERELATION_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <string>

namespace mlir::fp8gemm {

/// One dimension of an operand.
struct Extent {
  /// The operand, as a message calls it.
  std::string name;
  TypedValue<RankedTensorType> tensor;
  int64_t dimension;

  int64_t getSize() const { return tensor.getType().getDimSize(dimension); }
};

/// `blocks` has `factor` entries for each `block` entries of `whole`. The
/// verifier checks this where the sizes are static, and the launcher where they
/// are not.
struct SizeRelation {
  Extent blocks, whole;
  std::string message;
  /// May be `kWholeExtent`.
  int64_t block = 1;
  int64_t factor = 1;

  LogicalResult verify(Operation *op) const;
};

/// Such as "?x7168".
std::string formatShape(ArrayRef<int64_t> shape);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_SIZERELATION_H
