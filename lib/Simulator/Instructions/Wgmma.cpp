//===- Wgmma.cpp - Hopper's warp-group MMA --------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// Each of the four warps multiplies its 16 rows of A by all of B when it issues
// the instruction. Its registers and the shared memory that it read then stay
// claimed until wgmma.wait_group.
//
// Of every 8 columns of the result, lane l holds four elements in consecutive
// registers: columns 2 (l % 4) and the next, of row l / 4 and then of row
// l / 4 + 8.
//
// A row of A is always 32 bytes. A sparse one holds two of each four elements
// of a K of 64, and the metadata says which.
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "InstructionSet.h"
#include "Lexer.h"
#include "MatrixDescriptor.h"
#include "MmaElements.h"

using namespace fp8gemm::sim;

constexpr unsigned kK = 32;
constexpr unsigned kSparseK = 2 * kK;
constexpr unsigned kRowsPerWarp = 16;
/// The rows of a core matrix, and the columns of one block of the result.
constexpr unsigned kBlock = 8;

namespace {

/// A warp's rows of A, as [k][row], each element repeated for a quad.
using FragmentA = std::array<std::array<Quad, kRowsPerWarp>, kK>;
/// Every other column of a block of B, as [k], with column / 2 across the quad.
using ColumnsB = std::array<Quad, kSparseK>;
/// The k that each element of a sparse `FragmentA` stands at.
using Positions = std::array<std::array<uint8_t, kRowsPerWarp>, kK>;

class Mma {
public:
  explicit Mma(Decoder &decoder);
  void operator()(Warp &warp, LaneMask lanes) const;

private:
  void loadA(Warp &warp, const std::optional<MatrixDescriptor> &descriptor,
             FragmentA &a) const;
  void addProduct(RegisterFile &registers, Register accumulator,
                  const Lanes<float> &product, bool addToOld) const;

  unsigned n = 0;
  bool isInteger = false;
  bool saturate = false;
  std::vector<Register> accumulators;
  /// Either A's fragments or its descriptor.
  std::vector<Register> registersA;
  std::optional<Reg<uint64_t>> descriptorA;
  Reg<uint64_t> descriptorB;
  std::optional<Reg<uint32_t>> metadataA;
  Reg<bool> accumulate;
  const ValueTable *valuesA, *valuesB;
};

} // namespace

static const ValueTable *decodeIntegers(Decoder &decoder) {
  return &valuesOf(decoder.requireOneOf({"s8", "u8"}) == 0 ? Element::S8
                                                           : Element::U8);
}

static const ValueTable *decodeFloats(Decoder &decoder, unsigned signOperand) {
  bool isE4M3 = decoder.requireOneOf({"e4m3", "e5m2"}) == 0;
  int64_t sign = decoder.immediate(signOperand, -1, 1);
  if (sign == 0)
    fail("operand ", signOperand + 1, " must be 1 or -1");
  return &valuesOf(isE4M3 ? Element::E4M3 : Element::E5M2, sign < 0);
}

static void requireWarpGroupForm(Decoder &decoder) {
  decoder.requireTarget({"sm_90a"});
  decoder.require("sync");
  decoder.require("aligned");
}

Mma::Mma(Decoder &decoder) {
  requireWarpGroupForm(decoder);
  decoder.setKind(Instruction::Mma);
  std::string_view shape = decoder.acceptPrefix("m64n").value_or("");
  n = std::min<uint64_t>(consumeNumber(shape).value_or(0), UINT32_MAX);
  bool isSparse = decoder.accept("sp");
  std::string_view k = isSparse ? "k64" : "k32";
  if (shape != k || n == 0 || n > 256 || n % kBlock != 0)
    fail("the shape must be m64nN", k, ", with N a multiple of 8 up to 256");
  isInteger = decoder.requireOneOf({"f32", "s32"}) == 1;
  if (isInteger && n > 32 && n % 16 != 0)
    fail("with integers, an N above 32 must be a multiple of 16");
  saturate = isInteger && decoder.accept("satfinite");

  accumulators = decoder.defs(0, n / 2, 32);
  if (decoder.numTerms(1) > 1)
    registersA = decoder.uses(1, 4, 32);
  else
    descriptorA = decoder.use<uint64_t>(1);
  descriptorB = decoder.use<uint64_t>(2);
  unsigned next = 3;
  if (isSparse) {
    metadataA = decoder.use<uint32_t>(next++);
    decoder.immediate(next++, 0, 0);
  }
  accumulate = decoder.use<bool>(next);
  valuesA =
      isInteger ? decodeIntegers(decoder) : decodeFloats(decoder, next + 1);
  valuesB =
      isInteger ? decodeIntegers(decoder) : decodeFloats(decoder, next + 2);
}

