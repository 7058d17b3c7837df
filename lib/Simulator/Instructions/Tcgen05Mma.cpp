//===- Tcgen05Mma.cpp - Blackwell's MMA into tensor memory ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One thread issues the whole MMA. Each CTA of a pair supplies half of A's rows
// and half of B's, and gets all columns of its own rows of the result.
//
// A row of A is always 32 bytes, for a K of 64, 32 or 16. A sparse one holds
// two of each four elements of a K of 64, and two cells in the row's lane say
// which. The scale of row or column i is in lane i % 32 of every quarter, in
// column i / 32.
//
//===----------------------------------------------------------------------===//

#include "Tcgen05.h"
#include "Tcgen05Descriptor.h"

using namespace fp8gemm::sim;

constexpr unsigned kMaxN = 256;
constexpr unsigned kQuarterLanes = kTensorLanes / 4;
/// The columns that are summed at a time, in as many quads as fit in registers.
constexpr unsigned kStripQuads = 8;
constexpr unsigned kStripColumns = 4 * kStripQuads;

namespace {

using Strip = std::array<Quad, kStripQuads>;
/// As [strip][k].
using MatrixB = std::vector<std::array<Strip, size_t{2} * kMmaRowBytes>>;
using RowOfA = std::array<float, kMaxMmaK>;
using RowOfSums = std::array<float, kMaxN>;

/// Where one CTA's part of the result lies.
class Accumulator {
public:
  Accumulator(TensorAddress start, const InstructionDescriptor &shape,
              unsigned ctaGroup);

  /// The first of `region.numColumns` cells, from `column` of the result.
  uint32_t *cellsOf(TensorMemory &memory, unsigned row, unsigned column) const {
    unsigned lane = row + column / region.numColumns * numRows;
    if (region.bands != TensorRegion::kAllBands)
      lane = firstLane + row / kBandLanes * kQuarterLanes + row % kBandLanes;
    return memory.lane(lane) + region.column;
  }

  unsigned numRows, firstLane;
  TensorRegion region;
};

class Mma {
public:
  explicit Mma(Decoder &decoder);
  void operator()(Warp &warp, LaneMask lanes) const {
    warp.forEachLane(lanes, [&](unsigned lane) { issue(warp, lane); });
  }

private:
  void issue(Warp &warp, unsigned lane) const;
  void computeRows(Warp &warp, unsigned lane, Cta &cta,
                   const InstructionDescriptor &shape, const MatrixB &b) const;

  MmaForm form{};
  TensorOperand result;
  Reg<uint64_t> descriptorA, descriptorB;
  Reg<uint32_t> instructionDescriptor;
  std::optional<TensorOperand> metadata;
  std::optional<std::pair<TensorOperand, TensorOperand>> scales;
  Reg<bool> accumulate;
};

} // namespace

/// 128 rows take a lane each. Of 64 rows, a lone CTA puts 16 in the upper or
/// the lower half of each quarter, and one of a pair puts the second half of
/// their columns in the lanes from 64.
Accumulator::Accumulator(TensorAddress start,
                         const InstructionDescriptor &shape, unsigned ctaGroup)
    : numRows(shape.m / ctaGroup), firstLane(start.lane),
      region{TensorRegion::kAllBands, start.column, shape.n} {
  bool usesHalf = numRows < kTensorLanes && ctaGroup == 1;
  if (start.lane != 0 && !(usesHalf && start.lane == kBandLanes))
    fail("the accumulator cannot start at lane ", start.lane);
  checkColumnAlignment(start.column, 4, "the accumulator");
  if (usesHalf)
    region.bands = start.lane == 0 ? 0x55 : 0xaa;
  else if (numRows < kTensorLanes)
    region.numColumns /= 2;
}

