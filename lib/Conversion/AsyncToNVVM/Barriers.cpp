//===- Barriers.cpp - What channels are made of ---------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "AsyncToNVVM/Barriers.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Barriers::Barriers(ImplicitLocOpBuilder &b, int64_t count, Value arrivals) {
  base = AllocOp::create(b, count * kBarrierBytes, kBarrierBytes);
  emitIf(b, getThreadId(b) == 0, [&] {
    for (int64_t i = 0; i < count; ++i) {
      Value barrier = get(b, Int(b, i));
      NVVM::MBarrierInitOp::create(b, barrier, arrivals,
                                   /*predicate=*/Value());
    }
  });
}

Value Barriers::get(ImplicitLocOpBuilder &b, Int index) const {
  return addBytes(b, base, index * kBarrierBytes);
}

void RingPosition::advance(ImplicitLocOpBuilder &b) const {
  Int current = stage.get(b);
  Int isLast = current == stages - 1, next = current + 1;
  stage.set(b, isLast.select(Int(b, 0), next));
  phase.set(b, phase.get(b) ^ isLast.resize(32));
}

void fp8gemm::publishBarriers(ImplicitLocOpBuilder &b) {
  fenceBarrierInit(b);
  if (getKernel(b).getClusterSize() == 1) {
    NVVM::Barrier0Op::create(b);
    return;
  }
  NVVM::ClusterArriveRelaxedOp::create(b, /*aligned=*/b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, /*aligned=*/b.getUnitAttr());
}

void fp8gemm::arrive(ImplicitLocOpBuilder &b, Value barrier) {
  NVVM::MBarrierArriveOp::create(b, /*res=*/Type(), barrier, /*count=*/Value());
}

void fp8gemm::arriveExpecting(ImplicitLocOpBuilder &b, Value barrier,
                              int64_t bytes) {
  NVVM::MBarrierArriveExpectTxOp::create(b, /*res=*/Type(), barrier,
                                         Int(b, bytes), NVVM::MemScopeKind::CTA,
                                         /*relaxed=*/false,
                                         /*predicate=*/Value());
}

void fp8gemm::awaitPhase(ImplicitLocOpBuilder &b, Value barrier, Value parity) {
  auto loop = scf::WhileOp::create(b, TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&loop.getBefore());
  scf::ConditionOp::create(b, testPhase(b, barrier, parity) ^ 1, ValueRange());
  b.createBlock(&loop.getAfter());
  scf::YieldOp::create(b);
}