static unsigned firstRow(const Warp &warp) {
  return warp.index % kWarpsPerGroup * kRowsPerWarp;
}

static unsigned firstWarpOfGroup(const Warp &warp) {
  unsigned first = warp.index - warp.index % kWarpsPerGroup;
  if (first + kWarpsPerGroup > warp.cta.warps.size())
    fail("needs a whole warp group of 128 threads");
  return first;
}

/// Fails unless the group's other warps issued the same MMA at this point.
static void checkAgainstGroup(Warp &warp, std::array<uint64_t, 2> descriptors) {
  MmaLog &log = warp.cta.mmaLogs[firstWarpOfGroup(warp) / kWarpsPerGroup];
  uint64_t position = warp.mmas.numIssued() - log.numRetired;
  unsigned line = warp.instruction().line;
  if (position == log.entries.size())
    log.entries.push_back({line, descriptors, 0});
  MmaLog::Entry &entry = log.entries[position];
  if (entry.line != line)
    fail("another warp of the group issued the MMA of line ", entry.line,
         " instead");
  if (entry.descriptors != descriptors)
    fail("the warps of the group disagree on a descriptor");
  if (++entry.numWarps == kWarpsPerGroup) {
    log.entries.pop_front();
    ++log.numRetired;
  }
}

void Mma::loadA(Warp &warp, const std::optional<MatrixDescriptor> &descriptor,
                FragmentA &a) const {
  auto set = [&](unsigned row, unsigned k, uint8_t byte) {
    float value = (*valuesA)[byte];
    a[k][row] = Quad{value, value, value, value};
  };
  if (descriptor) {
    Accessor who = warp.accessor();
    return descriptor->forEachChunk(firstRow(warp), kRowsPerWarp,
                                    [&](unsigned row, unsigned k, uint32_t at) {
                                      const uint8_t *bytes =
                                          warp.cta.shared.beginAsyncRead(
                                              at, kChunkBytes, who);
                                      for (unsigned i = 0; i < kChunkBytes; ++i)
                                        set(row, k + i, bytes[i]);
                                    });
  }
  // Odd registers hold the lower 8 rows, and the last two the second half of K.
  for (unsigned r = 0; r < registersA.size(); ++r)
    for (unsigned lane = 0; lane < kWarpSize; ++lane)
      for (unsigned i = 0; i < 4; ++i)
        set(r % 2 * kBlock + lane / 4, r / 2 * 16 + lane % 4 * 4 + i,
            warp.registers.getBits(registersA[r], lane) >> 8 * i);
}

/// Lane l describes 32 of K, from 32 (l / 2 % 2), in row l / 4 + 8 (l % 2).
/// Each two bits place one element among the four of its group.
static Positions readMetadata(Warp &warp, Reg<uint32_t> metadata) {
  constexpr unsigned kElementsPerLane = kK / 2;
  Positions positions{};
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    uint32_t bits = warp.registers.get(metadata, lane);
    unsigned row = lane / 4 + lane % 2 * kBlock;
    for (unsigned i = 0; i < kElementsPerLane; ++i) {
      unsigned element = lane / 2 % 2 * kElementsPerLane + i;
      positions[element][row] = element / 2 * 4 + (bits >> 2 * i & 3);
      if (i % 2 == 1 && positions[element][row] == positions[element - 1][row])
        fail("the metadata ", Hex{bits}, " of lane ", lane,
             " puts two elements in one place");
    }
  }
  return positions;
}

/// Computes one accumulator register: 8 rows of `a` from `first`, by one column
/// of B for each lane of a quad. Products of FP8 values are exact, and they are
/// summed in the order of k from +0, so a result of zero is always +0.
template <typename Position>
static Lanes<float> multiply(const FragmentA &a, unsigned first,
                             const ColumnsB &b, Position position) {
  std::array<Quad, kBlock> sums{};
  for (unsigned k = 0; k < kK; ++k)
#pragma GCC unroll 8
    for (unsigned row = 0; row < kBlock; ++row)
      sums[row] += a[k][first + row] * b[position(k, first + row)];
  return bitCast<Lanes<float>>(sums);
}

void Mma::addProduct(RegisterFile &registers, Register accumulator,
                     const Lanes<float> &product, bool addToOld) const {
  if (!isInteger) {
    Reg<float> sum{accumulator};
    return registers.assign(sum, kAllLanes, [&](unsigned lane) {
      float old = registers.get(sum, lane);
      return product[lane] + (addToOld ? old : 0);
    });
  }
  Reg<int32_t> sum{accumulator};
  registers.assign(sum, kAllLanes, [&](unsigned lane) {
    return accumulateInteger(addToOld ? registers.get(sum, lane) : 0,
                             product[lane], saturate);
  });
}

