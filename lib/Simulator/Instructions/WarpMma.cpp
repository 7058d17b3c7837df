//===- WarpMma.cpp - mma.sync and mma.sp ----------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// One warp multiplies 16 rows by 8 columns over 32 bytes of K, or 64 if A is
// sparse. Lanes 4g to 4g + 3 hold rows g and g + 8 of A and of the result, and
// column g of B. A register holds four consecutive bytes of a row or a column,
// so those lanes together hold 16.
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "InstructionSet.h"
#include "MmaElements.h"

using namespace fp8gemm::sim;

constexpr unsigned kRows = 16;
constexpr unsigned kColumns = 8;
constexpr unsigned kLanesPerGroup = 4;

namespace {

/// An operand's scales, and which byte of which lanes of each group to take.
struct ScaleOperand {
  ScaleOperand(Decoder &decoder, unsigned index)
      : data(decoder.use<uint32_t>(index)) {
    std::vector<Register> selectors = decoder.uses(index + 1, 2, 16);
    byteId = {selectors[0]};
    threadId = {selectors[1]};
  }

  /// The scale of each of `Count` rows or columns.
  template <unsigned Count>
  std::array<double, Count> read(Warp &warp) const;

  Reg<uint32_t> data;
  Reg<uint16_t> byteId, threadId;
};

class WarpMma {
public:
  explicit WarpMma(Decoder &decoder);
  void operator()(Warp &warp, LaneMask lanes) const;

private:
  using Product = std::array<std::array<float, kColumns>, kRows>;

  RowPositions positionsOfRow(const RegisterFile &registers,
                              unsigned row) const;
  Product multiply(const RegisterFile &registers) const;

  bool isInteger = false;
  bool saturate = false;
  std::vector<Register> d, a, b, c;
  OperandValues valuesA, valuesB;
  std::optional<Reg<uint32_t>> metadata;
  std::optional<std::pair<ScaleOperand, ScaleOperand>> scales;
};

} // namespace

template <unsigned Count>
std::array<double, Count> ScaleOperand::read(Warp &warp) const {
  constexpr unsigned kProviders = Count / kColumns;
  unsigned byte = warp.getUniform(byteId, kAllLanes, "a scale's byte id");
  unsigned thread = warp.getUniform(threadId, kAllLanes, "a scale's thread id");
  if (byte > 3 || thread >= kLanesPerGroup / kProviders)
    fail("the scale selector {", byte, ", ", thread, "} is out of range");
  std::array<double, Count> scales;
  for (unsigned i = 0; i < Count; ++i) {
    unsigned lane =
        i % kColumns * kLanesPerGroup + thread * kProviders + i / kColumns;
    scales[i] = decodeScale(warp.registers.get(data, lane) >> 8 * byte);
  }
  return scales;
}

WarpMma::WarpMma(Decoder &decoder) {
  bool isSparse = decoder.accept("sp::ordered_metadata");
  for (std::string_view modifier : {"sync", "aligned"})
    decoder.require(modifier);
  if (decoder.requireOneOf({"row", "col"}) != 0)
    fail("the layouts must be .row.col");
  decoder.require("col");
  isInteger = decoder.requireOneOf({"f32", "s32"}) == 1;
  decoder.require(isInteger ? "s32" : "f32");
  saturate = isInteger && decoder.accept("satfinite");
  auto [elementA, elementB] = decodeElements(decoder, isInteger, isSparse);
  valuesA = OperandValues(elementA);
  valuesB = OperandValues(elementB);
  decoder.require(concat("m16n8k", valuesA.numPerRow() * (isSparse ? 2 : 1)));

  d = decoder.defs(0, 4, 32);
  a = decoder.uses(1, 4, 32);
  b = decoder.uses(2, isSparse ? 4 : 2, 32);
  c = decoder.uses(3, 4, 32);
  unsigned next = 4;
  if (isSparse) {
    metadata = decoder.use<uint32_t>(next++);
    decoder.immediate(next++, 0, 0);
  }
  if (isInteger || bytesOf(elementA) == 2)
    return;

  std::optional<unsigned> kind =
      decoder.acceptOneOf({"kind::f8f6f4", "kind::mxf8f6f4"});
  if (kind)
    decoder.requireTarget({"sm_120a", "sm_120f", "sm_121a", "sm_121f"});
  if (kind == 1) {
    decoder.require("block_scale");
    decoder.accept("scale_vec::1X");
    decoder.require("ue8m0");
    scales.emplace(ScaleOperand(decoder, next),
                   ScaleOperand(decoder, next + 2));
  }
}

