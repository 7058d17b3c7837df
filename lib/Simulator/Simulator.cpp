//===- Simulator.cpp - The simulator as a device --------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Simulator.h"

#include "Cluster.h"
#include "Lexer.h"
#include "TensorMap.h"

#include <cfenv>
#include <mutex>

using namespace fp8gemm;
using namespace fp8gemm::runtime;
using sim::concat;
using sim::fail;

/// About a minute on one core.
constexpr int64_t kMaxOperations = int64_t{1} << 39;
constexpr uint32_t kMaxClusterSize = 8;
constexpr uint32_t kMaxGrid = (1u << 31) - 1;

/// Runs `fn`, and turns whatever it throws into a status.
template <typename Fn>
static Status guarded(StatusCode code, std::string_view context, Fn fn) {
  try {
    fn();
    return {};
  } catch (const sim::Error &error) {
    return {code, concat("simulator: ", context, ": ", error.what())};
  } catch (const std::exception &error) {
    return {StatusCode::DeviceError,
            concat("simulator: ", context, ": ", error.what())};
  }
}

static uint32_t maxSharedBytes(int computeCapability) {
  if (computeCapability == 80)
    return 163 * 1024;
  bool large = computeCapability >= 90 && computeCapability < 120;
  return (large ? 227 : 99) * 1024;
}

/// PTX for sm_90 runs on later chips too, for sm_100f on the rest of its
/// family, and for sm_90a on that chip alone.
static void checkTarget(std::string_view target, uint64_t computeCapability) {
  std::string_view kind = target.substr(0, 3) == "sm_" ? target.substr(3) : "";
  uint64_t number = sim::consumeNumber(kind).value_or(0);
  if (number == 0 || (!kind.empty() && kind != "a" && kind != "f"))
    fail("unknown target '", target, "'");
  if (number > computeCapability ||
      (kind == "a" && number != computeCapability) ||
      (kind == "f" && number / 10 != computeCapability / 10))
    fail("code for ", target, " does not run on the simulated sm_",
         computeCapability);
}

static void checkShape(const sim::syntax::LaunchBounds &bounds,
                       const LaunchConfig &config, int computeCapability) {
  uint64_t maxThreads = uint64_t{sim::kMaxWarpsPerCta} * sim::kWarpSize;
  if (bounds.maxThreads != 0)
    maxThreads = std::min(maxThreads, bounds.maxThreads);
  if (config.block < 1 || config.block > maxThreads)
    fail("a CTA must have from 1 to ", maxThreads, " threads, not ",
         config.block);
  if (bounds.requiredThreads != 0 && config.block != bounds.requiredThreads)
    fail("a CTA must have ", bounds.requiredThreads, " threads, not ",
         config.block);

  uint64_t maxCluster = computeCapability < 90 ? 1 : kMaxClusterSize;
  if (bounds.maxCluster != 0)
    maxCluster = std::min(maxCluster, bounds.maxCluster);
  if (config.cluster < 1 || config.cluster > maxCluster)
    fail("a cluster must have from 1 to ", maxCluster, " CTAs, not ",
         config.cluster);
  if (bounds.requiredCluster != 0 && config.cluster != bounds.requiredCluster)
    fail("a cluster must have ", bounds.requiredCluster, " CTAs, not ",
         config.cluster);

  if (config.grid < 1 || config.grid > kMaxGrid ||
      config.grid % config.cluster != 0)
    fail("the grid must be a multiple of the cluster's ", config.cluster,
         " CTAs from 1 to 2^31 - 1, not ", config.grid);
}

static std::vector<uint8_t> packParameters(const sim::Kernel &kernel,
                                           const LaunchConfig &config) {
  if (config.numParameters != kernel.parameters.size())
    fail("it has ", kernel.parameters.size(), " parameters, but ",
         config.numParameters, " were given");
  std::vector<uint8_t> bytes(kernel.parameterBytes);
  for (size_t i = 0; i < config.numParameters; ++i) {
    const sim::Placement &parameter = kernel.parameters[i];
    if (config.parameterBytes[i] != parameter.bytes)
      fail("parameter ", i, " has ", parameter.bytes, " bytes, but ",
           config.parameterBytes[i], " were given");
    std::copy_n(static_cast<const uint8_t *>(config.parameters[i]),
                parameter.bytes, bytes.begin() + parameter.offset);
  }
  return bytes;
}

namespace {

/// Keeps the caller's rounding mode and flushing of subnormals out of a launch.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;

private:
  std::fenv_t saved;
};

class SimulatedModule final : public Module {
public:
  SimulatedModule(std::string_view image, const SimulatorOptions &options)
      : options(options), text(image), syntax(sim::syntax::parse(text)) {
    checkTarget(syntax.target, options.computeCapability);
  }

