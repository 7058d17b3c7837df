//===- ScalarBuilder.h - From terms to a region -----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_LINALG_SCALARBUILDER_H
#define FP8GEMM_CONVERSION_LINALG_SCALARBUILDER_H

#include "MatrixView.h"

namespace mlir::fp8gemm {

/// Builds the region of an epilogue or of a map. It keeps each float in f32,
/// rounded wherever the source rounds it.
class ScalarBuilder {
public:
  virtual ~ScalarBuilder() = default;

protected:
  /// The most producers of an input that are looked through.
  static constexpr int kMaxInputDepth = 16;

  /// The region starts with `productCount` arguments that are no inputs.
  ScalarBuilder(Location loc, int64_t rank, ArrayRef<Operation *> halves,
                unsigned productCount, Refusal &refuse);

  /// Either computes the element, or makes it an input.
  virtual FailureOr<Value> emitElement(const Term &term, int depth) = 0;

  FailureOr<Value> emit(const Term &term, int depth);
  FailureOr<Value> emitDefinition(const Definition &definition, int depth);
  /// Sets `yielded` to what gives an element of `tensor` once it is stored.
  LogicalResult emitResult(Value tensor);
  /// Ends the region. It drops what the result does not need, and checks the
  /// other inputs.
  LogicalResult finishRegion();
  Value addInput(const Term &element);
  Value round(Value value, Type type);
  std::optional<MatrixView> viewInput(const Term &element) const;

  Refusal &refuse;
  Indices at;
  Terms terms;
  Region region;
  Block *body;
  ImplicitLocOpBuilder b;
  unsigned productCount;
  /// One for each argument of `body` after the products.
  SmallVector<const Term *> inputs;
  Value yielded;

private:
  FailureOr<Value> emitOp(const Term &term, int depth);
  FailureOr<Value> emitByte(const Term &term);
  FailureOr<Value> emitFp8(const Term &term);

  DenseMap<const Term *, Value> emitted;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_LINALG_SCALARBUILDER_H
