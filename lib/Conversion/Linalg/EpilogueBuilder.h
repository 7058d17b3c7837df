//===- EpilogueBuilder.h - From terms to an epilogue ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H
#define FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H

#include "MatrixView.h"

namespace mlir::fp8gemm {

/// Works out the clauses with which a matmul would also compute a value that
/// depends on its result. The region keeps each float in f32, rounded wherever
/// the source rounds it.
class EpilogueBuilder {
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

  /// The new matmul, before `user`, whose result it is to replace.
  FailureOr<MatmulOp> build(Operation *user, Value init);

private:
  LogicalResult compute(Value tensor);
  FailureOr<Value> emit(const Term &term, int depth);
  FailureOr<Value> emitOp(const Term &term, int depth);
  FailureOr<Value> emitElement(const Term &term, int depth);
  FailureOr<Value> emitMatmul(const Term &term);
  bool isCastOfInput(const Term &term, int depth);
  Value addInput(const Term &element);
  Value readMatrix(Value matrix);
  Value round(Value value, Type type);

  void takeAccumulation(Value init);
  void takeScales();
  LogicalResult finish();
  std::optional<MatrixView> viewInput(const Term &element) const;

  MatmulOp op;
  ArrayRef<Operation *> users;
  Inlining inlining;
  Refusal &refuse;
  Indices at;
  SmallVector<Operation *> halves;
  Terms terms;

  Region region;
  Block *body;
  ImplicitLocOpBuilder b;
  unsigned productCount;
  /// One for each argument of `body` after the products.
  SmallVector<const Term *> inputs;
  DenseMap<const Term *, Value> emitted;
  Value yielded;

  bool readsMatmul = false, accumulates = false, addsSoftmax = false;
  SmallVector<ScaleView> scales;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_EPILOGUEBUILDER_H
