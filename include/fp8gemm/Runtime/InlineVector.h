//===- InlineVector.h - A vector that never allocates -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_INLINEVECTOR_H
#define FP8GEMM_RUNTIME_INLINEVECTOR_H

#include <cassert>
#include <cstddef>
#include <new>
#include <type_traits>

namespace fp8gemm::runtime {

/// Up to `Capacity` elements that keep their addresses. Unlike an array's, the
/// unused ones are not initialized, so a generous capacity costs no time.
template <typename T, size_t Capacity>
class InlineVector {
  static_assert(std::is_trivially_destructible_v<T>);

public:
  // NOLINTNEXTLINE(modernize-use-equals-default): the union forbids it.
  InlineVector() {}
  InlineVector(const InlineVector &) = delete;
  InlineVector &operator=(const InlineVector &) = delete;

  T &append(const T &value = T()) {
    assert(count < Capacity && "the capacity is checked beforehand");
    return *new (static_cast<void *>(&elements[count++])) T(value);
  }

  void clear() { count = 0; }

  size_t size() const { return count; }
  size_t room() const { return Capacity - count; }
  T *begin() { return elements; }
  T *end() { return elements + count; }
  const T *begin() const { return elements; }
  const T *end() const { return elements + count; }
  const T &operator[](size_t index) const { return elements[index]; }

private:
  union {
    T elements[Capacity];
  };
  size_t count = 0;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_INLINEVECTOR_H
