//===- TensorMemory.cpp - Idioms of tensor memory -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/TensorMemory.h"

using namespace mlir;
using namespace mlir::fp8gemm;

NVVM::CTAGroupKind fp8gemm::getCtaGroup(ImplicitLocOpBuilder &b) {
  return getKernel(b).getPaired() ? NVVM::CTAGroupKind::CTA_2
                                  : NVVM::CTAGroupKind::CTA_1;
}

void fp8gemm::emitInLeader(ImplicitLocOpBuilder &b, function_ref<void()> body) {
  if (getKernel(b).getPaired())
    emitIf(b, getClusterRank(b, 2) == 0, body);
  else
    body();
}

Value fp8gemm::addCells(ImplicitLocOpBuilder &b, Value address, Int lanes,
                        Int columns) {
  return addBytes(b, address, (lanes << 16) + columns);
}

void fp8gemm::fenceBeforeArriving(ImplicitLocOpBuilder &b) {
  NVVM::Tcgen05FenceOp::create(b, NVVM::Tcgen05FenceKind::BEFORE_THREAD_SYNC);
}

void fp8gemm::fenceAfterWaiting(ImplicitLocOpBuilder &b) {
  NVVM::Tcgen05FenceOp::create(b, NVVM::Tcgen05FenceKind::AFTER_THREAD_SYNC);
}

void fp8gemm::arriveAfterMmas(ImplicitLocOpBuilder &b, Value barrier,
                              int64_t ctas) {
  Value mask =
      ctas > 1 ? Value(Int(b, (1 << ctas) - 1, b.getI16Type())) : Value();
  NVVM::Tcgen05CommitOp::create(b, barrier, mask, getCtaGroup(b));
}

/// A matrix starts at a multiple of this many columns.
static constexpr int64_t kColumnAlignment = 4;

TensorAllocation::TensorAllocation(KernelOp kernel) {
  kernel.walk([&](TensorAllocOp part) {
    parts.push_back(part);
    columns += llvm::alignTo(part.getColumns(), kColumnAlignment);
  });
  if (columns != 0)
    columns = std::max<int64_t>(llvm::PowerOf2Ceil(columns), 32);
}

void TensorAllocation::allocate(ImplicitLocOpBuilder &b, Value isOwner) {
  if (parts.empty())
    return;
  // The other CTA must have started.
  if (getKernel(b).getPaired())
    syncCluster(b);
  Value mailbox = AllocOp::create(b, /*bytes=*/4, /*alignment=*/4);
  emitIf(b, isOwner, [&] {
    NVVM::Tcgen05AllocOp::create(b, mailbox, Int(b, columns), getCtaGroup(b));
    NVVM::Tcgen05RelinquishAllocPermitOp::create(b, getCtaGroup(b));
  });
  fenceBeforeArriving(b);
  NVVM::Barrier0Op::create(b);
  fenceAfterWaiting(b);
  base = LLVM::IntToPtrOp::create(
      b, parts.front().getType(),
      LLVM::LoadOp::create(b, b.getI32Type(), mailbox).getResult());

  int64_t column = 0;
  for (TensorAllocOp part : parts) {
    part.replaceAllUsesWith(addBytes(b, base, Int(b, column)));
    column += llvm::alignTo(part.getColumns(), kColumnAlignment);
    part.erase();
  }
}

void TensorAllocation::free(ImplicitLocOpBuilder &b, Value isOwner) {
  if (!base)
    return;
  syncWarp(b);
  fenceBeforeArriving(b);
  if (getKernel(b).getPaired())
    syncCluster(b);
  else
    NVVM::Barrier0Op::create(b);
  emitIf(b, isOwner, [&] {
    fenceAfterWaiting(b);
    NVVM::Tcgen05DeallocOp::create(b, base, Int(b, columns), getCtaGroup(b));
  });
}
