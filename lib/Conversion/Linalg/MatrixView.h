//===- MatrixView.h - A tensor as a matmul's operand ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_MATRIXVIEW_H
#define FP8GEMM_LIB_CONVERSION_LINALG_MATRIXVIEW_H

#include "Terms.h"

namespace mlir::fp8gemm {

/// The reshapes and the transposition that give a tensor one dimension for each
/// of some indices, in their order.
class MatrixView {
public:
  static std::optional<MatrixView> match(const Access &element,
                                         ArrayRef<AffineExpr> axes);

  Type getElementType() const { return getElementTypeOrSelf(source); }
  /// How many steps along an axis share an element, or `kWholeExtent`.
  int64_t getSpan(size_t axis) const { return spans[axis]; }
  /// Whether each step along each axis has its own element.
  bool isFull() const;
  /// Whether each axis has its own elements, or one for all.
  bool isFullOrBroadcast() const;
  /// Whether the source's last dimension is not the last axis.
  bool isByColumns() const;

  Value build(ImplicitLocOpBuilder &b) const;

private:
  /// A dimension of size 1 that follows no axis.
  static constexpr int64_t kUnit = -1;

  Value source;
  SmallVector<int64_t> axisOfDimension, spans;
};

/// The scales of one operand.
struct ScaleView {
  /// `side` is 0 for A and 1 for B.
  static FailureOr<ScaleView> match(const Term &scale, const Indices &indices,
                                    int side, Refusal &refuse);

  /// Gives `op` these scales. The builder must stand before it.
  void attach(ImplicitLocOpBuilder &b, MatmulOp op) const;

  MatrixView view;
  BlockAttr block;
  int side;
};

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_MATRIXVIEW_H
