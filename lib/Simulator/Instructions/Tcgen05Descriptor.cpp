//===- Tcgen05Descriptor.cpp - An MMA's instruction descriptor ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Tcgen05Descriptor.h"

using namespace fp8gemm::sim;

namespace {

/// Hands out the fields of a word, and remembers which bits nobody took.
class Fields {
public:
  explicit Fields(uint32_t bits) : bits(bits), left(bits) {}

  unsigned take(unsigned position, unsigned width) {
    uint32_t mask = (1u << width) - 1;
    left &= ~(mask << position);
    return bits >> position & mask;
  }

  template <typename... Parts>
  void require(bool holds, const Parts &...problem) const {
    if (!holds)
      fail("the instruction descriptor ", Hex{bits}, " ", problem...);
  }

  void finish() const {
    require(left == 0, "has the reserved or unsupported bits ", Hex{left});
  }

private:
  uint32_t bits, left;
};

} // namespace

static Element takeElement(Fields &fields, MmaForm form, unsigned position) {
  unsigned type = fields.take(position, 3);
  if (form.kind >= MmaForm::Mxf4) {
    fields.require(type == 1, "must name E2M1 elements");
    return Element::E2M1;
  }
  if (type == 5 && form.kind == MmaForm::BlockScaled)
    return Element::PaddedE2M1;
  fields.require(type <= 1, "has the unsupported element type ", type);
  if (form.kind == MmaForm::Integer)
    return type == 0 ? Element::U8 : Element::S8;
  if (form.kind == MmaForm::Float16)
    return type == 0 ? Element::F16 : Element::BF16;
  return type == 0 ? Element::E4M3 : Element::E5M2;
}

static bool isValidN(unsigned n, MmaForm form) {
  unsigned step = 8 * form.ctaGroup;
  if (form.kind == MmaForm::Integer && (form.ctaGroup == 2 || n > 32))
    step *= 2;
  return n != 0 && n <= 256 && n % step == 0;
}

InstructionDescriptor::InstructionDescriptor(uint32_t bits, MmaForm form) {
  Fields fields(bits);
  fields.require((fields.take(2, 1) != 0) == form.isSparse,
                 "disagrees with the opcode on sparsity");
  bool isInteger = form.kind == MmaForm::Integer;
  Element a = takeElement(fields, form, 7), b = takeElement(fields, form, 10);
  checkElements(a, b, form.isSparse);
  valuesA = OperandValues(a, !isInteger && fields.take(13, 1) != 0);
  valuesB = OperandValues(b, !isInteger && fields.take(14, 1) != 0);
  n = 8 * fields.take(17, 6);
  if (form.kind >= MmaForm::BlockScaled) {
    scaleByteB = fields.take(4, 2);
    fields.require(fields.take(23, 1) == !form.scales.isE4M3, "must name ",
                   form.scales.isE4M3 ? "UE4M3" : "UE8M0", " scales");
    m = 128 * fields.take(27, 2);
    scaleByteA = fields.take(29, 2);
  } else {
    saturate = isInteger && fields.take(3, 1) != 0;
    fields.require(fields.take(4, 2) == (isInteger ? 2 : 1), "must name an ",
                   isInteger ? "s32" : "f32", " accumulator");
    m = 16 * fields.take(24, 5);
  }
  fields.finish();

  fields.require(isValidN(n, form), "has the invalid N ", n);
  bool takesHalf = !form.isSparse && form.kind < MmaForm::BlockScaled;
  fields.require(m == 128 * form.ctaGroup ||
                     (takesHalf && m == 64 * form.ctaGroup),
                 "has the invalid or unsupported M ", m);
}
