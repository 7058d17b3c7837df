//===- Tcgen05.cpp - MMAs into tensor memory ------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One `tcgen05.mma` spans the whole tile. It reads its operands from shared
// memory, but its scales and its metadata from tensor memory.
//
//===----------------------------------------------------------------------===//

#include "Machine/InlinePtx.h"
#include "Machine/TensorMemory.h"
#include "TileToNVVM/Mma/OperandTiles.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The columns that a copy of 16 bytes for each lane fills.
static constexpr int64_t kCopyColumns = 4;
static constexpr int64_t kCellBytes = 4;

/// All of the instruction descriptor but the bytes of the scales.
static int64_t describeInstruction(AccumulateOp op) {
  MmaAttr mma = op.getMma();
  auto encode = [&](Type element) -> int64_t {
    if (element.isFloat(4) && mma.getA() != mma.getB())
      return 5;
    return isa<Float8E4M3FNType, Float16Type>(element) ? 0 : 1;
  };
  TileType accumulator = op.getAccumulator().getType();
  int64_t bits = int64_t{mma.getSparse()} << 2 | encode(mma.getA()) << 7 |
                 encode(mma.getB()) << 10 |
                 accumulator.getDimSize(1) / 8 << 17 | mma.getM() / 16 << 24;
  constexpr int64_t kE8M0Scales = 1 << 23, kF32Accumulator = 1 << 4,
                    kI32Accumulator = 2 << 4;
  if (!op.getScales().empty())
    return isa<Float8E8M0FNUType>(mma.getScales()) ? bits | kE8M0Scales : bits;
  return bits | (accumulator.getElementType().isF32() ? kF32Accumulator
                                                      : kI32Accumulator);
}

/// MMAs and copies run in order, so each step along K can use the same columns.
static Value allocateStaging(AccumulateOp op, int64_t columns) {
  ImplicitLocOpBuilder prologue(op.getLoc(),
                                op->getParentOfType<WarpSpecializeOp>());
  return TensorAllocOp::create(prologue, columns);
}

/// Each quarter of the lanes gets all of the scales.
static Value stageScales(ImplicitLocOpBuilder &b, AccumulateOp op, Value words,
                         TileType type) {
  int64_t copies = type.getBytes() / kSwizzledTileBytes;
  Value staging = allocateStaging(op, copies * kCopyColumns);
  for (int64_t i = 0; i < copies; ++i) {
    Value from = describeNarrowRows(
        b, addBytes(b, words, Int(b, i * kSwizzledTileBytes)));
    NVVM::Tcgen05CpOp::create(b, NVVM::Tcgen05CpShape::SHAPE_32x128b,
                              getCtaGroup(b), NVVM::Tcgen05CpMulticast::WARPX4,
                              /*srcFormat=*/nullptr,
                              addBytes(b, staging, Int(b, i * kCopyColumns)),
                              from);
  }
  return staging;
}

/// Copies whole rows of the tile's metadata, though a slice may start within
/// them.
static Value stageMetadata(ImplicitLocOpBuilder &b, AccumulateOp op,
                           Value metadata) {
  Int address(b, LLVM::PtrToIntOp::create(b, b.getI32Type(), metadata));
  Int skipped = address % kMetadataRowBytes;
  Value rows =
      LLVM::IntToPtrOp::create(b, metadata.getType(), Value(address - skipped));
  Value staging = allocateStaging(op, kCopyColumns);
  NVVM::Tcgen05CpOp::create(b, NVVM::Tcgen05CpShape::SHAPE_128x128b,
                            getCtaGroup(b), NVVM::Tcgen05CpMulticast::NONE,
                            /*srcFormat=*/nullptr, staging,
                            describeNarrowRows(b, rows));
  return addBytes(b, staging, skipped / kCellBytes);
}

namespace {
/// One `tcgen05.mma`. Its metadata and its scales may be missing.
struct Instruction {
  Value accumulator, a, b, descriptor, keep, metadata;
  SmallVector<Value, 2> scales;
};
} // namespace

static void issue(ImplicitLocOpBuilder &b, const Instruction &mma,
                  MmaAttr form) {
  Type element = form.getA();
  NVVM::CTAGroupKind group = getCtaGroup(b);
  auto collector = NVVM::Tcgen05MMACollectorOp::DISCARD;
  if (mma.scales.empty()) {
    auto kind = element.isInteger()  ? NVVM::Tcgen05MMAKind::I8
                : element.isFloat(8) ? NVVM::Tcgen05MMAKind::F8F6F4
                                     : NVVM::Tcgen05MMAKind::F16;
    if (mma.metadata)
      NVVM::Tcgen05MMASparseOp::create(b, kind, group, collector,
                                       /*aShift=*/false, mma.accumulator, mma.a,
                                       mma.b, mma.descriptor, mma.keep,
                                       mma.metadata, /*scaleInputD=*/Value(),
                                       /*disableOutputLane=*/Value());
    else
      NVVM::Tcgen05MMAOp::create(b, kind, group, collector, /*aShift=*/false,
                                 mma.accumulator, mma.a, mma.b, mma.descriptor,
                                 mma.keep, /*scaleInputD=*/Value(),
                                 /*disableOutputLane=*/Value());
    return;
  }
  bool isMx = isa<Float8E8M0FNUType>(form.getScales());
  auto kind = !isMx ? NVVM::MMABlockScaleKind::MXF4NVF4
              : element.isFloat(4) && element == form.getB()
                  ? NVVM::MMABlockScaleKind::MXF4
                  : NVVM::MMABlockScaleKind::MXF8F6F4;
  auto block = isMx ? NVVM::Tcgen05MMABlockScale::BLOCK32
                    : NVVM::Tcgen05MMABlockScale::BLOCK16;
  if (mma.metadata)
    NVVM::Tcgen05MMASparseBlockScaleOp::create(
        b, kind, group, block, collector, mma.accumulator, mma.a, mma.b,
        mma.descriptor, mma.keep, mma.metadata, mma.scales[0], mma.scales[1]);
  else
    NVVM::Tcgen05MMABlockScaleOp::create(
        b, kind, group, block, collector, mma.accumulator, mma.a, mma.b,
        mma.descriptor, mma.keep, mma.scales[0], mma.scales[1]);
}

