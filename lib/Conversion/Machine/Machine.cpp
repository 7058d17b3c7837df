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
  Operation *scope = b.getBlock()->getParentOp();
  return isa<KernelOp>(scope) ? cast<KernelOp>(scope)
                              : scope->getParentOfType<KernelOp>();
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

void fp8gemm::syncCluster(ImplicitLocOpBuilder &b) {
  NVVM::ClusterArriveOp::create(b, /*aligned=*/b.getUnitAttr());
  NVVM::ClusterWaitOp::create(b, /*aligned=*/b.getUnitAttr());
}

void fp8gemm::fenceAsyncProxy(ImplicitLocOpBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
}

void fp8gemm::awaitPreviousKernel(ImplicitLocOpBuilder &b) {
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
}

void fp8gemm::releaseNextKernel(ImplicitLocOpBuilder &b) {
  NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::launch_dependents);
}

void fp8gemm::emitTrap(ImplicitLocOpBuilder &b, StringRef message,
                       ValueRange values) {
  // The layout is that of docs/launch-description.md, "Reports".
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
                       Value value, int64_t source) {
  return shuffle(b, kind, value, Int(b, source));
}

Value fp8gemm::shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind,
                       Value value, Int source) {
  Int allLanes(b, -1);
  Int bound(b, kind == NVVM::ShflKind::up ? 0 : kWarpSize - 1);
  return NVVM::ShflOp::create(b, value.getType(), allLanes, value, source,
                              bound, kind,
                              /*return_value_and_is_valid=*/nullptr);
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

Value fp8gemm::declareVariable(ImplicitLocOpBuilder &b, Type type) {
  // For that it must be declared first.
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(getKernel(b).getBody());
  Value variable = LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(),
                                          type, Int(b, 1));
  // Without a first value, its register may have a single assignment. ptxas
  // then confuses a copy from a loop's last iteration with the current value.
  LLVM::StoreOp::create(b, LLVM::ZeroOp::create(b, type), variable);
  return variable;
}

