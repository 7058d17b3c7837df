//===- Dialect.h - The dialect, its types and attributes --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_IR_DIALECT_H
#define FP8GEMM_IR_DIALECT_H

#include "fp8gemm/IR/Schedule.h"
#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

namespace mlir::fp8gemm {

/// A block's `*`: one scale covers the whole extent.
constexpr int64_t kWholeExtent = -1;
/// The largest M, N or K. Kernels index in 32 bits, a little past the edges.
constexpr int64_t kMaxExtent = int64_t{1} << 30;
constexpr int64_t kMaxGroups = 4096;
/// Groups that are given by row ids, or lie along K, start at multiples of
/// this.
constexpr int64_t kGroupAlignment = 128;
/// The largest K at which a sum of int8 products is sure to fit i32.
constexpr int64_t kMaxIntegerK = (1 << 17) - 1;
/// The tensors and the run-time numbers that an epilogue may read.
constexpr int64_t kMaxInputs = 8;
constexpr int64_t kMaxNumbers = 64;

/// The sizes in [begin, end).
struct SizeRange {
  int64_t begin, end;
};
using SizeRanges = SmallVector<SizeRange, 2>;

/// A distance in rows and in columns.
using Offset = std::pair<int64_t, int64_t>;

/// What `count` elements of any width take.
inline int64_t countBytes(int64_t count, Type element) {
  return count * element.getIntOrFloatBitWidth() / 8;
}

/// What a row of an operand takes in shared memory, with any metadata.
inline int64_t countOperandRowBytes(int64_t sizeK, int64_t bits,
                                    bool isSparse) {
  int64_t bytes = sizeK * bits / 8;
  return isSparse ? bytes / 2 + sizeK / 8 : bytes;
}

/// The size of a byte-sized scalar type.
inline int64_t getByteWidth(Type type) {
  return type.getIntOrFloatBitWidth() / 8;
}

} // namespace mlir::fp8gemm

#include "fp8gemm/IR/Dialect.h.inc"
#include "fp8gemm/IR/Enums.h.inc"

namespace mlir::fp8gemm {
inline int64_t along(Offset offset, Axis axis) {
  return axis == Axis::Rows ? offset.first : offset.second;
}
} // namespace mlir::fp8gemm

#define GET_ATTRDEF_CLASSES
#include "fp8gemm/IR/Attributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "fp8gemm/IR/Types.h.inc"

#endif // FP8GEMM_IR_DIALECT_H
