//===- AllocateMemory.cpp - Give each shared buffer its offset ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"
#include "fp8gemm/Conversion/Passes.h"
#include "fp8gemm/Target/Target.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_ALLOCATEMEMORYPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static LogicalResult allocateMemory(KernelOp kernel) {
  SmallVector<AllocOp> buffers;
  kernel.walk([&](AllocOp buffer) { buffers.push_back(buffer); });
  if (buffers.empty())
    return success();
  // In this order no padding is needed.
  llvm::stable_sort(buffers, [](AllocOp x, AllocOp y) {
    return x.getAlignment() > y.getAlignment();
  });

  int64_t bytes = 0;
  for (AllocOp buffer : buffers) {
    bytes = static_cast<int64_t>(llvm::alignTo(bytes, buffer.getAlignment()));
    ImplicitLocOpBuilder b(buffer.getLoc(), buffer);
    Value base = SharedBaseOp::create(b);
    buffer.replaceAllUsesWith(addBytes(b, base, Int(b, bytes)));
    bytes += buffer.getBytes();
    buffer.erase();
  }

  const Target *target = getTarget(kernel);
  if (!target)
    return failure();
  if (int64_t limit = target->getSharedBytesPerCta(1); bytes > limit)
    return emitError(kernel.getLoc())
           << "the kernel needs " << bytes << " bytes of shared memory, but "
           << target->name << " has " << limit;
  // Otherwise a schedule could be called legal and not fit.
  if (PlanAttr plan = kernel.getPlanAttr();
      plan && bytes > plan.countSharedBytes())
    return emitError(kernel.getLoc())
           << "the kernel needs " << bytes
           << " bytes of shared memory, but its plan has "
           << plan.countSharedBytes();
  // Two clusters that share SMs could each wait for the other's tensor memory.
  if (kernel.getTensorColumns() && kernel.getClusterSize() > 1)
    bytes = std::max(bytes, target->getSharedBytesPerCta(2) + 1);
  kernel.setSharedBytes(bytes);
  return success();
}

namespace {
struct AllocateMemory : fp8gemm::impl::AllocateMemoryPassBase<AllocateMemory> {
  void runOnOperation() override {
    if (failed(rewriteEach<KernelOp>(getOperation(), allocateMemory)))
      signalPassFailure();
  }
};
} // namespace
