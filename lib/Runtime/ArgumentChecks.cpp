//===- ArgumentChecks.cpp - Check the tensors of a call -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ArgumentChecks.h"

#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Overlap.h"

namespace fp8gemm::runtime {

static Status checkShape(const Argument &expected, const Tensor &tensor,
                         size_t index) {
  auto rank = static_cast<int64_t>(expected.shape.size());
  if (tensor.rank != rank)
    return invalidArgument("argument ", index, " must have rank ", rank,
                           ", but has rank ", tensor.rank);
  for (int64_t d = 0; d < rank; ++d) {
    if (tensor.sizes[d] < 0)
      return invalidArgument("argument ", index, " has the negative size ",
                             tensor.sizes[d], " in dimension ", d);
    if (tensor.strides[d] < 0)
      return invalidArgument("argument ", index, " has the negative stride ",
                             tensor.strides[d], " in dimension ", d);
    int64_t size = expected.shape[d].value_or(tensor.sizes[d]);
    if (tensor.sizes[d] != size)
      return invalidArgument("argument ", index, " must have size ", size,
                             " in dimension ", d, ", but has size ",
                             tensor.sizes[d]);
  }
  return {};
}

Status checkShapes(const FunctionDescription &function, const Tensor *arguments,
                   size_t numArguments) {
  if (numArguments != function.arguments.size())
    return invalidArgument("expected ", function.arguments.size(),
                           " arguments, but got ", numArguments);
  if (numArguments != 0 && !arguments)
    return invalidArgument("the array of arguments is null");
  for (size_t i = 0; i < numArguments; ++i)
    FP8GEMM_TRY(checkShape(function.arguments[i], arguments[i], i));
  return {};
}

static MemoryRegion &describe(const Tensor &tensor, int elementBytes,
                              MemoryRegion &region) {
  region.address = reinterpret_cast<uintptr_t>(tensor.data);
  region.elementBytes = elementBytes;
  region.rank = static_cast<int>(tensor.rank);
  for (int d = 0; d < region.rank; ++d) {
    region.sizes[d] = tensor.sizes[d];
    region.strides[d] = tensor.strides[d];
  }
  return region;
}

static MemoryRegion getWorkspaceRegion(int64_t bytes) {
  MemoryRegion region;
  region.rank = 1;
  region.sizes[0] = bytes;
  region.strides[0] = 1;
  region.writable = true;
  return region;
}

static Status describeWorkspace(Workspace workspace, int64_t neededBytes,
                                MemoryRegion &region) {
  size_t givenBytes = workspace.data ? workspace.bytes : 0;
  if (givenBytes < static_cast<size_t>(neededBytes))
    return invalidArgument("these arguments need a workspace of ", neededBytes,
                           " bytes, but got ", givenBytes);
  region = getWorkspaceRegion(neededBytes);
  region.address = reinterpret_cast<uintptr_t>(workspace.data);
  if (region.address % kWorkspaceAlignment != 0)
    return invalidArgument("the workspace at ", workspace.data,
                           " is not aligned to ", kWorkspaceAlignment,
                           " bytes");
  return {};
}

Status checkMemory(const FunctionDescription &function, const Tensor *arguments,
                   Workspace workspace, int64_t neededBytes,
                   MemoryRegions &regions) {
  size_t numArguments = function.arguments.size();
  for (size_t i = 0; i < numArguments; ++i) {
    const Argument &argument = function.arguments[i];
    MemoryRegion &region = describe(
        arguments[i], getElementBytes(argument.type), regions.append());
    region.writable = argument.written;
    region.constant = argument.constant;
  }
  if (neededBytes > 0)
    FP8GEMM_TRY(describeWorkspace(workspace, neededBytes, regions.append()));

  auto name = [&](size_t index) {
    return index < numArguments ? "argument " + std::to_string(index)
                                : "the workspace";
  };
  InlineVector<uint64_t, kMaxArguments + 1> ends;
  for (size_t i = 0; i < regions.size(); ++i) {
    const MemoryRegion &region = regions[i];
    std::optional<int64_t> span = getSpanBytes(region);
    if (!span)
      return invalidArgument(name(i), " reaches beyond the address space");
    ends.append(region.address + *span);
    if (*span == 0)
      continue;
    if (region.address == 0)
      return invalidArgument(name(i), " has elements, but its address is null");
    if ((region.address & (region.elementBytes - 1)) != 0)
      return invalidArgument(name(i), " is not aligned to its elements of ",
                             region.elementBytes, " bytes");
    if (region.writable && overlapsItself(region))
      return invalidArgument(
          name(i), " is written, but its strides make its elements overlap");
    for (size_t j = 0; j < i; ++j)
      if ((region.writable || regions[j].writable) &&
          region.address < ends[j] && regions[j].address < ends[i] &&
          overlap(region, regions[j]))
        return invalidArgument(name(region.writable ? i : j),
                               " is written, but shares memory with ",
                               name(region.writable ? j : i));
  }
  for (const Constant &constant : function.constants)
    describe(constant.tensor, constant.elementBytes, regions.append())
        .constant = true;
  return {};
}

} // namespace fp8gemm::runtime