Value fp8gemm::declareCounter(ImplicitLocOpBuilder &b) {
  Value counter = declareVariable(b, b.getI32Type());
  LLVM::StoreOp::create(b, Int(b, 0), counter);
  return counter;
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

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

Int fp8gemm::getWordOffset(Int row) {
  Int offset = row % 32 * 16;
  return offset + row % kSwizzledTileRows / 32 * kScalesPerWord;
}

ScaleLocation::ScaleLocation(ScaleLayout layout, Int dataRow, Int block)
    : row(dataRow), column(block / kScalesPerWord),
      byte(block % kScalesPerWord) {
  if (layout != ScaleLayout::Swizzled)
    return;
  row = dataRow / kSwizzledTileRows;
  column = column * kSwizzledTileBytes;
  column = column + getWordOffset(dataRow);
  // The entries are bytes, and may have any stride.
  column = column + byte;
  byte = byte * 0;
}

Matrix::Matrix(ImplicitLocOpBuilder &b, Value view)
    : b(b), argument(view), unpack(view.getDefiningOp<UnpackOp>()) {
  if (unpack) {
    argument = unpack.getSource();
    ends = {unpack.getRows(), unpack.getColumns()};
  }
  while (isa_and_present<ClipOp, TransposeOp>(argument.getDefiningOp())) {
    if (auto clip = argument.getDefiningOp<ClipOp>()) {
      Value &end = ends[getDimension(clip.getAxis()) ^ transposed];
      end = end ? Int(b, end).min(clip.getEnd()) : Value(clip.getEnd());
    } else {
      transposed = !transposed;
    }
    argument = argument.getDefiningOp()->getOperand(0);
  }
  if (auto selection = argument.getDefiningOp<GroupOp>()) {
    group = selection.getGroup();
    argument = selection.getSource();
  }
}

Type Matrix::getElementType() const {
  return cast<MatrixType>((unpack ? unpack.getResult() : argument).getType())
      .getElementType();
}

Matrix Matrix::transpose() const {
  Matrix result = *this;
  result.transposed = !transposed;
  std::swap(result.ends[0], result.ends[1]);
  return result;
}

int64_t Matrix::getArgumentDimension(int64_t dimension) const {
  return (dimension ^ transposed) + (group ? 1 : 0);
}

Int Matrix::getSize(int64_t dimension) const {
  if (isClipped(dimension))
    return {b, ends[dimension]};
  return {b, b.createOrFold<SizeOp>(argument, getArgumentDimension(dimension))};
}

Int Matrix::getStride(int64_t dimension) const {
  return {b, StrideOp::create(b, argument, getArgumentDimension(dimension))};
}

Int Matrix::contains(Int row, Int column) const {
  Int rowIsInside = row < getSize(0);
  return rowIsInside & (column < getSize(1));
}

Value Matrix::getAddress(ArrayRef<Int> indices) const {
  SmallVector<Int, 3> all(indices);
  Value byte;
  if (unpack) {
    ScaleLocation location(unpack.getLayout(), all[0] * unpack.getEvery(),
                           all[1]);
    all = {location.row, location.column};
    byte = location.byte;
  }
  if (transposed)
    std::swap(all[0], all[1]);
  if (group)
    all.insert(all.begin(), Int(b, group));
  Value address = AddressOp::create(b, argument);
  // The outer indices come first, since they are what loops leave unchanged.
  for (auto [dimension, index] : llvm::enumerate(all)) {
    Int byteStride =
        Int(b, StrideOp::create(b, argument, dimension)) *
        getByteWidth(cast<MatrixType>(argument.getType()).getElementType());
    address = addBytes(b, address, index.resize(64) * byteStride);
  }
  return byte ? addBytes(b, address, byte) : address;
}

Int Matrix::isUnwritten() const {
  return {b, IsUnwrittenOp::create(b, argument)};
}

Int Matrix::isAligned() const { return {b, IsAlignedOp::create(b, argument)}; }

Value Matrix::getTensorMap(int64_t boxRows, int64_t boxColumns,
                           bool unswizzled) const {
  return TensorMapOp::create(b, argument, boxRows, boxColumns, unswizzled);
}

SmallVector<Value> Matrix::getCoordinates(Value row, Value column) const {
  if (group)
    return {column, row, group};
  return {column, row};
}

Value Matrix::getClampedAddress(Int row, Int column) const {
  row = row.min(getSize(0) - 1);
  return getAddress(row, column.min(getSize(1) - 1));
}

std::pair<std::vector<Matrix>, Int>
fp8gemm::shareOutGroups(ImplicitLocOpBuilder &b, ValueRange arguments) {
  Int cta = getCtaId(b);
  Value group;
  if (cast<MatrixType>(arguments[0].getType()).getShape().size() == 3) {
    Int ctas(b, NVVM::GridDimXOp::create(b, b.getI32Type()));
    Int share = ctas / Matrix(b, arguments[0]).getSize(0).max(1);
    group = cta / share;
    cta = cta % share;
  }
  std::vector<Matrix> matrices;
  for (Value argument : arguments)
    matrices.emplace_back(b, group ? GroupOp::create(b, argument, group)
                                   : argument);
  return {std::move(matrices), cta};
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

static constexpr int64_t kBarrierBytes = 8;

Barriers::Barriers(WarpGroupsOp roles, int64_t count, Value arrivals) {
  ImplicitLocOpBuilder b(roles.getLoc(), roles);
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

void fp8gemm::syncMathGroups(ImplicitLocOpBuilder &b, WarpGroupsOp roles) {
  // Named barrier 0 is the whole CTA's.
  Int barrier(b, 1), threads(b, roles.getMathWarps() * kWarpSize);
  NVVM::BarrierOp::create(b, /*res=*/Type(), barrier, threads,
                          /*reductionOp=*/nullptr,
                          /*reductionPredicate=*/Value());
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
