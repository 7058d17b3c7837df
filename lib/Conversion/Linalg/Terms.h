//===- Terms.h - One element of a tensor, symbolically ----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_TERMS_H
#define FP8GEMM_LIB_CONVERSION_LINALG_TERMS_H

#include "Rewriting.h"

#include <deque>

namespace mlir::fp8gemm {

/// The indices of a matmul, as affine dimensions.
struct Indices {
  /// `rank` is that of the result: 2, or 3 in a batch.
  Indices(MLIRContext *context, int64_t rank);

  /// The indices of a matrix, after the batch's if there is one.
  SmallVector<AffineExpr> of(AffineExpr row, AffineExpr column) const;
  SmallVector<AffineExpr> ofResult() const { return of(m, n); }
  /// Of A for side 0, and of B for side 1.
  SmallVector<AffineExpr> ofOperand(int side) const;
  /// The sum runs over `group` as it does over K.
  bool isFunctionOfK(ArrayRef<AffineExpr> indices) const;

  /// `g` is null without a batch.
  AffineExpr g, m, n, k;
  /// The column at which the second half of a gated product starts.
  AffineExpr half;
  /// The matrix of B that a group of rows takes; null without groups.
  AffineExpr group;
};

/// The usual spelling of an expression of `Indices`.
AffineExpr simplifyIndex(AffineExpr index);

/// A scalar: an element, a constant, or an op on other terms. Terms hide how a
/// computation is divided among ops, and so make many spellings one.
struct Term {
  Type type;
  /// Of an element. A scalar from outside counts as one, with no indices. A
  /// `linalg.index` has its value as the only index, and no source.
  Access element = {};
  TypedAttr constant = {};
  Operation *op = nullptr;
  SmallVector<const Term *, 2> operands = {};
};

/// How an element is computed.
struct Definition {
  /// In the order of the source.
  SmallVector<const Term *> steps;
  const Term *result = nullptr;
};

/// Whether `op` computes each element of its results from one element of each
/// operand, and does nothing else.
bool isElementwise(Operation *op);

/// Whether `op` takes the left or the right half of a matrix, or gives the two
/// an index of their own.
bool splitsColumns(Operation *op);

/// Makes and owns terms.
class Terms {
public:
  /// `halves` are the ops that split columns and may be looked through.
  explicit Terms(ArrayRef<Operation *> halves = {})
      : halves(halves.begin(), halves.end()) {}

  /// Equal elements are one term.
  const Term *read(Value source, ArrayRef<AffineExpr> indices = {});

  /// What the producer of an element's tensor says about it, if anything.
  std::optional<Definition> define(const Term &term);

  /// The same value, before any broadcast, transposition or reshape.
  const Term *skipMoves(const Term *term);
  /// What computes the value, before those and before any exact cast. `holder`
  /// gets the last element of a tensor on the way.
  const Term *findOrigin(const Term *term, const Term **holder = nullptr);

  /// What one iteration yields for a result.
  std::optional<Definition>
  evaluate(linalg::LinalgOp op, ArrayRef<AffineExpr> loops, unsigned result);

private:
  const Term *add(const Term &term) { return &terms.emplace_back(term); }

  SmallVector<Operation *> halves;
  std::deque<Term> terms;
  DenseMap<Value, SmallVector<const Term *>> elements;
};

bool isZero(const Term *term, Terms &terms);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_TERMS_H