static void issueAll(ImplicitLocOpBuilder &b, AccumulateOp op,
                     AdaptorOf<AccumulateOp> adaptor) {
  TileType a = op.getA().getType();
  Instruction mma;
  mma.accumulator = adaptor.getAccumulator().front();
  for (auto [words, type] :
       llvm::zip(adaptor.getScales(), op.getScales().getTypes()))
    mma.scales.push_back(
        stageScales(b, op, words.front(), cast<TileType>(type)));
  Value metadata =
      a.isSparse() ? stageMetadata(b, op, adaptor.getA().back()) : Value();

  SmallVector<Value> aDescriptors =
      describeOperand(b, op.getMma(), a, adaptor.getA().front());
  SmallVector<Value> bDescriptors = describeOperand(
      b, op.getMma(), op.getB().getType(), adaptor.getB().front());

  for (int64_t i = 0; i < countMmas(op.getMma(), a); ++i) {
    int64_t k = i * op.getMma().getK();
    Int descriptor(b, describeInstruction(op));
    if (!mma.scales.empty())
      for (auto [span, position] :
           {std::pair(op.getASpan(), 29), std::pair(op.getBSpan(), 4)})
        descriptor =
            descriptor |
            (getFirstScaleByte(b, op.getK(), a.getDimSize(1), span) + k / span)
                << position;
    mma.descriptor = descriptor;
    mma.a = aDescriptors[i];
    mma.b = bDescriptors[i];
    mma.keep = i == 0 ? Value(op.getKeep()) : Int(b, 1, b.getI1Type());
    // Metadata has a bit for each of K.
    if (metadata)
      mma.metadata = addBytes(b, metadata, Int(b, k / (8 * kCellBytes)));
    issue(b, mma, op.getMma());
  }
}

static SmallVector<Value> lowerAccumulate(ImplicitLocOpBuilder &b,
                                          AccumulateOp op,
                                          AdaptorOf<AccumulateOp> adaptor) {
  emitInLeader(b, [&] { issueAll(b, op, adaptor); });
  return {};
}

/// The shape 16x256b gives each lane just its elements of a fragment.
static SmallVector<Value> loadFragment(ImplicitLocOpBuilder &b, Value address,
                                       RankedTensorType type) {
  SmallVector<Value> values;
  for (int64_t column = 0, width = 0; column < type.getDimSize(1);
       column += width) {
    width = llvm::bit_floor<uint64_t>(type.getDimSize(1) - column);
    int64_t count = getLayout(type).countElements(width);
    Value cells = NVVM::Tcgen05LdOp::create(
        b, VectorType::get(count, b.getI32Type()), /*pack=*/false,
        NVVM::Tcgen05LdStShape::SHAPE_16X256B,
        addBytes(b, address, Int(b, column)), /*offset=*/Value());
    for (int64_t i = 0; i < count; ++i)
      values.push_back(b.createOrFold<LLVM::BitcastOp>(
          type.getElementType(),
          LLVM::ExtractElementOp::create(b, cells, Int(b, i))));
  }
  return awaitTensorLoads(b, values);
}

static SmallVector<Value>
lowerReadAccumulator(ImplicitLocOpBuilder &b, ReadAccumulatorOp op,
                     AdaptorOf<ReadAccumulatorOp> adaptor) {
  Value address = addCells(b, adaptor.getSource().front(),
                           ThreadLayout(b, op.getType()).warpRow + op.getRow(),
                           Int(b, op.getColumn()));
  RankedTensorType type = op.getType();
  auto load = [&] { return loadFragment(b, address, type); };
  auto zeros = [&] {
    return SmallVector<Value>(
        countElements(type),
        arith::ConstantOp::create(b, b.getZeroAttr(type.getElementType())));
  };
  return op.getIsWritten() ? emitChoice(b, op.getIsWritten(), load, zeros)
                           : load();
}

static SmallVector<Value> lowerTensorView(ImplicitLocOpBuilder &,
                                          TensorViewOp op,
                                          AdaptorOf<TensorViewOp>) {
  return {op.getAddress()};
}

void fp8gemm::addTensorMmaPatterns(TilePatterns &patterns) {
  patterns.add(lowerAccumulate);
  patterns.add(lowerReadAccumulator);
  patterns.add(lowerTensorView);
}
