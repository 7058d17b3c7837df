//===- ThreadLayout.h - Where one thread's elements lie in a tile --*- C++
//-*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_CONVERSION_TILETONVVM_REGISTERS_THREADLAYOUT_H
#define FP8GEMM_CONVERSION_TILETONVVM_REGISTERS_THREADLAYOUT_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

/// How far `number` moves along `axis`, if each of its bits moves by one of
/// `bits`.
Int spreadBits(Int number, ArrayRef<Offset> bits, Axis axis);

/// A register layout, as this thread sees it.
class ThreadLayout {
public:
  ThreadLayout(ImplicitLocOpBuilder &b, RankedTensorType tile);

  /// Of the thread's element `i`, counted from its first.
  Offset getOffset(int64_t i) const { return layout.getOffset(i); }
  Int getRow(int64_t i) const { return warpRow + laneRow + getOffset(i).first; }
  Int getColumn(int64_t i) const {
    return warpColumn + laneColumn + getOffset(i).second;
  }
  Int getPosition(int64_t i, Axis axis) const {
    return axis == Axis::Rows ? getRow(i) : getColumn(i);
  }

  /// The thread's first `count` elements, sorted into the blocks that hold
  /// them.
  SmallVector<SmallVector<int64_t>> listBlocks(SpanAttr block,
                                               int64_t count) const;
  /// The bits of a thread's number in which the threads that share a block
  /// differ.
  uint32_t getThreadBits(SpanAttr block) const;

  RegisterLayoutAttr layout;
  /// The elements that the thread holds.
  int64_t size;
  Int lane;
  /// The warp's first element, and the thread's within the warp's part.
  Int warpRow, warpColumn, laneRow, laneColumn;
};

inline int64_t countElements(RankedTensorType tile) {
  return getLayout(tile).countElements(tile.getDimSize(1));
}

/// A thread's elements, as pairs of neighbors along `axis`.
SmallVector<SmallVector<int64_t>> listPairs(ImplicitLocOpBuilder &b,
                                            RankedTensorType tile, Axis axis);

/// The block that holds `index`. `block` may be `kWholeExtent`.
template <typename Number>
Number getBlockOf(Number index, int64_t block) {
  return block == kWholeExtent ? index * 0 : index / block;
}

} // namespace mlir::fp8gemm

#endif // FP8GEMM_CONVERSION_TILETONVVM_REGISTERS_THREADLAYOUT_H
