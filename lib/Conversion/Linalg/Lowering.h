//===- Lowering.h - Problem-level ops in upstream terms ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_LINALG_LOWERING_H
#define FP8GEMM_LIB_CONVERSION_LINALG_LOWERING_H

#include "Rewriting.h"
#include "fp8gemm/IR/CompressOps.h"
#include "fp8gemm/IR/MoeOps.h"
#include "fp8gemm/IR/QuantizeOps.h"
#include "fp8gemm/Transforms/Utils.h"

namespace mlir::fp8gemm {

/// Whether `op` is a problem-level op, in a form that has a meaning in linalg.
bool canLowerToLinalg(Operation *op);

/// Replaces such an op with that meaning.
void lowerInPlace(Operation *op);

/// Each gives the values of the op's results.
SmallVector<Value> lowerToLinalg(ImplicitLocOpBuilder &b, MatmulOp op);
SmallVector<Value> lowerToLinalg(ImplicitLocOpBuilder &b, MoeOp op);
SmallVector<Value> lowerToLinalg(ImplicitLocOpBuilder &b, QuantizeOp op);
SmallVector<Value> lowerToLinalg(ImplicitLocOpBuilder &b, PackScalesOp op);
SmallVector<Value> lowerToLinalg(ImplicitLocOpBuilder &b, CompressOp op);

/// An element of a matrix, or of one of a stack.
struct Position {
  /// Null without a stack.
  Value matrix;
  Int row, column;

  Position at(Int newRow, Int newColumn) const {
    return {matrix, newRow, newColumn};
  }
};

Int getIndex(ImplicitLocOpBuilder &b, int64_t constant);
Int getExtent(ImplicitLocOpBuilder &b, Value tensor, Axis axis);
Int convert(ImplicitLocOpBuilder &b, Value integer, Type type);
Value getZero(ImplicitLocOpBuilder &b, Type type);

/// An empty tensor, with a stack like that of `like`.
Value buildEmptyMatrix(ImplicitLocOpBuilder &b, Value like, OpFoldResult rows,
                       OpFoldResult columns, Type element);

/// Computes each element of `init` from its position and its old value.
Value generate(ImplicitLocOpBuilder &b, Value init,
               function_ref<Value(const Position &, Value)> element);
Value generateVector(ImplicitLocOpBuilder &b, Value init,
                     function_ref<Value(Int)> element);
Value extract(ImplicitLocOpBuilder &b, Value tensor, const Position &position);

/// `state = step(i, state)` for each i in [`begin`, `end`).
ValueRange buildLoop(ImplicitLocOpBuilder &b, Value begin, Value end,
                     ValueRange state,
                     function_ref<SmallVector<Value>(Int, ValueRange)> step);

/// `condition ? value() : 0`, where `value` may read memory.
Value buildOrZero(ImplicitLocOpBuilder &b, Value condition, Type type,
                  function_ref<Value()> value);

/// Where a group ends, given where it begins, within `extent`.
Int findGroupEnd(ImplicitLocOpBuilder &b, Grouping grouping, Value values,
                 Int group, Int begin, Int extent);

/// The same scales in the plain layout, for data of these rows and this K.
Value unpackScales(ImplicitLocOpBuilder &b, const Scales &scales,
                   OpFoldResult rows, OpFoldResult sizeK);

/// An operand of 4 bits in f32, with its scales applied.
Value decode(ImplicitLocOpBuilder &b, const MatmulOperand &operand);
/// A sparse operand with its zeros.
Value decompress(ImplicitLocOpBuilder &b, const MatmulOperand &operand,
                 OpFoldResult sizeK);

/// The data and the scales for f32 `values`.
SmallVector<Value> quantize(ImplicitLocOpBuilder &b, Value values, Value data,
                            const Scales &scales);

/// Rounds an f32 to nearest. For 8 bits, it must be within their range.
Value narrow(ImplicitLocOpBuilder &b, Value value, Type element);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_LINALG_LOWERING_H
