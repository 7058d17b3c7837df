//===- ShapeInference.h - The sizes that follow from others -----*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_SHAPEINFERENCE_H
#define FP8GEMM_IR_SHAPEINFERENCE_H

#include "fp8gemm/IR/SizeRelation.h"

#include <optional>

namespace mlir::fp8gemm {

/// One dimension of a function's argument.
struct InferredSize {
  BlockArgument argument;
  int64_t dimension;
  /// How it follows from another size. Without one, the caller chooses it.
  std::optional<SizeRelation> rule;
};

/// Takes a function of one problem-level op, whose operands are the function's
/// arguments. Makes each size static that follows from static ones, and
/// verifies the op with those. Gives every size after the one it follows from.
///
/// The function's own type stays as it was, so it cannot be compiled
/// afterwards.
FailureOr<SmallVector<InferredSize>> inferShapes(Block &function, Location loc);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_IR_SHAPEINFERENCE_H
