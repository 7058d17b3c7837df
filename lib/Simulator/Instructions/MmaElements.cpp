//===- MmaElements.cpp - The numbers that MMAs multiply -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "MmaElements.h"

#include "Decoder.h"

using namespace fp8gemm;
using namespace fp8gemm::sim;

static double valueOf(Element element, unsigned bits) {
  switch (element) {
  case Element::E4M3:
    return kE4M3.decode(bits);
  case Element::E5M2:
    return kE5M2.decode(bits);
  case Element::F16:
    return kF16.decode(bits);
  case Element::BF16:
    return kBF16.decode(bits);
  case Element::E2M1: {
    constexpr std::array<double, 8> kMagnitudes = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    return (bits & 8) != 0 ? -kMagnitudes[bits & 7] : kMagnitudes[bits & 7];
  }
  case Element::S8:
    return static_cast<int8_t>(bits);
  default:
    return bits;
  }
}

/// Each table is made at its first use, since those of 16 bits are large.
template <Element Type, int Sign>
static const float *table() {
  static const std::vector<float> values = [] {
    std::vector<float> all(size_t{1} << 8 * bytesOf(Type));
    for (unsigned bits = 0; bits < all.size(); ++bits)
      all[bits] = static_cast<float>(Sign * valueOf(Type, bits));
    return all;
  }();
  return values.data();
}

/// In the order of Element.
template <int Sign>
constexpr std::array kTables = {
    table<Element::E4M3, Sign>, table<Element::E5M2, Sign>,
    table<Element::F16, Sign>,  table<Element::BF16, Sign>,
    table<Element::S8, Sign>,   table<Element::U8, Sign>,
    table<Element::E2M1, Sign>, table<Element::E2M1, Sign>};

OperandValues::OperandValues(Element element, bool negated)
    : element(element),
      values((negated ? kTables<-1>
                      : kTables<1>)[static_cast<size_t>(element)]()) {}

double ScaleVector::decode(uint32_t word, unsigned first,
                           unsigned block) const {
  if (first % count != 0)
    fail(count, " scales cannot start at byte ", first);
  auto byte = static_cast<uint8_t>(word >> 8 * (first + block));
  // The ISA has no meaning for the sign bit of ue4m3, and a kernel loads stray
  // scales for rows that it does not store.
  return !isE4M3        ? decodeScale(byte)
         : byte >= 0x80 ? std::numeric_limits<double>::quiet_NaN()
                        : kE4M3.decode(byte);
}

void sim::checkElements(Element a, Element b, bool isSparse) {
  if (isSparse && std::max(a, b) >= Element::E2M1)
    fail("a sparse MMA of 4-bit operands is not supported");
  if (bytesOf(a) == 1 && bytesOf(b) == 1)
    return;
  if (a != b)
    fail("an operand of 16 bits needs another of the same type");
  if (isSparse)
    fail("a sparse MMA of 16-bit operands is not supported");
}

static Element decodeElement(Decoder &decoder, bool isInteger) {
  if (isInteger)
    return decoder.requireOneOf({"s8", "u8"}) == 0 ? Element::S8 : Element::U8;
  return static_cast<Element>(
      decoder.requireOneOf({"e4m3", "e5m2", "f16", "bf16"}));
}

std::pair<Element, Element> sim::decodeElements(Decoder &decoder,
                                                bool isInteger, bool isSparse) {
  Element a = decodeElement(decoder, isInteger);
  Element b = decodeElement(decoder, isInteger);
  checkElements(a, b, isSparse);
  return {a, b};
}