Mma::Mma(Decoder &decoder)
    : result(decoder, 0), descriptorA(decoder.use<uint64_t>(1)),
      descriptorB(decoder.use<uint64_t>(2)) {
  form.ctaGroup = decodeCtaGroup(decoder);
  form.kind = static_cast<MmaForm::Kind>(
      decoder.requireOneOf({"kind::f8f6f4", "kind::f16", "kind::i8",
                            "kind::mxf8f6f4", "kind::mxf4", "kind::mxf4nvf4"}));
  form.isSparse = decoder.accept("sp");
  decoder.accept("collector::a::discard");
  if (form.kind == MmaForm::Integer)
    decoder.requireTarget({"sm_100a", "sm_110a"});

  unsigned next = 3;
  if (form.isSparse)
    metadata.emplace(decoder, next++);
  instructionDescriptor = decoder.use<uint32_t>(next++);
  if (form.kind >= MmaForm::BlockScaled) {
    decoder.require("block_scale");
    std::optional<unsigned> vector =
        decoder.acceptOneOf({"block32", "block16", "scale_vec::1X",
                             "scale_vec::2X", "scale_vec::4X"});
    if (vector >= 2u)
      decoder.requireTarget({"sm_100a"});
    form.scales.isE4M3 = vector == 1u || vector == 4u;
    form.scales.count = form.scales.isE4M3                  ? 4
                        : form.kind == MmaForm::BlockScaled ? 1
                                                            : 2;
    if ((form.scales.isE4M3 && form.kind != MmaForm::Nvf4) ||
        (vector >= 2u && form.scales.count != 1u << (*vector - 2)) ||
        (!vector && form.kind == MmaForm::Nvf4))
      fail("the size of the scale vector does not suit the kind");
    scales.emplace(TensorOperand(decoder, next),
                   TensorOperand(decoder, next + 1));
    next += 2;
  }
  accumulate = decoder.use<bool>(next);
}

/// As [block][row or column].
static std::vector<std::vector<double>>
readScales(PipelinedWork &work, Cta &cta, ScaleVector vector, uint32_t column,
           unsigned byte, unsigned count) {
  work.claim(cta,
             {TensorRegion::kAllBands, column,
              (count + kQuarterLanes - 1) / kQuarterLanes},
             {TensorClaim::MmaInput});
  std::vector scales(vector.count, std::vector<double>(count));
  uint32_t used = ~0u >> (32 - 8 * vector.count) << 8 * byte;
  for (unsigned i = 0; i < count; ++i) {
    auto wordIn = [&](unsigned lane) {
      return cta.tensorMemory.lane(lane)[column + i / kQuarterLanes] & used;
    };
    unsigned first = i % kQuarterLanes;
    for (unsigned lane = first; lane < kTensorLanes; lane += kQuarterLanes)
      if (wordIn(lane) != wordIn(first))
        fail("lanes ", first, " and ", lane, " differ in column ",
             column + i / kQuarterLanes,
             ", but each quarter of tensor memory needs the same scales");
    for (unsigned block = 0; block < vector.count; ++block)
      scales[block][i] = vector.decode(wordIn(first), byte, block);
  }
  return scales;
}

/// The `count` products from `first` on are summed in the order of k from +0.
static void multiply(const RowOfA &a, unsigned first, unsigned count,
                     const RowPositions &positions, const MatrixB &b,
                     RowOfSums &sums) {
  for (size_t strip = 0; strip < b.size(); ++strip) {
    Strip sum{};
    for (unsigned i = first; i < first + count; ++i) {
      const Strip &factors = b[strip][positions[i]];
#pragma GCC unroll 8
      for (unsigned quad = 0; quad < kStripQuads; ++quad)
        sum[quad] += a[i] * factors[quad];
    }
    std::memcpy(&sums[strip * kStripColumns], sum.data(), sizeof sum);
  }
}

