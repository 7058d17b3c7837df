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
  std::array<double, Count> read(Warp &warp, ScaleVector vector,
                                 unsigned block) const;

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
  void decodeScaling(Decoder &decoder, bool isFp4, unsigned firstOperand);
  /// Over the part of K that one block of scales covers.
  Product multiply(const RegisterFile &registers, unsigned block) const;
  void addProduct(Warp &warp, unsigned block, std::array<Row, 4> &sums) const;

  bool isInteger = false;
  bool saturate = false;
  std::vector<Register> d, a, b, c;
  OperandValues valuesA, valuesB;
  std::optional<Reg<uint32_t>> metadata;
  std::optional<std::pair<ScaleOperand, ScaleOperand>> scales;
  ScaleVector vector;
};

} // namespace

template <unsigned Count>
std::array<double, Count> ScaleOperand::read(Warp &warp, ScaleVector vector,
                                             unsigned block) const {
  constexpr unsigned kProviders = Count / kColumns;
  unsigned byte = warp.getUniform(byteId, kAllLanes, "a scale's byte id");
  unsigned thread = warp.getUniform(threadId, kAllLanes, "a scale's thread id");
  if (byte > 3 || thread >= kLanesPerGroup / kProviders)
    fail("the scale selector {", byte, ", ", thread, "} is out of range");
  std::array<double, Count> scales;
  for (unsigned i = 0; i < Count; ++i) {
    unsigned lane =
        i % kColumns * kLanesPerGroup + thread * kProviders + i / kColumns;
    scales[i] = vector.decode(warp.registers.get(data, lane), byte, block);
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
  bool isFp4 = !isInteger && !isSparse && decoder.accept("e2m1");
  if (isFp4)
    decoder.require("e2m1");
  auto [elementA, elementB] =
      isFp4 ? std::pair(Element::E2M1, Element::E2M1)
            : decodeElements(decoder, isInteger, isSparse);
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
  if (!isInteger && bytesOf(elementA) == 1)
    decodeScaling(decoder, isFp4, next);
}

void WarpMma::decodeScaling(Decoder &decoder, bool isFp4,
                            unsigned firstOperand) {
  std::optional<unsigned> kind =
      isFp4 ? decoder.requireOneOf({"kind::mxf4", "kind::mxf4nvf4"})
            : decoder.acceptOneOf({"kind::f8f6f4", "kind::mxf8f6f4"});
  if (kind)
    decoder.requireTarget({"sm_120a", "sm_120f", "sm_121a", "sm_121f"});
  if (!isFp4 && kind != 1)
    return;
  decoder.require("block_scale");
  vector.isE4M3 = isFp4 && kind == 1 && decoder.accept("ue4m3");
  vector.count = vector.isE4M3 ? 4 : isFp4 ? 2 : 1;
  if (!vector.isE4M3)
    decoder.require("ue8m0");
  if (!decoder.accept(concat("scale_vec::", vector.count, "X")) && isFp4 &&
      kind == 1)
    fail("needs the size of the scale vector");
  scales.emplace(ScaleOperand(decoder, firstOperand),
                 ScaleOperand(decoder, firstOperand + 2));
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

WarpMma::Product WarpMma::multiply(const RegisterFile &registers,
                                   unsigned block) const {
  size_t span = valuesA.numPerRow() / vector.count, first = block * span;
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
                        if (i - first >= span)
                          return;
                        const RowOfB &factors = matrixB[positions[i]];
                        sums[0] += value * factors[0];
                        sums[1] += value * factors[1];
                      });
    product[row] = bitCast<std::array<float, kColumns>>(sums);
  }
  return product;
}

void WarpMma::addProduct(Warp &warp, unsigned block,
                         std::array<Row, 4> &sums) const {
  Product product = multiply(warp.registers, block);
  std::array<double, kRows> scalesA{};
  std::array<double, kColumns> scalesB{};
  if (scales) {
    scalesA = scales->first.read<kRows>(warp, vector, block);
    scalesB = scales->second.read<kColumns>(warp, vector, block);
  }
  for (unsigned r = 0; r < sums.size(); ++r) {
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      unsigned row = lane / 4 + r / 2 * 8, column = lane % 4 * 2 + r % 2;
      uint32_t &bits = sums[r][lane];
      if (isInteger) {
        bits = accumulateInteger(bitCast<int32_t>(bits), product[row][column],
                                 saturate);
        continue;
      }
      double sum = product[row][column];
      if (scales)
        sum *= scalesA[row] * scalesB[column];
      bits = canonicalBits(static_cast<float>(sum + bitCast<float>(bits)));
    }
  }
}

void WarpMma::operator()(Warp &warp, LaneMask lanes) const {
  if (!warp.convergeWholeWarp(lanes))
    return;
  RegisterFile registers = warp.registers;
  // D may name C's registers in another order.
  std::array<Row, 4> sums;
  for (size_t r = 0; r < sums.size(); ++r)
    sums[r] = registers.row(c[r]);
  for (unsigned block = 0; block < vector.count; ++block)
    addProduct(warp, block, sums);
  for (size_t r = 0; r < sums.size(); ++r)
    registers.assign(Reg<uint32_t>{d[r]}, kAllLanes,
                     [&](unsigned lane) { return sums[r][lane]; });
  warp.cta.cluster.launch.steps += 32;
}

void fp8gemm::sim::addWarpMmaInstructions(InstructionSet &set) {
  set.opcodes["mma"] = [](Decoder &d) -> Action { return WarpMma(d); };
}
