//===- Machine.cpp - Idioms of the machine level --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine.h"

using namespace mlir;
using namespace mlir::fp8gemm;

Int fp8gemm::getThreadId(ImplicitLocOpBuilder &b) {
  return {b, NVVM::ThreadIdXOp::create(b, b.getI32Type())};
}

Int fp8gemm::getLaneId(ImplicitLocOpBuilder &b) {
  return getThreadId(b) % kWarpSize;
}

Int fp8gemm::getWarpId(ImplicitLocOpBuilder &b) {
  return {b, WarpIdOp::create(b)};
}

Int fp8gemm::getCtaId(ImplicitLocOpBuilder &b) {
  return {b, NVVM::BlockIdXOp::create(b, b.getI32Type())};
}

Int fp8gemm::getClusterRank(ImplicitLocOpBuilder &b, int64_t clusterSize) {
  return getCtaId(b) % clusterSize;
}

void fp8gemm::emitElected(ImplicitLocOpBuilder &b, function_ref<void()> body) {
  emitIf(b, NVVM::ElectSyncOp::create(b, b.getI1Type(), /*membermask=*/Value()),
         body);
}

void fp8gemm::syncWarp(ImplicitLocOpBuilder &b) {
  NVVM::SyncWarpOp::create(b, Int(b, -1));
}

void fp8gemm::awaitPreviousKernel(ImplicitLocOpBuilder &b) {
  if (getenv("XEARLY"))
    NVVM::GriddepcontrolOp::create(b,
                                   NVVM::GridDepActionKind::launch_dependents);
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
  // The next kernel waits for our end in its turn, so it may start right away.
  if (!getenv("XEARLY") && !getenv("XNEVER"))
    NVVM::GriddepcontrolOp::create(b,
                                   NVVM::GridDepActionKind::launch_dependents);
}

Value fp8gemm::addBytes(ImplicitLocOpBuilder &b, Value pointer, Value bytes) {
  return b.createOrFold<LLVM::GEPOp>(pointer.getType(), b.getI8Type(), pointer,
                                     ValueRange(bytes));
}

Value fp8gemm::mapToCta(ImplicitLocOpBuilder &b, Value pointer, Value rank) {
  auto type = b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
  return NVVM::MapaOp::create(b, type, pointer, rank);
}

Value fp8gemm::packVector(ImplicitLocOpBuilder &b, ValueRange scalars) {
  Value vector = LLVM::PoisonOp::create(
      b, VectorType::get(static_cast<int64_t>(scalars.size()),
                         scalars[0].getType()));
  int64_t position = 0;
  for (Value scalar : scalars)
    vector =
        LLVM::InsertElementOp::create(b, vector, scalar, Int(b, position++));
  return vector;
}

SmallVector<Value> fp8gemm::loadFloats(ImplicitLocOpBuilder &b, Value address,
                                       int64_t count) {
  Value vector =
      LLVM::LoadOp::create(b, VectorType::get(count, b.getF32Type()), address);
  SmallVector<Value> scalars;
  for (int64_t i = 0; i < count; ++i)
    scalars.push_back(LLVM::ExtractElementOp::create(b, vector, Int(b, i)));
  return scalars;
}

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

Int Matrix::getSize(int64_t dimension) const {
  return {b, b.createOrFold<SizeOp>(matrix, dimension)};
}

Int Matrix::getStride(int64_t dimension) const {
  return {b, StrideOp::create(b, matrix, dimension)};
}

Int Matrix::contains(Int row, Int column) const {
  Int rowIsInside = row < getSize(0);
  return rowIsInside & (column < getSize(1));
}

Value Matrix::getAddress(Int row, Int column) const {
  int64_t elementBytes =
      getByteWidth(cast<MatrixType>(matrix.getType()).getElementType());
  Value address = AddressOp::create(b, matrix);
  // The row comes first, since it is what loops leave unchanged.
  for (auto [dimension, index] : {std::pair(0, row), std::pair(1, column)}) {
    Int byteStride = getStride(dimension) * elementBytes;
    address = addBytes(b, address, index.resize(64) * byteStride);
  }
  return address;
}

Value Matrix::getClampedAddress(Int row, Int column) const {
  row = row.min(getSize(0) - 1);
  return getAddress(row, column.min(getSize(1) - 1));
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

static constexpr int64_t kBarrierBytes = 8;

Barriers::Barriers(WarpGroupsOp roles, int64_t count, int64_t arrivals) {
  ImplicitLocOpBuilder b(roles.getLoc(), roles);
  base = AllocOp::create(b, count * kBarrierBytes, kBarrierBytes);
  emitIf(b, getThreadId(b) == 0, [&] {
    for (int64_t i = 0; i < count; ++i) {
      Value barrier = get(b, Int(b, i));
      NVVM::MBarrierInitOp::create(b, barrier, Int(b, arrivals),
                                   /*predicate=*/Value());
    }
  });
}

Value Barriers::get(ImplicitLocOpBuilder &b, Int index) const {
  return addBytes(b, base, index * kBarrierBytes);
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
  Int done(b, NVVM::MBarrierTryWaitOp::create(b, b.getI1Type(), barrier, parity,
                                              /*ticks=*/Value()));
  scf::ConditionOp::create(b, done ^ 1, ValueRange());
  b.createBlock(&loop.getAfter());
  scf::YieldOp::create(b);
}
