//===- BoundFunction.cpp - A function with some sizes fixed ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/BoundFunction.h"

#include <algorithm>

namespace fp8gemm::runtime {

static void specialize(Launch &launch, Bindings &bindings) {
  launch.when.specialize(bindings);
  launch.grid.specialize(bindings);
  for (Parameter &parameter : launch.parameters) {
    if (auto *scalar = std::get_if<ScalarParameter>(&parameter)) {
      scalar->value.specialize(bindings);
    } else if (auto *map = std::get_if<TensorMapParameter>(&parameter)) {
      map->when.specialize(bindings);
      map->address.specialize(bindings);
      for (Expression &size : map->sizes)
        size.specialize(bindings);
      for (Expression &stride : map->byteStrides)
        stride.specialize(bindings);
    }
  }
}

template <typename T, typename Predicate>
static void eraseIf(std::vector<T> &items, Predicate predicate) {
  items.erase(std::remove_if(items.begin(), items.end(), predicate),
              items.end());
}

static void specialize(FunctionDescription &function, Bindings &bindings) {
  function.operations.specialize(bindings);
  for (Precondition &precondition : function.preconditions)
    precondition.holds.specialize(bindings);
  eraseIf(function.preconditions, [](const Precondition &precondition) {
    return precondition.holds.constant().value_or(0) != 0;
  });
  for (Variant &variant : function.variants) {
    variant.when.specialize(bindings);
    variant.workspaceBytes.specialize(bindings);
    for (Launch &launch : variant.launches)
      specialize(launch, bindings);
    eraseIf(variant.launches,
            [](const Launch &launch) { return launch.when.constant() == 0; });
  }
}

BoundFunction::BoundFunction(const Function &function,
                             std::vector<Tensor> patterns)
    : general(function), patterns(std::move(patterns)),
      description(function.description()),
      specialized(function.program, description) {
  // The launcher refuses every call.
  if (this->patterns.size() != description.arguments.size())
    return;
  std::vector<Tensor> all = this->patterns;
  // Only an address's alignment counts, and `specialize` takes no negative one.
  for (Tensor &pattern : all) {
    auto address = reinterpret_cast<uintptr_t>(pattern.data);
    address %= Expression::kKnownAlignment;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    pattern.data = reinterpret_cast<void *>(address);
  }
  for (const Constant &constant : description.constants)
    all.push_back(constant.tensor);
  Bindings bindings(all.data(), function.smCount());
  specialize(description, bindings);
}

bool BoundFunction::hasVariantFor(const Tensor *arguments) const {
  // The expressions may name constants, which `arguments` lack.
  if (!description.constants.empty())
    return true;
  Bindings bindings(arguments, general.smCount());
  bool undefined = false;
  return std::any_of(description.variants.begin(), description.variants.end(),
                     [&](const Variant &variant) {
                       return variant.when.evaluate(bindings, undefined) != 0;
                     });
}

bool hasLayoutOf(const Tensor &tensor, const Tensor &pattern) {
  if (tensor.rank != pattern.rank || tensor.rank > kMaxTensorRank)
    return false;
  auto differs = [](int64_t value, int64_t fixed) {
    return value != fixed && fixed != Expression::kVaries;
  };
  for (int64_t d = 0; d < tensor.rank; ++d)
    if (differs(tensor.sizes[d], pattern.sizes[d]) ||
        differs(tensor.strides[d], pattern.strides[d]))
      return false;
  return true;
}

const Function &BoundFunction::getFunctionFor(const Tensor *arguments) const {
  for (size_t i = 0; i < patterns.size(); ++i) {
    auto address = reinterpret_cast<uintptr_t>(arguments[i].data);
    auto distance = address - reinterpret_cast<uintptr_t>(patterns[i].data);
    if (static_cast<intptr_t>(address) < 0 ||
        distance % Expression::kKnownAlignment != 0 ||
        !hasLayoutOf(arguments[i], patterns[i]))
      return general;
  }
  return specialized;
}

Status BoundFunction::getWorkspaceBytes(const Tensor *arguments,
                                        size_t &bytes) const {
  const Function &function = getFunctionFor(arguments);
  const std::vector<Variant> &variants = function.description().variants;
  if (variants.size() != 1 || variants[0].workspaceBytes.constant() != 0)
    return function.getWorkspaceBytes(arguments, patterns.size(), bytes);
  bytes = 0;
  return {};
}

Status BoundFunction::launch(const Tensor *arguments, Workspace workspace,
                             void *stream) const {
  return getFunctionFor(arguments).launch(arguments, patterns.size(), workspace,
                                          stream);
}

} // namespace fp8gemm::runtime
