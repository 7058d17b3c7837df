//===- GroupChecks.cpp - Refuses invalid groups on the GPU ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "TileScheduler/GroupChecks.h"

using namespace mlir;
using namespace mlir::fp8gemm;

void fp8gemm::awaitUnlessSettled(ImplicitLocOpBuilder &b, Value values) {
  emitIf(b, Int(b, IsSettledOp::create(b, values)) == 0,
         [&] { awaitPreviousKernel(b); });
}

Int fp8gemm::loadGroupValue(ImplicitLocOpBuilder &b, Value values, Int index,
                            bool early) {
  Matrix vector(b, values);
  return {b, LLVM::LoadOp::create(b, vector.getElementType(),
                                  vector.getAddress(index), /*alignment=*/0,
                                  /*isVolatile=*/early)};
}

/// An i32 that is not negative, in the type of `like`.
static Int widenTo(Int value, Value like) {
  return value.resize(like.getType().getIntOrFloatBitWidth());
}

/// Read as unsigned, padding's -1 is no group either.
Int fp8gemm::isGroup(Int id, Int count) { return id < widenTo(count, id); }

Int fp8gemm::statesGroup(Grouping grouping, Int stated, Int size, Int end) {
  Int isExact =
      stated == widenTo(grouping == Grouping::Ends ? end : size, stated);
  if (grouping != Grouping::AlongK)
    return isExact;
  // K may end within the last block.
  Int padded = size.ceilDiv(kGroupAlignment) * kGroupAlignment;
  return isExact | (stated == widenTo(padded, stated));
}

static StringRef describeFault(Grouping grouping) {
  switch (grouping) {
  case Grouping::Counts:
    return "counts[{}] is {}, but counts must not be negative or sum to more "
           "than M = {}";
  case Grouping::Ends:
    return "ends[{}] is {}, but ends must not decrease, and lie from 0 to M = "
           "{}";
  case Grouping::Masked:
    return "counts[{}] is {}, but masked counts lie from 0 to M = {}";
  case Grouping::AlongK:
    return "counts[{}] is {}, but counts along K are multiples of 128 that sum "
           "to at most K = {}";
  case Grouping::RowIds:
    return "group {} starts at row {}, which is no multiple of 128";
  case Grouping::PerRow:
    break;
  }
  llvm_unreachable("such groups are always valid");
}

void fp8gemm::trapOnInvalidGroup(ImplicitLocOpBuilder &b, Grouping grouping,
                                 Value values, Int firstInvalid, Value count,
                                 Int extent) {
  // The reduction also tells ptxas that the branch is uniform.
  Int first(b, NVVM::ReduxOp::create(b, b.getI32Type(), firstInvalid,
                                     NVVM::ReduxKind::UMIN, Int(b, -1)));
  emitIf(b, first < count, [&] {
    Int value = loadGroupValue(b, values, first);
    emitTrap(b, ("invalid groups: " + describeFault(grouping)).str(),
             grouping == Grouping::RowIds ? ValueRange{value, first}
                                          : ValueRange{first, value, extent});
  });
}

void fp8gemm::checkRowIds(ImplicitLocOpBuilder &b, Value ids, Int rows,
                          Int groups, Int threads) {
  Int begin = getCtaId(b) * threads;
  Int step = threads * NVVM::GridDimXOp::create(b, b.getI32Type()).getResult();
  emitFor(b, begin, rows, step, [&](Int first) {
    Int row = first + getThreadId(b);
    row = row.min(rows - 1);
    Int id = loadGroupValue(b, ids, row);
    Int isFollower = row % kGroupAlignment != 0;
    Int above = loadGroupValue(b, ids, row - isFollower.resize(32));
    Int isNamed = isGroup(id, groups);
    Int startsGroup = isNamed & (id != above);
    trapOnInvalidGroup(b, Grouping::RowIds, ids, startsGroup.select(row, rows),
                       rows, rows);
  });
}
