//===- LowerRoles.cpp - Send each warp to its role ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AsyncToNVVM/Barriers.h"
#include "Machine/TensorMemory.h"
#include "fp8gemm/Conversion/Passes.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::fp8gemm {
#define GEN_PASS_DEF_LOWERROLESPASS
#include "fp8gemm/Conversion/Passes.h.inc"
} // namespace mlir::fp8gemm

using namespace mlir;
using namespace mlir::fp8gemm;

static int64_t getEnd(RoleOp role) {
  return role.getFirstWarp() + role.getWarps();
}

static void inlineRole(ImplicitLocOpBuilder &b, RoleOp role) {
  auto run = [&] {
    b.getBlock()->getOperations().splice(b.getInsertionPoint(),
                                         role.getBody()->getOperations());
  };
  role.isElected() ? emitElected(b, run) : run();
}

static Int isInRole(Int warp, RoleOp role) {
  if (role.getWarps() == 1)
    return warp == role.getFirstWarp();
  return warp - role.getFirstWarp() < role.getWarps();
}

/// Sends the warps before `end` to `roles`. `registers` is what each thread has
/// by now.
static void branch(ImplicitLocOpBuilder &b, Int warp, ArrayRef<RoleOp> roles,
                   int64_t end, int64_t registers) {
  auto getRegisters = [](RoleOp role) { return role.getRole().getRegisters(); };
  auto alike = roles.take_while([&](RoleOp role) {
    return getRegisters(role) == getRegisters(roles.front());
  });
  if (alike.size() < roles.size()) {
    int64_t middle = getEnd(alike.back());
    return emitIf(
        b, warp < middle, [&] { branch(b, warp, alike, middle, registers); },
        [&] {
          branch(b, warp, roles.drop_front(alike.size()), end, registers);
        });
  }
  RoleOp first = roles.front();
  if (int64_t own = getRegisters(first); own != 0 && own != registers) {
    NVVM::SetMaxRegisterOp::create(b, own,
                                   own > registers
                                       ? NVVM::SetMaxRegisterAction::increase
                                       : NVVM::SetMaxRegisterAction::decrease);
    registers = own;
  }
  if (getEnd(first) == end && first.getWarps() > 1)
    return inlineRole(b, first);
  if (first.getWarps() > 1 || first.isElected())
    return emitIf(
        b, isInRole(warp, first), [&] { inlineRole(b, first); },
        [&] {
          if (roles.size() > 1)
            branch(b, warp, roles.drop_front(), end, registers);
        });
  // Each test has a shuffle of its own. Otherwise LLVM would join them into a
  // switch, after which ptxas keeps less in uniform registers, at a cost of 2%.
  for (RoleOp role : roles)
    emitIf(b, isInRole(Int(b, shuffle(b, NVVM::ShflKind::idx, warp, 0)), role),
           [&] { inlineRole(b, role); });
}

/// A prefetch into L2 with which a role starts needs no barriers, so memory can
/// be busy while they are set up.
static void prefetchFirst(ImplicitLocOpBuilder &b, Int warp, RoleOp role) {
  Block *body = role.getBody();
  auto prefetch = llvm::find_if_not(
      *body, [](Operation &op) { return isMemoryEffectFree(&op); });
  if (!role.isElected() || prefetch == body->end() || !prefetch->use_empty() ||
      !holds(&*prefetch, llvm::IsaPred<NVVM::CpAsyncBulkTensorPrefetchOp>) ||
      holds(&*prefetch, llvm::IsaPred<NVVM::GriddepcontrolOp, scf::WhileOp>))
    return;
  emitIf(b, isInRole(warp, role), [&] {
    emitElected(b, [&] {
      IRMapping mapping;
      for (Operation &op : llvm::make_range(body->begin(), std::next(prefetch)))
        b.clone(op, mapping);
    });
  });
  prefetch->erase();
}

static LogicalResult lowerRoles(WarpSpecializeOp all, KernelOp kernel) {
  TensorAllocation tensorMemory(kernel);
  if (tensorMemory.getColumns() > kTensorColumns)
    return emitError(kernel.getLoc())
           << "the kernel needs more than the " << kTensorColumns
           << " columns of tensor memory";
  if (tensorMemory.getColumns() != 0)
    kernel.setTensorColumns(tensorMemory.getColumns());

  // Registers are handed over by whole groups, so idle warps may fill the last
  // one.
  auto roles = llvm::to_vector(all.getOps<RoleOp>());
  int64_t warps = llvm::alignTo(
      getEnd(roles.back()),
      roles.front().getRole().getRegisters() ? kWarpsPerGroup : 1);
  kernel.setThreads(warps * kWarpSize);

  ImplicitLocOpBuilder b(all.getLoc(), all);
  Int warp = getWarpId(b);
  Value ownsTensorMemory = warp == RoleOp(roles.back()).getFirstWarp();
  for (RoleOp role : roles)
    prefetchFirst(b, warp, role);
  tensorMemory.allocate(b, ownsTensorMemory);
  publishBarriers(b);

  branch(b, warp, roles, warps, kSmRegisters / (warps * kWarpSize) / 8 * 8);
  tensorMemory.free(b, ownsTensorMemory);
  all.erase();
  return success();
}

/// ptxas takes a shuffle's result to be the same in all lanes, and so keeps
/// what follows from it, such as WGMMA's descriptors, in uniform registers.
static void lowerWarpIds(KernelOp kernel, bool mustBeUniform) {
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel);
  Value warp;
  kernel.walk([&](WarpIdOp op) {
    if (!warp) {
      b.setInsertionPointToStart(kernel.getBody());
      warp = getThreadId(b) / kWarpSize;
      if (mustBeUniform)
        warp = shuffle(b, NVVM::ShflKind::idx, warp, 0);
    }
    op.replaceAllUsesWith(warp);
    op.erase();
  });
}

static LogicalResult lowerKernel(WarpSpecializeOp all) {
  auto kernel = dyn_cast<KernelOp>(all->getParentOp());
  if (!kernel || kernel.getThreads())
    return all.emitOpError("must be the only one, directly in a kernel");
  if (failed(lowerRoles(all, kernel)))
    return failure();
  lowerWarpIds(kernel, /*mustBeUniform=*/true);
  return success();
}

namespace {
struct LowerRoles : fp8gemm::impl::LowerRolesPassBase<LowerRoles> {
  void runOnOperation() override {
    if (failed(rewriteEach<WarpSpecializeOp>(getOperation(), lowerKernel)))
      return signalPassFailure();
    getOperation().walk(
        [](KernelOp kernel) { lowerWarpIds(kernel, /*mustBeUniform=*/false); });
  }
};
} // namespace