/// The even lanes of a group describe its upper row, and the last two lanes the
/// second half of K.
RowPositions WarpMma::positionsOfRow(const RegisterFile &registers,
                                     unsigned row) const {
  if (!metadata)
    return kDensePositions;
  unsigned lane = row % 8 * kLanesPerGroup + row / 8;
  return decodeOrderedMetadata(registers.get(*metadata, lane),
                               registers.get(*metadata, lane + 2), row);
}

WarpMma::Product WarpMma::multiply(const RegisterFile &registers) const {
  using RowOfB = std::array<Quad, kColumns / 4>;
  std::array<RowOfB, size_t{2} * kMmaRowBytes> matrixB;
  for (unsigned r = 0; r < b.size(); ++r)
    for (unsigned column = 0; column < kColumns; ++column)
      valuesB.forEach(chunkOfGroup(registers.row(b[r]), column),
                      r * kChunkBytes, [&](size_t k, float value) {
                        matrixB[k][column / 4][column % 4] = value;
                      });

  Product product;
  for (unsigned row = 0; row < kRows; ++row) {
    RowPositions positions = positionsOfRow(registers, row);
    RowOfB sums{};
    // Odd registers hold the lower 8 rows, and the last two the end of a row.
    for (unsigned r = row / 8; r < a.size(); r += 2)
      valuesA.forEach(chunkOfGroup(registers.row(a[r]), row % 8),
                      r / 2 * kChunkBytes, [&](size_t i, float value) {
                        const RowOfB &factors = matrixB[positions[i]];
                        sums[0] += value * factors[0];
                        sums[1] += value * factors[1];
                      });
    product[row] = bitCast<std::array<float, kColumns>>(sums);
  }
  return product;
}

void WarpMma::operator()(Warp &warp, LaneMask lanes) const {
  if (!warp.convergeWholeWarp(lanes))
    return;
  RegisterFile registers = warp.registers;
  Product product = multiply(registers);
  std::array<double, kRows> scalesA{};
  std::array<double, kColumns> scalesB{};
  if (scales) {
    scalesA = scales->first.read<kRows>(warp);
    scalesB = scales->second.read<kColumns>(warp);
  }
  // D may name C's registers in another order.
  std::array<Row, 4> old;
  for (size_t r = 0; r < old.size(); ++r)
    old[r] = registers.row(c[r]);

  for (unsigned r = 0; r < old.size(); ++r) {
    auto row = [r](unsigned lane) { return lane / 4 + r / 2 * 8; };
    auto column = [r](unsigned lane) { return lane % 4 * 2 + r % 2; };
    if (isInteger) {
      registers.assign(Reg<int32_t>{d[r]}, kAllLanes, [&](unsigned lane) {
        return accumulateInteger(bitCast<int32_t>(old[r][lane]),
                                 product[row(lane)][column(lane)], saturate);
      });
      continue;
    }
    registers.assign(Reg<float>{d[r]}, kAllLanes, [&](unsigned lane) {
      double sum = product[row(lane)][column(lane)];
      if (scales)
        sum *= scalesA[row(lane)] * scalesB[column(lane)];
      return static_cast<float>(sum + bitCast<float>(old[r][lane]));
    });
  }
  warp.cta.cluster.launch.steps += 32;
}

void fp8gemm::sim::addWarpMmaInstructions(InstructionSet &set) {
  set.opcodes["mma"] = [](Decoder &d) -> Action { return WarpMma(d); };
}
