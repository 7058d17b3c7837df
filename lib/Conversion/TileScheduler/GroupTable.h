//===- GroupTable.h - Where each group lies ---------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPTABLE_H
#define FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPTABLE_H

#include "Machine/Machine.h"

namespace mlir::fp8gemm {

/// The bounds of the groups, in shared memory. They are read from the device
/// once, and the kernel traps unless they are valid.
/// Each group is cut into pieces of one size, which are numbered throughout.
class GroupTable {
public:
  /// Fills the table once the kernel that writes the values has ended. All
  /// threads of the CTA must get here. `values` holds `count` groups within
  /// `extent`, in any form but row ids.
  GroupTable(ImplicitLocOpBuilder &b, Grouping grouping, Value values,
             Value count, Value extent, int64_t pieceSize);

  struct Group {
    Int begin, size, firstPiece;
  };
  Group lookUp(ImplicitLocOpBuilder &b, Int group) const;

  /// Of the last group.
  Int getEnd(ImplicitLocOpBuilder &b) const;
  Int countPieces(ImplicitLocOpBuilder &b) const;
  /// The group of a piece, which must exist.
  Int findGroup(ImplicitLocOpBuilder &b, Int piece) const;

private:
  /// Entry g has the sums over the groups before g.
  enum Field { Position, Piece };
  Value getAddress(ImplicitLocOpBuilder &b, Int entry, Field field) const;
  Int load(ImplicitLocOpBuilder &b, Int entry, Field field) const;
  void fill(ImplicitLocOpBuilder &b, Value values, Int extent,
            int64_t pieceSize);

  Grouping grouping;
  Value count;
  int64_t capacity;
  Value memory;
};

/// Element `index` of a vector of signed integers, as an i32 that is clamped
/// to [least, most].
Int loadClamped(ImplicitLocOpBuilder &b, Value vector, Int index, int64_t least,
                Int most);

/// Lowers the kernel's `zero_padding` ops, for the groups of `tiles`. `table`
/// is null if they need none.
LogicalResult lowerZeroPadding(KernelOp kernel, ForEachTileOp tiles,
                               const GroupTable *table);

// Each replaces `op` with a kernel.
void lowerPlanGroups(PlanGroupsOp op);
void lowerSortSlots(SortSlotsOp op);

} // namespace mlir::fp8gemm

#endif // FP8GEMM_LIB_CONVERSION_TILESCHEDULER_GROUPTABLE_H
