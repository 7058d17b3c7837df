//===- Description.cpp - Fuzzes loading and launching ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"
#include "fp8gemm/Runtime/BoundFunction.h"
#include "fp8gemm/Runtime/Simulator.h"

#include <limits>
#include <sstream>
#include <utility>

using namespace fp8gemm;
using namespace fp8gemm::runtime;
using fuzz::require;

namespace {
/// Has every kernel, and runs none.
class CheckingModule final : public Module {
public:
  explicit CheckingModule(std::string &launches) : launches(launches) {}

  Status getKernel(const std::string &, uint32_t, Kernel &kernel) override {
    kernel = this;
    return {};
  }

  Status launch(Kernel kernel, const LaunchConfig &config) override {
    require(kernel == this, "the kernel is the module's");
    require(config.grid >= 1 && config.grid % config.cluster == 0 &&
                config.grid <= uint32_t{std::numeric_limits<int32_t>::max()},
            "a GPU takes the grid");
    std::string bytes;
    for (size_t i = 0; i < config.numParameters; ++i)
      bytes.append(static_cast<const char *>(config.parameters[i]),
                   config.parameterBytes[i]);
    require(bytes.size() <= kMaxParameterBytes, "a GPU takes the parameters");
    launches += std::to_string(config.grid) + " CTAs take " + bytes;
    return {};
  }

  Status addConstant(std::string_view, void *&address) override {
    address = this;
    return {};
  }

private:
  std::string &launches;
};

class CheckingDevice final : public Device {
public:
  std::string name() const override { return "the fuzzer's device"; }
  int computeCapability() const override { return 90; }
  uint64_t reportAddress() const override { return 0; }
  int smCount() const override { return 132; }

  Status load(std::string_view, std::unique_ptr<Module> &module) override {
    module = std::make_unique<CheckingModule>(launches);
    return {};
  }

  Status encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) override {
    return simulator->encodeTensorMap(spec, map);
  }

  std::string launches;

private:
  std::unique_ptr<Device> simulator = createSimulator({});
};
} // namespace

/// The launcher never follows a device address.
static void *at(uint64_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

static void *getUsualAddress(uint64_t index) { return at((index + 1) << 44); }

/// Contiguous tensors, whose run-time sizes are the first of `numbers`. Each
/// three after that set a field: its argument, which one it is, and its value.
static std::vector<Tensor> makeArguments(const FunctionDescription &function,
                                         const std::string &numbers) {
  std::istringstream stream(numbers);
  int64_t dynamicSize = 0;
  stream >> dynamicSize;
  std::vector<Tensor> tensors;
  for (const Argument &argument : function.arguments) {
    Tensor &tensor = tensors.emplace_back();
    tensor.data = getUsualAddress(tensors.size() - 1);
    tensor.rank = static_cast<int>(argument.shape.size());
    uint64_t stride = 1;
    for (int i = tensor.rank - 1; i >= 0; --i) {
      tensor.sizes[i] = argument.shape[i].value_or(dynamicSize);
      tensor.strides[i] = static_cast<int64_t>(stride);
      stride *= tensor.sizes[i];
    }
  }
  for (uint64_t index = 0, field = 0, value = 0;
       !tensors.empty() && stream >> index >> field >> value;) {
    Tensor &tensor = tensors[index % tensors.size()];
    field %= 2 * kMaxTensorRank + 2;
    if (field == 0)
      tensor.data = at(value);
    else if (field == 1)
      tensor.rank = static_cast<int>(value);
    else
      (field % 2 ? tensor.strides : tensor.sizes)[field / 2 - 1] =
          static_cast<int64_t>(value);
  }
  // The launcher reads a number, so its address cannot be made up.
  static float number = 1;
  for (size_t i = 0; i < tensors.size(); ++i)
    if (function.arguments[i].isNumber && tensors[i].data)
      tensors[i].data = &number;
  return tensors;
}

/// The input is a line of numbers for `makeArguments`, and then the description
/// of a function f in the image "PTX".
bool fuzz::tryInput(std::string_view input) {
  std::string numbers(input.substr(0, input.find('\n')));
  input.remove_prefix(numbers.size());
  auto device = std::make_shared<CheckingDevice>();
  std::unique_ptr<Program> program;
  const Function *function = nullptr;
  if (!Program::load(device, /*image=*/"PTX", input, program).ok() ||
      !program->getFunction("f", function).ok())
    return false;

  std::vector<Tensor> tensors = makeArguments(function->description(), numbers);
  Workspace workspace{at(uint64_t{1} << 52), 0};
  bool isSized =
      function
          ->getWorkspaceBytes(tensors.data(), tensors.size(), workspace.bytes)
          .ok();
  bool isLaunched =
      function->launch(tensors.data(), tensors.size(), workspace, nullptr).ok();
  require(isSized || !isLaunched,
          "a call that launches has a workspace's size");
  require(isLaunched || device->launches.empty(), "a refusal launches nothing");

  std::vector<Tensor> patterns = tensors;
  for (size_t i = 0; i < patterns.size(); ++i) {
    patterns[i].data = getUsualAddress(i);
    if (i % 2 == 0)
      patterns[i].sizes[0] = Expression::kVaries;
  }
  BoundFunction bound(*function, patterns);
  std::string launches = std::exchange(device->launches, "");
  require(bound.launch(tensors.data(), workspace, nullptr).ok() == isLaunched &&
              device->launches == launches,
          "a bound function does the same");
  return isLaunched;
}
