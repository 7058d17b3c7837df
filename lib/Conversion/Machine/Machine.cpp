//===- Machine.cpp - Idioms of the machine level --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Machine/Machine.h"

#include "Machine/InlinePtx.h"
#include "fp8gemm/Target/Target.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::fp8gemm;

KernelOp fp8gemm::getKernel(ImplicitLocOpBuilder &b) {
  return getEnclosing<KernelOp>(b);
}

bool fp8gemm::hasTma(Operation *op) {
  const Target *target = getTarget(op);
  return target && target->has(Target::Tma);
}

Int fp8gemm::getThreadId(ImplicitLocOpBuilder &b) {
  return {b, NVVM::ThreadIdXOp::create(b, b.getI32Type())};
}

Int fp8gemm::getLaneId(ImplicitLocOpBuilder &b) {
  return getThreadId(b) % kWarpSize;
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

void fp8gemm::syncCluster(ImplicitLocOpBuilder &b) {
  NVVM::ClusterArriveOp::create(b, /*aligned=*/b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, /*aligned=*/b.getUnitAttr());
}

void fp8gemm::fenceAsyncProxy(ImplicitLocOpBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

void fp8gemm::fenceBarrierInit(ImplicitLocOpBuilder &b) {
  if (hasTma(getKernel(b)))
    NVVM::FenceMbarrierInitOp::create(b);
}

Int fp8gemm::testPhase(ImplicitLocOpBuilder &b, Value barrier, Value parity) {
  // The wait that may suspend the thread came with TMA.
  if (hasTma(getKernel(b)))
    return {b,
            NVVM::MBarrierTryWaitOp::create(b, b.getI1Type(), barrier, parity,
                                            /*ticks=*/Value())};
  return {b,
          NVVM::MBarrierTestWaitOp::create(b, b.getI1Type(), barrier, parity)};
}

void fp8gemm::awaitPreviousKernel(ImplicitLocOpBuilder &b) {
  if (hasTma(getKernel(b)))
    NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
}

void fp8gemm::releaseNextKernel(ImplicitLocOpBuilder &b) {
  if (hasTma(getKernel(b)))
    NVVM::GriddepcontrolOp::create(b,
                                   NVVM::GridDepActionKind::launch_dependents);
}

void fp8gemm::emitTrap(ImplicitLocOpBuilder &b, StringRef message,
                       ValueRange values) {
  // The layout is that of docs/reference/launch-description.md, "Reports".
  constexpr size_t kValues = 4, kMaxTextBytes = 224;
  Type word = b.getI64Type();
  SmallVector<Value> words;
  for (Value value : values)
    words.push_back(value.getType() == word
                        ? value
                        : arith::ExtSIOp::create(b, word, value));
  words.resize(kValues, Int(b, 0, word));
  std::string text = message.take_front(kMaxTextBytes - 1).str();
  text.resize(llvm::alignTo(text.size() + 1, kCopyAlignment));
  for (size_t i = 0; i < text.size(); i += sizeof(int64_t))
    words.push_back(Int(b, llvm::support::endian::read64le(&text[i]), word));

  // Threads may race here, but two words that are stored at once stay together.
  Value report = ReportOp::create(b);
  for (int64_t i = 0; i < llvm::size(words); i += 2)
    LLVM::StoreOp::create(b, packVector(b, ArrayRef(words).slice(i, 2)),
                          addBytes(b, report, Int(b, i * sizeof(int64_t))));
  NVVM::MembarOp::create(b, NVVM::MemScopeKind::SYS);
  LLVM::Trap::create(b);
}

Value fp8gemm::getEvictFirstPolicy(ImplicitLocOpBuilder &b) {
  // What `createpolicy.fractional.L2::evict_first` gives.
  return Int(b, 0x12F0000000000000, b.getI64Type());
}

Value fp8gemm::shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind,
                       Value value, int64_t source, int64_t width) {
  return shuffle(b, kind, value, Int(b, source), width);
}

Value fp8gemm::shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind,
                       Value value, Int source, int64_t width) {
  Int allLanes(b, -1);
  Int bound(b, (kWarpSize - width) << 8 |
                   (kind == NVVM::ShflKind::up ? 0 : kWarpSize - 1));
  return NVVM::ShflOp::create(b, value.getType(), allLanes, value, source,
                              bound, kind,
                              /*return_value_and_is_valid=*/nullptr);
}

Int fp8gemm::scanWarp(ImplicitLocOpBuilder &b, Int value, Int carry,
                      function_ref<Int(Int, Int)> combine) {
  Int lane = getLaneId(b);
  for (int64_t distance = 1; distance < kWarpSize; distance *= 2) {
    Int combined =
        combine(value, Int(b, shuffle(b, NVVM::ShflKind::up, value, distance)));
    value = (lane < distance).select(value, combined);
  }
  return combine(value, carry);
}

