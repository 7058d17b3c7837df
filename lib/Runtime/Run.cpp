//===- Run.cpp - A call that manages its own memory -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Run.h"

#include "ArgumentChecks.h"
#include "fp8gemm/Runtime/CudaDevice.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/Overlap.h"

#include <cstring>

namespace fp8gemm::runtime {

/// Its work is ordered with that of cuMemcpy and of all blocking streams.
static constexpr cuda::OpaqueStream *kDefaultStream = nullptr;

static_assert(__STDCPP_DEFAULT_NEW_ALIGNMENT__ >= kWorkspaceAlignment,
              "the simulator's workspace is a vector");

/// Calls `visit(offset, bytes)` for each stretch of contiguous elements, in
/// the order of rows.
template <typename Visitor>
static void forEachStretch(const MemoryRegion &region, const Visitor &visit,
                           int dimension = 0, int64_t offset = 0) {
  int64_t bytes = region.elementBytes;
  if (dimension == region.rank)
    return visit(offset, bytes);
  int64_t size = region.sizes[dimension], stride = region.strides[dimension];
  if (dimension + 1 == region.rank && stride == 1)
    return visit(offset, size * bytes);
  for (int64_t i = 0; i < size; ++i)
    forEachStretch(region, visit, dimension + 1, offset + i * stride * bytes);
}

/// The bytes of the elements alone, if that is less than `span`.
static std::optional<int64_t> getPackedBytes(const MemoryRegion &region,
                                             int64_t span) {
  int64_t bytes = region.elementBytes;
  for (int d = 0; d < region.rank; ++d)
    if (__builtin_mul_overflow(bytes, region.sizes[d], &bytes))
      return std::nullopt;
  return bytes < span ? std::optional(bytes) : std::nullopt;
}

namespace {

/// A tensor of the host's, and its copy on the GPU.
struct Mirror {
  MemoryRegion region;
  char *host = nullptr;
  void *device = nullptr;
  size_t bytes = 0;
  /// The elements alone, if there are gaps among them. The gaps may be another
  /// tensor's, so they are neither read nor written.
  std::vector<char> packed;

  char *getStagingAddress() { return packed.empty() ? host : packed.data(); }
};

/// One call on a GPU, with the memory that it has allocated.
class GpuCall {
public:
  explicit GpuCall(const CudaDevice &gpu)
      : gpu(gpu), driver(gpu.driver()), context(gpu.makeCurrent()) {}
  ~GpuCall() {
    // After a failure, copies and kernels may still be under way.
    driver.streamSynchronize(kDefaultStream);
    for (void *address : allocations)
      driver.memFree(address);
  }
  GpuCall(const GpuCall &) = delete;
  GpuCall &operator=(const GpuCall &) = delete;

  Status run(const Function &function, std::vector<Tensor> arguments,
             const MemoryRegions &regions) {
    for (size_t i = 0; i < arguments.size(); ++i)
      FP8GEMM_TRY(bringToGpu(arguments[i], regions[i], i,
                             function.description().arguments[i].isNumber));
    Workspace workspace;
    FP8GEMM_TRY(function.getWorkspaceBytes(arguments.data(), arguments.size(),
                                           workspace.bytes));
    if (workspace.bytes != 0)
      FP8GEMM_TRY(allocate(workspace.bytes, workspace.data));
    FP8GEMM_TRY(function.launch(arguments.data(), arguments.size(), workspace,
                                kDefaultStream));
    FP8GEMM_TRY(wait());
    for (Mirror &mirror : mirrors)
      if (mirror.region.writable)
        FP8GEMM_TRY(copyBack(mirror));
    return {};
  }

private:
  Status allocate(size_t bytes, void *&address) {
    allocations.reserve(allocations.size() + 1);
    if (cuda::Result result = driver.memAlloc(&address, bytes);
        result != cuda::kSuccess)
      return fail(StatusCode::DeviceError, "cannot allocate ", bytes,
                  " bytes on ", gpu.name(), ": ", driver.explain(result));
    allocations.push_back(address);
    return {};
  }

