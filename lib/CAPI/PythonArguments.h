//===- PythonArguments.h - Read the arguments of an eager call --*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CAPI_PYTHONARGUMENTS_H
#define FP8GEMM_LIB_CAPI_PYTHONARGUMENTS_H

#include "PythonApi.h"
#include "fp8gemm/Runtime/InlineVector.h"
#include "fp8gemm/Runtime/Tensor.h"

#include <optional>

namespace fp8gemm::python {

struct DLPackExchange;

/// What stays the same from one call to the next.
struct Reader {
  /// `exchange` is the capsule of DLPack's C exchange, or None. `example` is a
  /// plain tensor.
  Reader(Object *kinds, Object *exchange, Object *example);

  /// Where a tensor that PyTorch has just made starts, if it has memory.
  std::optional<void *> readAddress(Object *tensor) const;

  /// `_Kinds` of python/fp8gemm/_ops/_plans.py.
  Reference kinds;
  const DLPackExchange *exchange = nullptr;

  static Reference name(const char *text) {
    return Reference(api().intern(text));
  }
  Reference device = name("device"), dtype = name("dtype"),
            itemsize = name("itemsize"), requiresGrad = name("requires_grad"),
            shape = name("shape");
  QuickMethod dataPtr, isNeg, storageOffset, stride, untypedStorage;
  Reference exampleStorage;
  QuickMethod nbytes;
};

/// A call's arguments, taken apart. Two calls with the same words and equal
/// values differ only in the addresses, sizes and strides of their tensors.
class Arguments {
public:
  static constexpr size_t kMaxTensors = 32;

  explicit Arguments(const Reader &reader) : reader(reader) {}
  Arguments(const Arguments &) = delete;
  Arguments &operator=(const Arguments &) = delete;
  ~Arguments();

  /// False if something cannot be compared, or if a tensor is anything but
  /// plain memory that holds its elements and needs no gradient.
  bool read(Object *name, Object *arguments);

  /// Spreads calls out by their K and their weights, which come second.
  int64_t getKey() const;

  /// Classes, lengths, ranks and the like.
  runtime::InlineVector<int64_t, 256> words;
  runtime::InlineVector<Object *, 128> values;
  runtime::InlineVector<Object *, kMaxTensors> objects;
  runtime::InlineVector<runtime::Tensor, kMaxTensors> tensors;

private:
  bool add(Object *value);
  bool addItems(Object *tuple);
  bool addTensor(Object *object);
  /// Each gives the bytes of an element, or 0 for a rank that is too high.
  int64_t readByExchange(Object *object, runtime::Tensor &tensor);
  int64_t readByAttributes(Object *object, runtime::Tensor &tensor);
  bool hasRoom() const;
  Object *keep(Reference reference) { return kept.append(reference.take()); }

  const Reader &reader;
  runtime::InlineVector<Object *, 128> kept;
  size_t firstWeight = 0, endOfWeights = 0;
};

} // namespace fp8gemm::python

#endif // FP8GEMM_LIB_CAPI_PYTHONARGUMENTS_H
