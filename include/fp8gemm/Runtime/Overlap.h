//===- Overlap.h - Whether strided tensors share memory ---------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_OVERLAP_H
#define FP8GEMM_RUNTIME_OVERLAP_H

#include "fp8gemm/Runtime/Device.h"

#include <optional>

namespace fp8gemm::runtime {

/// The bytes from the first element to the end of the last, 0 if there are no
/// elements, or no value if no address space could hold them. Sizes and strides
/// must not be negative.
std::optional<int64_t> getSpanBytes(const MemoryRegion &region);

/// These take regions that have a span. They are exact, except that they give
/// true for interleavings so irregular that a short search cannot tell.
bool overlapsItself(const MemoryRegion &region);
bool overlap(const MemoryRegion &first, const MemoryRegion &second);

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_OVERLAP_H
