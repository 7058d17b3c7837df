//===- EpilogueBuilder.h - From terms to an epilogue ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H
#define FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H

#include "ScalarBuilder.h"

namespace mlir::fp8gemm {

/// Works out the clauses with which a matmul would also compute a value that
/// depends on its result.
class EpilogueBuilder : ScalarBuilder {
public:
  /// How much of what does not depend on the matmul is computed in the region.
  enum class Inlining : uint8_t { Casts, Arithmetic };

  /// `users` are the ops between `op` and the value, including its producer.
  EpilogueBuilder(MatmulOp op, ArrayRef<Operation *> users, Inlining inlining,
                  Refusal &refuse);

  /// Makes `tensor` the matmul's result. `init` is its producer's, if any.
  LogicalResult computeResult(Value tensor, Value init);
  /// Makes the matmul's result, as it is rounded, the input of a softmax.
  LogicalResult computeLogits();

  bool needsRegion();

  /// The new matmul, which is to replace `result`.
  FailureOr<MatmulOp> build(Value result, Value init);

private:
  LogicalResult compute(Value tensor);
  FailureOr<Value> emitElement(const Term &term, int depth) override;
  FailureOr<Value> emitMatmul(const Term &term);
  bool isCastOfInput(const Term &term, int depth);
  Value readMatrix(Value matrix);
  void takeAccumulation(Value init);
  void takeScales();
  LogicalResult finish();

  MatmulOp op;
  ArrayRef<Operation *> users;
  Inlining inlining;
  /// Whether a user takes the two halves of the columns apart.
  bool isSplit;
  bool readsMatmul = false, accumulates = false, addsSoftmax = false;
  SmallVector<ScaleView> scales;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H
