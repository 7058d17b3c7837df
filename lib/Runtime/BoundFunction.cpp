//===- BoundFunction.cpp - Launches that differ in addresses --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/BoundFunction.h"

#include "ArgumentChecks.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Overlap.h"

namespace fp8gemm::runtime {

/// Below this, an address is positive in an expression and any span fits.
static constexpr uint64_t kAddressLimit = uint64_t(1) << 62;

static_assert(Expression::kKnownAlignment % kWorkspaceAlignment == 0);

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

/// The variant that serves all arguments like the bound ones, which must have
/// passed the preconditions.
static std::optional<Variant> specialize(const FunctionDescription &function,
                                         Bindings &bindings) {
  auto fold = [&](Expression expression) {
    expression.specialize(bindings);
    return expression.constant();
  };
  for (const Precondition &precondition : function.preconditions)
    if (!fold(precondition.holds))
      return std::nullopt;
  if (!fold(function.operations))
    return std::nullopt;

  for (const Variant &variant : function.variants) {
    std::optional<int64_t> applies = fold(variant.when);
    if (applies == 0)
      continue;
    if (!applies || !fold(variant.workspaceBytes))
      break;
    Variant specialized;
    for (const Launch &launch : variant.launches)
      if (fold(launch.when) != 0)
        specialize(specialized.launches.emplace_back(launch), bindings);
    return specialized;
  }
  return std::nullopt;
}

Status BoundFunction::bind(const Function &function, const Tensor *examples,
                           size_t numExamples,
                           std::unique_ptr<BoundFunction> &bound) {
  std::unique_ptr<BoundFunction> made(new BoundFunction(function));
  FP8GEMM_TRY(
      function.getWorkspaceBytes(examples, numExamples, made->neededBytes));
  MemoryRegions regions;
  FP8GEMM_TRY(
      function.withName(checkMemory(function.description(), examples,
                                    Workspace(), /*neededBytes=*/0, regions)));
  if (made->neededBytes > 0)
    regions.append(getWorkspaceRegion(static_cast<int64_t>(made->neededBytes)));

  made->examples.assign(examples, examples + numExamples);
  made->regions.assign(regions.begin(), regions.end());
  bool isOrdinary = function.description().constants.empty();
  for (const MemoryRegion &region : regions) {
    std::optional<int64_t> span = getSpanBytes(region);
    isOrdinary &= span && region.address < kAddressLimit;
    made->spanBytes.push_back(span.value_or(0));
  }
  Bindings bindings(examples, function.smCount());
  if (isOrdinary)
    made->variant = specialize(function.description(), bindings);
  bound = std::move(made);
  return {};
}

/// Whether the regions are aligned as the examples are, and plainly apart.
bool BoundFunction::resemblesExamples(const MemoryRegion *moved) const {
  for (size_t i = 0; i < regions.size(); ++i) {
    uint64_t start = moved[i].address, end = start + spanBytes[i];
    if ((start == 0 && end != 0) || start >= kAddressLimit ||
        (start - regions[i].address) % Expression::kKnownAlignment != 0)
      return false;
    if (!moved[i].writable)
      continue;
    for (size_t j = 0; j < regions.size(); ++j)
      if (j != i && start < moved[j].address + spanBytes[j] &&
          moved[j].address < end)
        return false;
  }
  return true;
}

Status BoundFunction::launch(void *const *addresses, Workspace workspace,
                             void *stream) const {
  InlineVector<Tensor, kMaxArguments> arguments;
  MemoryRegions moved;
  for (size_t i = 0; i < examples.size(); ++i) {
    arguments.append(examples[i]).data = addresses[i];
    moved.append(regions[i]).address =
        reinterpret_cast<uintptr_t>(addresses[i]);
  }
  if (variant && neededBytes > 0)
    moved.append(regions.back()).address =
        reinterpret_cast<uintptr_t>(workspace.data);

  if (!variant || workspace.bytes < neededBytes ||
      !resemblesExamples(moved.begin()))
    return function.launch(arguments.begin(), arguments.size(), workspace,
                           stream);
  return function.withName(function.enqueue(*variant, arguments.begin(),
                                            workspace, moved.begin(),
                                            moved.size(), stream));
}

} // namespace fp8gemm::runtime