void Mma::computeRows(Warp &warp, unsigned lane, Cta &cta,
                      const InstructionDescriptor &shape,
                      const MatrixB &b) const {
  PipelinedWork work(warp, lane);
  TensorMemory &memory = cta.tensorMemory;
  TensorAddress start = result.in(warp, lane);
  Accumulator accumulator(start, shape, form.ctaGroup);

  std::vector<RowOfA> a(accumulator.numRows);
  work.read(cta,
            MatrixDescriptor::ofTcgen05(warp.registers.get(descriptorA, lane),
                                        kMmaRowBytes),
            a.size(), [&](unsigned row, unsigned offset, const uint8_t *chunk) {
              shape.valuesA.forEach(chunk, offset, [&](size_t i, float value) {
                a[row][i] = value;
              });
            });

  std::vector<std::vector<double>> scalesA, scalesB;
  if (scales) {
    uint32_t columnA = scales->first.readColumn(warp, lane, 4, "A's scales");
    uint32_t columnB = scales->second.readColumn(warp, lane, 2, "B's scales");
    scalesA =
        readScales(work, cta, form.scales, columnA, shape.scaleByteA, a.size());
    scalesB =
        readScales(work, cta, form.scales, columnB, shape.scaleByteB, shape.n);
  }
  uint32_t metadataColumn = 0;
  if (metadata) {
    metadataColumn = metadata->readColumn(warp, lane, 2, "the metadata");
    work.claim(cta, {TensorRegion::kAllBands, metadataColumn, 2},
               {TensorClaim::MmaInput});
  }

  TensorClaim claim{TensorClaim::Accumulator};
  claim.identity = {start.column, shape.m, shape.n};
  claim.accumulates = warp.registers.get(accumulate, lane);
  work.claim(cta, accumulator.region, claim);

  unsigned width = accumulator.region.numColumns;
  unsigned blocks = form.scales.count,
           count = shape.valuesA.numPerRow() / blocks;
  RowOfSums sums;
  for (unsigned step = 0; step < a.size() * blocks; ++step) {
    unsigned row = step / blocks, block = step % blocks;
    const uint32_t *words = memory.lane(row) + metadataColumn;
    multiply(a[row], block * count, count,
             metadata ? decodeOrderedMetadata(words[0], words[1], row)
                      : kDensePositions,
             b, sums);
    for (unsigned first = 0; first < shape.n; first += width) {
      uint32_t *cells = accumulator.cellsOf(memory, row, first);
      const float *sum = &sums[first];
      if (!claim.accumulates && block == 0)
        std::fill_n(cells, width, 0);
      if (form.kind == MmaForm::Integer)
        for (unsigned i = 0; i < width; ++i)
          cells[i] = accumulateInteger(bitCast<int32_t>(cells[i]), sum[i],
                                       shape.saturate);
      else if (scales)
        for (unsigned i = 0; i < width; ++i)
          cells[i] = canonicalBits(static_cast<float>(
              sum[i] * scalesA[block][row] * scalesB[block][first + i] +
              bitCast<float>(cells[i])));
      else
        for (unsigned i = 0; i < width; ++i)
          cells[i] = canonicalBits(sum[i] + bitCast<float>(cells[i]));
    }
  }
}

void Mma::issue(Warp &warp, unsigned lane) const {
  std::vector<Cta *> ctas = ctasOfGroup(warp.cta, form.ctaGroup);
  InstructionDescriptor shape(warp.registers.get(instructionDescriptor, lane),
                              form);
  auto matrixB = MatrixDescriptor::ofTcgen05(
      warp.registers.get(descriptorB, lane),
      form.isSparse ? 2 * kMmaRowBytes : kMmaRowBytes);

  MatrixB b((shape.n + kStripColumns - 1) / kStripColumns);
  unsigned share = shape.n / form.ctaGroup;
  for (unsigned part = 0; part < form.ctaGroup; ++part) {
    auto put = [&](unsigned row, unsigned offset, const uint8_t *chunk) {
      unsigned column = part * share + row;
      auto &strip = b[column / kStripColumns];
      shape.valuesB.forEach(chunk, offset, [&](size_t k, float value) {
        strip[k][column / 4 % kStripQuads][column % 4] = value;
      });
    };
    PipelinedWork(warp, lane).read(*ctas[part], matrixB, share, put);
  }
  for (Cta *cta : ctas)
    computeRows(warp, lane, *cta, shape, b);
  warp.cta.cluster.launch.steps += shape.m * shape.n / 8;
}

void fp8gemm::sim::addTcgen05MmaInstructions(InstructionSet &set) {
  set.opcodes["tcgen05.mma"] = [](Decoder &d) -> Action { return Mma(d); };
}
