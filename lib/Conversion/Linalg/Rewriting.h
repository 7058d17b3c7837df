//===- Rewriting.h - What the linalg passes share ---------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_REWRITING_H
#define FP8GEMM_LIB_CONVERSION_LINALG_REWRITING_H

#include "fp8gemm/IR/Ops.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::fp8gemm {

/// Why something is left alone.
struct Refusal {
  template <typename... Args>
  LogicalResult operator()(const char *format, const Args &...arguments) {
    reason = llvm::formatv(format, arguments...);
    return failure();
  }

  /// Runs `attempt`, and takes its error as the reason instead of reporting it.
  LogicalResult capture(MLIRContext *context,
                        function_ref<LogicalResult()> attempt);

  /// The same for a parse of `text`, which no check of the file has looked
  /// into, since it was in a string.
  LogicalResult captureParse(StringAttr text,
                             function_ref<LogicalResult()> parse);

  std::string reason;
};

inline RankedTensorType getTensorType(Value tensor) {
  return cast<RankedTensorType>(tensor.getType());
}

/// Whether one dimension of two tensors is sure to have one size.
bool haveSameSize(Value x, Value y, int64_t dimension);

/// A tensor's sizes, in terms that do not keep its producer alive.
OpFoldResult buildSize(ImplicitLocOpBuilder &b, Value tensor,
                       int64_t dimension);
SmallVector<OpFoldResult> buildSizes(ImplicitLocOpBuilder &b, Value tensor);
Value buildEmptyLike(ImplicitLocOpBuilder &b, Value tensor, Type element);

/// `tensor` with its elements in the same order, in the shape of `like`; null
/// if the sizes do not show how.
Value buildReshape(ImplicitLocOpBuilder &b, Value tensor, Value like);
/// `tensor` with `rank` dimensions: leading ones are joined, or added.
Value buildWithRank(ImplicitLocOpBuilder &b, Value tensor, int64_t rank);

/// Erases `op` if at most its sizes are used, and then the elementwise ops and
/// views that served only it.
void eraseIfUnused(Operation *op);

/// Erases each op of `block` that has no effect and no use.
void eraseUnusedOps(Block &block);

/// The verifier has the last word on what a new matmul can do.
LogicalResult verifyOrErase(MatmulOp op, Refusal &refuse);

/// The tensor that `init` is computed into, for an op that ignores its values;
/// null if that is a constant.
Value findDestination(Value init);

/// An operand of a `linalg.generic`, and the element that each iteration takes.
struct Access {
  Value source;
  SmallVector<AffineExpr> indices;
};

/// The access with one loop for each dimension.
Access accessInOrder(Value tensor);

/// Loops that `output` does not use are reductions. `body` gets an element of
/// each input and then the output's, and gives the new one.
Value buildGeneric(ImplicitLocOpBuilder &b, ArrayRef<Access> inputs,
                   const Access &output, function_ref<Value(ValueRange)> body);

/// A float or a signed integer as an f32.
Value widen(ImplicitLocOpBuilder &b, Value scalar);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_REWRITING_H