  Status getKernel(const std::string &symbol, uint32_t sharedBytes,
                   Kernel &kernel) override {
    return guarded(StatusCode::InvalidArgument, "kernel " + symbol, [&] {
      sim::Kernel &decoded = decodeOnce(symbol);
      checkSharedBytes(decoded, sharedBytes);
      kernel = &decoded;
    });
  }

  Status launch(Kernel handle, const LaunchConfig &config) override {
    if (!handle)
      return {StatusCode::InvalidArgument, "simulator: no kernel to launch"};
    const auto &kernel = *static_cast<const sim::Kernel *>(handle);
    std::string context = concat("kernel ", kernel.name);

    std::optional<sim::Launch> launch;
    Status status = guarded(StatusCode::InvalidArgument, context, [&] {
      if (options.smCount < 1)
        fail("the device must have at least one SM");
      checkShape(kernel.bounds, config, options.computeCapability);
      checkSharedBytes(kernel, config.sharedBytes);
      launch.emplace(sim::Launch{kernel,
                                 config,
                                 options,
                                 {config.regions, config.numRegions},
                                 packParameters(kernel, config),
                                 std::mt19937_64(options.seed)});
    });
    if (!launch)
      return status;
    DefaultFloatEnvironment environment;
    status = guarded(StatusCode::DeviceError, context,
                     [&] { sim::runGrid(*launch); });
    if (config.trace)
      *config.trace = launch->trace;
    // A kernel that says why it traps has refused its input.
    std::string reason = launch->report.message();
    return status.ok() || reason.empty()
               ? std::move(status)
               : Status(StatusCode::InvalidArgument, reason);
  }

  Status addConstant(std::string_view bytes, void *&address) override {
    address = constants.emplace_back(bytes.begin(), bytes.end()).data();
    return {};
  }

private:
  sim::Kernel &decodeOnce(const std::string &symbol) {
    auto entry = syntax.entries.find(symbol);
    if (entry == syntax.entries.end())
      fail("the module has no such kernel");
    std::scoped_lock lock(mutex);
    auto it = kernels.find(symbol);
    if (it == kernels.end())
      it = kernels.emplace(symbol, sim::decodeKernel(syntax, entry->second))
               .first;
    return it->second;
  }

  void checkSharedBytes(const sim::Kernel &kernel,
                        uint64_t dynamicBytes) const {
    uint64_t bytes =
        kernel.dynamicSharedOffset - sim::kReservedSharedBytes + dynamicBytes;
    uint32_t limit = maxSharedBytes(options.computeCapability);
    if (bytes > limit)
      fail("it needs ", bytes, " bytes of shared memory, but a CTA can have ",
           limit);
  }

  const SimulatorOptions options;
  /// The syntax and the kernels point into it.
  const std::string text;
  const sim::syntax::Module syntax;
  std::mutex mutex;
  std::map<std::string, sim::Kernel> kernels;
  std::vector<std::vector<char>> constants;
};

class Simulator final : public Device {
public:
  explicit Simulator(const SimulatorOptions &options) : options(options) {}

  std::string name() const override {
    return concat("PTX simulator (sm_", options.computeCapability, ")");
  }
  int computeCapability() const override { return options.computeCapability; }
  int smCount() const override { return options.smCount; }

  Status load(std::string_view image,
              std::unique_ptr<Module> &module) override {
    return guarded(StatusCode::InvalidArgument, "cannot load the image", [&] {
      if (image.substr(0, 4) == "\177ELF")
        fail("it is a cubin, and the simulator runs only PTX (--emit=ptx)");
      // The driver takes PTX with its terminator.
      if (!image.empty() && image.back() == '\0')
        image.remove_suffix(1);
      module = std::make_unique<SimulatedModule>(image, options);
    });
  }

  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override {
    return guarded(StatusCode::InvalidArgument, "invalid tensor map",
                   [&] { map = sim::TensorMap(spec).encode(); });
  }

  uint64_t reportAddress() const override { return sim::kReportAddress; }

  Status admit(int64_t operations) const override {
    if (operations <= kMaxOperations)
      return {};
    return {StatusCode::InvalidArgument,
            concat("the problem is too large to simulate: it has ", operations,
                   " operations, and the simulator's limit is ", kMaxOperations,
                   "; use smaller sizes or a GPU")};
  }

private:
  const SimulatorOptions options;
};

} // namespace

std::unique_ptr<Device>
runtime::createSimulator(const SimulatorOptions &options) {
  return std::make_unique<Simulator>(options);
}
