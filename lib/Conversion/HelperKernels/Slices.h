//===- Slices.h - One matrix of a stack, and its scales ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_HELPERKERNELS_SLICES_H
#define FP8GEMM_LIB_CONVERSION_HELPERKERNELS_SLICES_H

#include "Machine/Machine.h"
#include "fp8gemm/IR/QuantizeOps.h"

namespace mlir::fp8gemm {

/// A value for the rows, and one for the columns.
using IntPair = std::array<Int, 2>;

/// One matrix in global memory. It may be chosen at run time.
struct Slice {
  /// Matrix `index` of a kernel argument of rank 3, or an argument of rank 2.
  static Slice of(ImplicitLocOpBuilder &b, Value argument, Int index);
  /// The one at `index` among arguments of rank 2 that have the same sizes.
  static Slice choose(ImplicitLocOpBuilder &b, ValueRange arguments, Int index);

  Slice transpose() const;
  Value getAddress(ImplicitLocOpBuilder &b, Int row, Int column) const;
  /// Whether dimension `along` is contiguous, and each line along it starts at
  /// a multiple of `bytes`.
  Int hasAlignedLines(ImplicitLocOpBuilder &b, int64_t along,
                      int64_t bytes) const;
  /// This slice, for code that runs only where `along` is contiguous.
  Slice assumeContiguous(ImplicitLocOpBuilder &b, int64_t along) const;

  Type element;
  Value base;
  IntPair sizes, byteStrides;
};

/// The scales of one matrix in any layout, indexed by the matrix's elements.
class ScaleSlice {
public:
  ScaleSlice(ImplicitLocOpBuilder &b, const Slice &entries,
             const Scales &scales)
      : b(b), entries(entries), scales(scales) {}

  /// As f32.
  Value load(Int row, Int k) const;
  /// Writes one entry. Where that is E8M0, `scale` must be exact in it.
  void store(Int row, Int k, Value scale) const;

private:
  Value getAddress(Int row, Int k) const;

  ImplicitLocOpBuilder &b;
  Slice entries;
  Scales scales;
};

/// The block that holds `index`. `block` may be `kWholeExtent`.
inline Int getBlockOf(Int index, int64_t block) {
  return block == kWholeExtent ? index * 0 : index / block;
}

inline Int countBlocks(Int size, int64_t block) {
  return block == kWholeExtent ? size * 0 + 1 : size.ceilDiv(block);
}

/// Emits `condition ? then() : otherwise()`.
SmallVector<Value> emitChoice(ImplicitLocOpBuilder &b, Value condition,
                              function_ref<SmallVector<Value>()> then,
                              function_ref<SmallVector<Value>()> otherwise);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_HELPERKERNELS_SLICES_H
