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
// A row of A is always 32 bytes, for a K of 32 or 16. A sparse one holds two of
// each four elements of a K of 64, and the metadata says which.
//
//===----------------------------------------------------------------------===//

#include "Cluster.h"
#include "InstructionSet.h"
#include "Lexer.h"
#include "MatrixDescriptor.h"
#include "MmaElements.h"

using namespace fp8gemm::sim;

constexpr unsigned kSparseK = 2 * kMmaRowBytes;
constexpr unsigned kRowsPerWarp = 16;
/// The rows of a core matrix, and the columns of one block of the result.
constexpr unsigned kBlock = 8;

namespace {

/// A warp's rows of A, as [k][row], each element repeated for a quad.
using FragmentA = std::array<std::array<Quad, kRowsPerWarp>, kMmaRowBytes>;
/// Every other column of a block of B, as [k], with column / 2 across the quad.
using ColumnsB = std::array<Quad, kSparseK>;
/// The k that each element of a sparse `FragmentA` stands at.
using Positions = std::array<std::array<uint8_t, kRowsPerWarp>, kMmaRowBytes>;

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
  OperandValues valuesA, valuesB;
};

} // namespace

static bool decodeNegation(Decoder &decoder, unsigned operand) {
  int64_t sign = decoder.immediate(operand, -1, 1);
  if (sign == 0)
    fail("operand ", operand + 1, " must be 1 or -1");
  return sign < 0;
}

static void requireKMajor(Decoder &decoder, unsigned operand,
                          const char *matrix) {
  if (decoder.immediate(operand, 0, 1) != 0)
    fail("a transposed ", matrix, " is not supported: it must be K-major");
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
  isInteger = decoder.requireOneOf({"f32", "s32"}) == 1;
  auto [elementA, elementB] = decodeElements(decoder, isInteger, isSparse);
  std::string k =
      concat("k", isSparse ? kSparseK : kMmaRowBytes / bytesOf(elementA));
  if (shape != k || n == 0 || n > 256 || n % kBlock != 0)
    fail("the shape must be m64nN", k, ", with N a multiple of 8 up to 256");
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
  accumulate = decoder.use<bool>(next++);
  valuesA =
      OperandValues(elementA, !isInteger && decodeNegation(decoder, next++));
  valuesB =
      OperandValues(elementB, !isInteger && decodeNegation(decoder, next++));
  if (bytesOf(elementA) == 2) {
    if (descriptorA)
      requireKMajor(decoder, next++, "A");
    requireKMajor(decoder, next, "B");
  }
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
  auto set = [&](unsigned row, unsigned offset, const uint8_t *chunk) {
    valuesA.forEach(chunk, offset, [&](size_t k, float value) {
      a[k][row] = Quad{value, value, value, value};
    });
  };
  if (descriptor) {
    SharedMemory &shared = warp.cta.shared;
    Accessor who = warp.accessor();
    return descriptor->forEachChunk(
        firstRow(warp), kRowsPerWarp,
        [&](unsigned row, unsigned offset, uint32_t at) {
          set(row, offset, shared.beginAsyncRead(at, kChunkBytes, who));
        });
  }
  // Odd registers hold the lower 8 rows, and the last two the second half of K.
  for (unsigned r = 0; r < registersA.size(); ++r)
    for (unsigned row = 0; row < kBlock; ++row)
      set(r % 2 * kBlock + row, r / 2 * kChunkBytes,
          chunkOfGroup(warp.registers.row(registersA[r]), row));
}

/// Lane l describes 32 of K, from 32 (l / 2 % 2), in row l / 4 + 8 (l % 2).
/// Each two bits place one element among the four of its group.
static Positions readMetadata(Warp &warp, Reg<uint32_t> metadata) {
  constexpr unsigned kElementsPerLane = kMmaRowBytes / 2;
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
/// of B for each lane of a quad. The `count` products are
/// summed in the order of k from +0, so a result of zero is always +0.
template <typename Position>
static Lanes<float> multiply(const FragmentA &a, unsigned first,
                             const ColumnsB &b, unsigned count,
                             Position position) {
  std::array<Quad, kBlock> sums{};
  for (unsigned k = 0; k < count; ++k)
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
    matrixA = MatrixDescriptor::ofWgmma(bitsA, kMmaRowBytes);
  auto matrixB =
      MatrixDescriptor::ofWgmma(bitsB, metadataA ? kSparseK : kMmaRowBytes);
  std::optional<Positions> positions;
  if (metadataA)
    positions = readMetadata(warp, *metadataA);
  FragmentA a;
  loadA(warp, matrixA, a);

  SharedMemory &shared = warp.cta.shared;
  RegisterFile registers = warp.registers;
  Accessor who = warp.accessor();
  unsigned count = valuesA.numPerRow();
  for (unsigned block = 0; block < n / kBlock; ++block) {
    std::array<ColumnsB, 2> b;
    matrixB.forEachChunk(block * kBlock, kBlock,
                         [&](unsigned column, unsigned offset, uint32_t at) {
                           valuesB.forEach(
                               shared.beginAsyncRead(at, kChunkBytes, who),
                               offset, [&](size_t k, float value) {
                                 b[column % 2][k][column / 2] = value;
                               });
                         });
    for (unsigned r = 0; r < 4; ++r) {
      auto multiplyAt = [&](auto position) {
        return multiply(a, r / 2 * kBlock, b[r % 2], count, position);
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