Int fp8gemm::findLast(ImplicitLocOpBuilder &b, int64_t bound,
                      function_ref<Int(Int)> holds) {
  Int last(b, 0);
  for (int64_t step = llvm::PowerOf2Ceil(bound) / 2; step > 0; step /= 2) {
    Int next = last + step;
    last = holds(next).select(next, last);
  }
  return last;
}

Int fp8gemm::loadInt(ImplicitLocOpBuilder &b, Value address) {
  return {b, LLVM::LoadOp::create(b, b.getI32Type(), address)};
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

Value fp8gemm::addScalars(ImplicitLocOpBuilder &b, Value x, Value y) {
  if (getElementTypeOrSelf(x).isInteger())
    return arith::AddIOp::create(b, x, y);
  return arith::AddFOp::create(b, x, y);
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

Type fp8gemm::getStorageType(Type element) {
  return element.isFloat(8) ? IntegerType::get(element.getContext(), 8)
                            : element;
}

SmallVector<Value> fp8gemm::unpackVector(ImplicitLocOpBuilder &b,
                                         Value vector) {
  SmallVector<Value> scalars;
  for (int64_t i :
       llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    scalars.push_back(LLVM::ExtractElementOp::create(b, vector, Int(b, i)));
  return scalars;
}

SmallVector<Value> fp8gemm::splitWord(ImplicitLocOpBuilder &b, Value word,
                                      Type element) {
  auto type =
      VectorType::get(4 / getByteWidth(element), getStorageType(element));
  return unpackVector(b, LLVM::BitcastOp::create(b, type, word));
}

Value fp8gemm::joinWord(ImplicitLocOpBuilder &b, ValueRange scalars) {
  return LLVM::BitcastOp::create(b, b.getI32Type(), packVector(b, scalars));
}

Int fp8gemm::permuteBytes(ImplicitLocOpBuilder &b, Value low, Value high,
                          Value selector) {
  return {b, NVVM::PermuteOp::create(b, b.getI32Type(), low, high, selector,
                                     NVVM::PermuteMode::DEFAULT)};
}

Int fp8gemm::holdConstant(ImplicitLocOpBuilder &b, Value word) {
  // Each lane picks one of two equal words, which no compiler sees through.
  return permuteBytes(b, word, word, (getLaneId(b) & 4) * 0x1111 + 0x3210);
}

SmallVector<Value> fp8gemm::loadScalars(ImplicitLocOpBuilder &b, Type type,
                                        Value address, int64_t count) {
  return unpackVector(
      b, LLVM::LoadOp::create(b, VectorType::get(count, type), address));
}

SmallVector<Value> fp8gemm::loadMatrices(ImplicitLocOpBuilder &b, Value address,
                                         int64_t count,
                                         NVVM::MMALayout layout) {
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(count, b.getI32Type()));
  return unpackStruct(
      b, NVVM::LdMatrixOp::create(b, type, address, count, layout,
                                  b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8),
                                  NVVM::LdStMatrixEltType::B16));
}

std::array<Value, 2> fp8gemm::splitBytes(ImplicitLocOpBuilder &b, Value pair) {
  SmallVector<Value> bytes = unpackVector(
      b, LLVM::BitcastOp::create(b, VectorType::get(2, b.getI8Type()), pair));
  return {bytes[0], bytes[1]};
}

Value fp8gemm::joinBytes(ImplicitLocOpBuilder &b, Value low, Value high) {
  // Bytes that came as a pair stay one, which LLVM would not always find.
  auto getSource = [](Value byte, int64_t position) -> Value {
    auto part = byte.getDefiningOp<LLVM::ExtractElementOp>();
    return part && part.getVector().getType().getNumElements() == 2 &&
                   getConstantIntValue(part.getPosition()) == position
               ? part.getVector()
               : nullptr;
  };
  Value pair = getSource(low, 0);
  if (!pair || pair != getSource(high, 1))
    pair = packVector(b, {low, high});
  return b.createOrFold<LLVM::BitcastOp>(b.getI16Type(), pair);
}

Value fp8gemm::packPairs(ImplicitLocOpBuilder &b, ArrayRef<Value> scalars) {
  if (!scalars[0].getType().isInteger(8))
    return packVector(b, scalars);
  SmallVector<Value> pairs;
  for (size_t i = 0; i < scalars.size(); i += 2)
    pairs.push_back(joinBytes(b, scalars[i], scalars[i + 1]));
  return packVector(b, pairs);
}

void fp8gemm::syncRole(ImplicitLocOpBuilder &b) {
  // Named barrier 0 is the whole CTA's.
  auto role = getEnclosing<RoleOp>(b);
  Int barrier(b, 1 + role.getFirstWarp() / kWarpsPerGroup),
      threads(b, role.getWarps() * kWarpSize);
  NVVM::BarrierOp::create(b, /*res=*/Type(), barrier, threads,
                          /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
}