void Mma::operator()(Warp &warp, LaneMask lanes) const {
  if (!warp.convergeWholeWarp(lanes))
    return;
  uint64_t bitsA =
      descriptorA ? warp.getUniform(*descriptorA, lanes, "A's descriptor") : 0;
  uint64_t bitsB = warp.getUniform(descriptorB, lanes, "B's descriptor");
  bool addToOld = warp.getUniform(accumulate, lanes, "whether to accumulate");
  checkAgainstGroup(warp, {bitsA, bitsB});
  for (const std::vector<Register> *claimed : {&accumulators, &registersA})
    for (Register reg : *claimed)
      warp.asyncRegisters.claim(reg, warp.mmas.numCommitted());

  std::optional<MatrixDescriptor> matrixA;
  if (descriptorA)
    matrixA = MatrixDescriptor::ofWgmma(bitsA, kK);
  auto matrixB = MatrixDescriptor::ofWgmma(bitsB, metadataA ? kSparseK : kK);
  std::optional<Positions> positions;
  if (metadataA)
    positions = readMetadata(warp, *metadataA);
  FragmentA a;
  loadA(warp, matrixA, a);

  SharedMemory &shared = warp.cta.shared;
  RegisterFile registers = warp.registers;
  Accessor who = warp.accessor();
  for (unsigned block = 0; block < n / kBlock; ++block) {
    std::array<ColumnsB, 2> b;
    matrixB.forEachChunk(
        block * kBlock, kBlock, [&](unsigned column, unsigned k, uint32_t at) {
          const uint8_t *bytes = shared.beginAsyncRead(at, kChunkBytes, who);
          for (unsigned i = 0; i < kChunkBytes; ++i)
            b[column % 2][k + i][column / 2] = (*valuesB)[bytes[i]];
        });
    for (unsigned r = 0; r < 4; ++r) {
      auto multiplyAt = [&](auto position) {
        return multiply(a, r / 2 * kBlock, b[r % 2], position);
      };
      Lanes<float> product =
          positions ? multiplyAt([&](unsigned k, unsigned row) {
            return (*positions)[k][row];
          })
                    : multiplyAt([](unsigned k, unsigned) { return k; });
      addProduct(registers, accumulators[4 * block + r], product, addToOld);
    }
  }
  warp.cta.cluster.launch.steps += n * uint64_t{2};

  warp.mmas.push([&shared, matrixA, matrixB, first = firstRow(warp), n = n] {
    auto release = [&](unsigned, unsigned, uint32_t at) {
      shared.endAsyncRead(at, kChunkBytes);
    };
    if (matrixA)
      matrixA->forEachChunk(first, kRowsPerWarp, release);
    matrixB.forEachChunk(0, n, release);
  });
}

static Action decodeFence(Decoder &decoder) {
  requireWarpGroupForm(decoder);
  return [](Warp &warp, LaneMask lanes) {
    if (warp.convergeWholeWarp(lanes))
      warp.asyncRegisters.fence();
  };
}

static Action decodeCommit(Decoder &decoder) {
  requireWarpGroupForm(decoder);
  return [](Warp &warp, LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    warp.mmas.commit();
    for (unsigned i = 0; i < kWarpsPerGroup; ++i)
      warp.cta.warps[firstWarpOfGroup(warp) + i].wake();
  };
}

/// An MMA is one operation of the whole group: when any warp has awaited it, it
/// reads shared memory no more. Kernels rely on that when one thread releases a
/// buffer for its group.
static Action decodeWait(Decoder &decoder) {
  requireWarpGroupForm(decoder);
  int64_t newest = decoder.immediate(0, 0, INT32_MAX);
  return [=](Warp &warp, LaneMask lanes) {
    if (!warp.convergeWholeWarp(lanes))
      return;
    uint64_t numGroups = warp.mmas.groupsBefore(newest);
    unsigned first = firstWarpOfGroup(warp);
    for (unsigned i = first; i < first + kWarpsPerGroup; ++i)
      if (warp.cta.warps[i].mmas.numCommitted() < numGroups)
        return warp.park(lanes, [i] {
          return concat("for warp ", i, " to commit the same MMAs");
        });
    for (unsigned i = first; i < first + kWarpsPerGroup; ++i)
      warp.cta.warps[i].mmas.completeGroups(numGroups);
    warp.asyncRegisters.awaitGroups(numGroups);
  };
}

void fp8gemm::sim::addWgmmaInstructions(InstructionSet &set) {
  set.opcodes.insert({
      {"wgmma.mma_async", [](Decoder &d) -> Action { return Mma(d); }},
      {"wgmma.fence", decodeFence},
      {"wgmma.commit_group", decodeCommit},
      {"wgmma.wait_group", decodeWait},
  });
}
