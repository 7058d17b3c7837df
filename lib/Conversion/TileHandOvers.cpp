//===- TileHandOvers.cpp - Lower tile.suspend and tile.resume -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each warp writes its sums and then a flag, and the same warp of the next
// cluster waits for the flag, clears it and reads them. So every launch leaves
// the flags clear, and nothing has to prepare the workspace: other data matches
// a flag's 64 bits only by design.
//
//===----------------------------------------------------------------------===//

#include "TilePatterns.h"
#include "fp8gemm/Target/Resources.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// Two signaling NaNs, which no arithmetic gives.
static constexpr int64_t kFull = 0x7FA5C3E17F9B2D47;

namespace {
/// One thread's part of a warp's row of the mailboxes.
class Mailbox {
public:
  Mailbox(ImplicitLocOpBuilder &b, Value mailboxes, Int cta, int64_t mathWarps)
      : b(b), lane(getLaneId(b)) {
    Int row = cta * mathWarps;
    start = Matrix(b, mailboxes).getAddress({row + getWarpId(b)});
  }

  Value getFlag() const { return start; }
  /// Of the piece that starts with the thread's sum `first`.
  Value getPiece(int64_t first) {
    Value pieces = addBytes(b, start, lane * kSumPieceBytes);
    return addBytes(
        b, pieces,
        Int(b, kMailboxFlagWords * sizeof(float) + getPieceOffset(first)));
  }

private:
  ImplicitLocOpBuilder &b;
  Int lane;
  Value start;
};
} // namespace

static int64_t getMathWarps(Operation *op) {
  return op->getParentOfType<WarpGroupsOp>().getMathWarps();
}

static SmallVector<Value> lowerSuspend(ImplicitLocOpBuilder &b, SuspendOp op,
                                       AdaptorOf<SuspendOp> adaptor) {
  SmallVector<Value> sums = flatten(adaptor.getSums());
  Mailbox mailbox(b, op.getMailboxes(), getCtaId(b), getMathWarps(op));
  for (int64_t i = 0; i < llvm::size(sums); i += kPieceSums)
    LLVM::StoreOp::create(b,
                          packVector(b, ValueRange(sums).slice(i, kPieceSums)),
                          mailbox.getPiece(i));
  syncWarp(b);
  LLVM::StoreOp::create(b, Int(b, kFull, b.getI64Type()), mailbox.getFlag(),
                        sizeof(kFull), /*isVolatile=*/false,
                        /*isNonTemporal=*/false,
                        /*isInvariantGroup=*/false,
                        LLVM::AtomicOrdering::release, /*syncscope=*/"device");
  return sums;
}

static SmallVector<Value> lowerResume(ImplicitLocOpBuilder &b, ResumeOp op,
                                      AdaptorOf<ResumeOp> adaptor) {
  SmallVector<Value> others = flatten(adaptor.getSums());
  auto branch = scf::IfOp::create(b, ValueRange(others).getTypes(),
                                  op.getCondition(), /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, others);

  b.setInsertionPointToStart(branch.thenBlock());
  Mailbox mailbox(b, op.getMailboxes(),
                  getCtaId(b) - getKernel(b).getClusterSize(),
                  getMathWarps(op));
  Value flag = mailbox.getFlag();
  spinUntil(b, [&] {
    Int isFull =
        Int(b, LLVM::LoadOp::create(
                   b, b.getI64Type(), flag, sizeof(kFull), /*isVolatile=*/false,
                   /*isNonTemporal=*/false, /*isInvariant=*/false,
                   /*isInvariantGroup=*/false, LLVM::AtomicOrdering::acquire,
                   /*syncscope=*/"device")) == kFull;
    // After a loop that ptxas takes to diverge, it would use no uniform
    // registers.
    return Int(b, shuffle(b, NVVM::ShflKind::idx, isFull.resize(32), 0)) != 0;
  });
  syncWarp(b);
  LLVM::StoreOp::create(b, Int(b, 0, b.getI64Type()), flag);
  SmallVector<Value> sums;
  for (int64_t i = 0; i < llvm::size(others); i += kPieceSums)
    sums.append(
        loadScalars(b, others[i].getType(), mailbox.getPiece(i), kPieceSums));
  scf::YieldOp::create(b, sums);
  return branch.getResults();
}

void fp8gemm::addHandOverPatterns(TilePatterns &patterns) {
  patterns.add(lowerSuspend);
  patterns.add(lowerResume);
}
