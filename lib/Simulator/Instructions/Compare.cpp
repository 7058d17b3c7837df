//===- Compare.cpp - Comparison and selection -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lanewise.h"

using namespace fp8gemm::sim;

namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : std::uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

} // namespace

template <typename T>
static bool holds(unsigned outcomes, T a, T b) {
  unsigned outcome = (a < b) * Less | (a == b) * Equal | (a > b) * Greater;
  return ((outcome == 0 ? unsigned{Unordered} : outcome) & outcomes) != 0;
}

static unsigned decodeComparison(Decoder &decoder, const Type &type) {
  // Each list is in the order of its sets' values.
  if (type.isFloat())
    return 1 + decoder.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num",
                                     "nan", "ltu", "equ", "leu", "gtu", "neu",
                                     "geu"});
  if (type.kind == Type::Bits)
    return decoder.requireOneOf({"eq", "ne"}) == 0 ? Equal : Less | Greater;
  if (type.kind == Type::Unsigned)
    if (auto index = decoder.acceptOneOf({"lo", "eq", "ls", "hi", "ne", "hs"}))
      return 1 + *index;
  return 1 + decoder.requireOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
}

static Action decodeSetp(Decoder &decoder) {
  const Type &type = decoder.type();
  unsigned outcomes = decodeComparison(decoder, type);
  if (!type.isFloat())
    return withInteger(type, [&](auto tag) {
      using T = decltype(tag);
      return lanewise<bool, T, T>(
          decoder, [=](T a, T b) { return holds(outcomes, a, b); });
    });

  if (type.numElements() != 1)
    unsupportedType(type);
  if (type.format == &kF32 && decoder.accept("ftz"))
    return lanewise<bool, float, float>(decoder, [=](float a, float b) {
      return holds(outcomes, flushSubnormal(a), flushSubnormal(b));
    });
  return withUnsigned(type, [&](auto tag) {
    using T = decltype(tag);
    return lanewise<bool, T, T>(
        decoder, [outcomes, format = type.format](T a, T b) {
          return holds(outcomes, format->decode(a), format->decode(b));
        });
  });
}

static Action decodeSelp(Decoder &decoder) {
  return withUnsigned(decoder.type(), [&](auto tag) {
    using T = decltype(tag);
    return lanewise<T, T, T, bool>(
        decoder, [](T a, T b, bool first) { return first ? a : b; });
  });
}

void fp8gemm::sim::addCompareInstructions(InstructionSet &set) {
  set.opcodes.insert({{"setp", decodeSetp}, {"selp", decodeSelp}});
}
