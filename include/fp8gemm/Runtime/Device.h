//===- Device.h - What the launcher needs of a device -----------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_RUNTIME_DEVICE_H
#define FP8GEMM_RUNTIME_DEVICE_H

#include "fp8gemm/Runtime/Status.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

constexpr int kMaxRank = 5;
/// The most SMs that a user may ask a simulator or the cost model for.
constexpr int kMaxSmCount = 1024;

enum class TensorMapElement : std::uint8_t { U8, F16, BF16, F32, I32 };

/// The arguments of cuTensorMapEncodeTiled. Dimension 0 is the contiguous one.
struct TensorMapSpec {
  TensorMapElement element = TensorMapElement::U8;
  int rank = 0;
  uint64_t address = 0;
  std::array<uint64_t, kMaxRank> sizes{};
  /// Of dimensions 1 and up.
  std::array<uint64_t, kMaxRank - 1> byteStrides{};
  std::array<uint32_t, kMaxRank> box{};
  /// 0, 32, 64 or 128.
  int swizzleBytes = 0;
  /// 0, 64, 128 or 256.
  int l2PromotionBytes = 0;
};

/// An encoded tensor map, which only its device can read.
struct alignas(64) TensorMap {
  std::array<uint8_t, 128> bytes{};
};

/// Memory that a launch may touch: the elements of one strided tensor.
struct MemoryRegion {
  uint64_t address = 0;
  int elementBytes = 1;
  int rank = 0;
  std::array<int64_t, kMaxRank> sizes{};
  /// In elements.
  std::array<int64_t, kMaxRank> strides{};
  bool writable = false;
  /// No kernel in flight writes it, so a dependent launch may read it early.
  bool constant = false;
};

/// What a device that checks accesses passes from one kernel of a call to the
/// next.
struct KernelTrace {
  /// Whether all kernels before it had ended when it let the next one start.
  bool hasWaited = false;
  /// From the first to past the last address that it wrote in each region.
  std::vector<std::pair<uint64_t, uint64_t>> written;
};

/// One launch of a one-dimensional grid.
struct LaunchConfig {
  /// In CTAs; a multiple of `cluster`.
  uint32_t grid = 1;
  uint32_t block = 1;
  uint32_t cluster = 1;
  uint32_t sharedBytes = 0;
  /// May start before the previous kernel ends (griddepcontrol).
  bool dependent = false;
  /// A pointer to the value of each parameter, and the value's size.
  void **parameters = nullptr;
  const uint32_t *parameterBytes = nullptr;
  size_t numParameters = 0;
  /// For devices that check accesses.
  const MemoryRegion *regions = nullptr;
  size_t numRegions = 0;
  /// That of the previous kernel, which this one replaces; may be null.
  KernelTrace *trace = nullptr;
  void *stream = nullptr;
};

/// A loaded cubin or PTX text. Launches may come from several threads.
class Module {
public:
  using Kernel = void *;

  virtual ~Module() = default;

  /// Finds a kernel, and allows it `sharedBytes` of dynamic shared memory.
  virtual Status getKernel(const std::string &symbol, uint32_t sharedBytes,
                           Kernel &kernel) = 0;
  virtual Status launch(Kernel kernel, const LaunchConfig &config) = 0;
  /// Copies `bytes` to memory that kernels can read while the module lives.
  virtual Status addConstant(std::string_view bytes, void *&address) = 0;
};

/// A GPU or the simulator.
class Device {
public:
  virtual ~Device() = default;

  virtual std::string name() const = 0;
  /// Major * 10 + minor.
  virtual int computeCapability() const = 0;
  virtual int smCount() const = 0;

  virtual Status load(std::string_view image,
                      std::unique_ptr<Module> &module) = 0;
  virtual Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) = 0;

  /// Where its kernels find a `Report`.
  virtual uint64_t reportAddress() const = 0;

  /// Refuses a call of this many arithmetic operations if it would take the
  /// device unreasonably long.
  virtual Status admit(int64_t operations) const { return {}; }
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_RUNTIME_DEVICE_H
