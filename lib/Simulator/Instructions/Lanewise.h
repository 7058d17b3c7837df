//===- Lanewise.h - Instructions that are pure functions --------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_LANEWISE_H
#define FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_LANEWISE_H

#include "InstructionSet.h"
#include "Warp.h"

#include <utility>

namespace fp8gemm::sim {

/// `result = fn(sources...)` in each lane. `fn` also sees what inactive lanes
/// hold, so it must be defined for all values.
template <typename Fn, typename Result, typename... Sources>
Action applyToLanes(Fn fn, Reg<Result> result, Reg<Sources>... sources) {
  return [=](Warp &warp, LaneMask lanes) {
    // A copy that the compiler can see no store change.
    RegisterFile registers = warp.registers;
    registers.assign(result, lanes, [=]([[maybe_unused]] unsigned lane) {
      return static_cast<Result>(fn(registers.get(sources, lane)...));
    });
  };
}

namespace detail {
template <typename Result, typename... Sources, typename Fn, size_t... I>
Action lanewise(Decoder &decoder, Fn fn, std::index_sequence<I...>) {
  return applyToLanes(fn, decoder.def<Result>(0),
                      decoder.use<Sources>(I + 1)...);
}
} // namespace detail

/// The same, for a statement whose operands are the result and the sources.
template <typename Result, typename... Sources, typename Fn>
Action lanewise(Decoder &decoder, Fn fn) {
  return detail::lanewise<Result, Sources...>(
      decoder, fn, std::index_sequence_for<Sources...>());
}

/// Calls `fn` with a value of the unsigned C++ type that is as wide as `type`.
template <typename Fn>
Action withUnsigned(const Type &type, Fn fn) {
  switch (type.bits) {
  case 16:
    return fn(uint16_t{});
  case 32:
    return fn(uint32_t{});
  case 64:
    return fn(uint64_t{});
  default:
    unsupportedType(type);
  }
}

/// Calls `fn` with a value of the C++ integer type that `type` names.
template <typename Fn>
Action withInteger(const Type &type, Fn fn) {
  if (type.isFloat())
    unsupportedType(type);
  return withUnsigned(type, [&](auto tag) {
    using Signed = std::make_signed_t<decltype(tag)>;
    return type.kind == Type::Signed ? fn(Signed{}) : fn(tag);
  });
}

/// An unsigned type in which arithmetic on a T wraps. C++ would promote a
/// 16-bit one to int, whose overflow is undefined.
template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_INSTRUCTIONS_LANEWISE_H