  Status wait() {
    return driver.check(driver.streamSynchronize(kDefaultStream),
                        "finish the GPU's work");
  }

  Status bringToGpu(Tensor &tensor, const MemoryRegion &region, size_t index,
                    bool isNumber) {
    int64_t span = *getSpanBytes(region);
    if (span == 0)
      return {};
    cuda::Enum memoryType = 0;
    int ordinal = 0, isManaged = 0;
    cuda::Enum attributes[] = {cuda::kPointerMemoryType,
                               cuda::kPointerDeviceOrdinal,
                               cuda::kPointerIsManaged};
    void *values[] = {&memoryType, &ordinal, &isManaged};
    FP8GEMM_TRY(driver.check(driver.pointerGetAttributes(std::size(attributes),
                                                         attributes, values,
                                                         tensor.data),
                             "tell where a tensor is"));
    if (isManaged)
      return {};
    if (memoryType != cuda::kMemoryDevice)
      return isNumber ? Status() : copyToGpu(tensor, region, span);
    if (isNumber)
      return invalidArgument(
          "argument ", index,
          " is a number, so it must be in the host's memory");
    if (ordinal != gpu.ordinal())
      return invalidArgument("argument ", index, " is on GPU ", ordinal,
                             ", but the program is on GPU ", gpu.ordinal());
    return {};
  }

  /// A result is copied too, since a kernel may read it or leave parts of it.
  Status copyToGpu(Tensor &tensor, const MemoryRegion &region, int64_t span) {
    Mirror &mirror = mirrors.emplace_back();
    mirror.region = region;
    mirror.host = static_cast<char *>(tensor.data);
    mirror.bytes = span;
    if (std::optional<int64_t> bytes = getPackedBytes(region, span)) {
      mirror.bytes = *bytes;
      mirror.packed.reserve(*bytes);
      forEachStretch(region, [&](int64_t offset, int64_t length) {
        const char *first = mirror.host + offset;
        mirror.packed.insert(mirror.packed.end(), first, first + length);
      });
      for (int64_t d = tensor.rank - 1, stride = 1; d >= 0; --d)
        tensor.strides[d] = std::exchange(stride, stride * tensor.sizes[d]);
    }
    FP8GEMM_TRY(allocate(mirror.bytes, mirror.device));
    tensor.data = mirror.device;
    return driver.check(driver.memcpyHtoDAsync(mirror.device,
                                               mirror.getStagingAddress(),
                                               mirror.bytes, kDefaultStream),
                        "copy to the GPU");
  }

  Status copyBack(Mirror &mirror) {
    FP8GEMM_TRY(driver.check(driver.memcpyDtoHAsync(mirror.getStagingAddress(),
                                                    mirror.device, mirror.bytes,
                                                    kDefaultStream),
                             "copy from the GPU"));
    FP8GEMM_TRY(wait());
    if (mirror.packed.empty())
      return {};
    const char *next = mirror.packed.data();
    forEachStretch(mirror.region, [&](int64_t offset, int64_t length) {
      std::memcpy(mirror.host + offset, next, length);
      next += length;
    });
    return {};
  }

  const CudaDevice &gpu;
  const cuda::Driver &driver;
  cuda::ContextScope context;
  std::vector<void *> allocations;
  std::vector<Mirror> mirrors;
};

} // namespace

Status runAndWait(const Function &function, const Tensor *arguments,
                  size_t numArguments) {
  size_t bytes = 0;
  FP8GEMM_TRY(function.getWorkspaceBytes(arguments, numArguments, bytes));
  const auto *gpu = dynamic_cast<const CudaDevice *>(&function.device());
  if (!gpu) {
    std::vector<char> workspace(bytes);
    return function.launch(arguments, numArguments, {workspace.data(), bytes},
                           /*stream=*/nullptr);
  }

  // The launcher sees only the copies, so the originals are checked here.
  MemoryRegions regions;
  FP8GEMM_TRY(function.withName(
      checkMemory(function.description(), arguments, Workspace(), 0, regions)));
  return GpuCall(*gpu).run(function, {arguments, arguments + numArguments},
                           regions);
}

} // namespace fp8gemm::runtime
