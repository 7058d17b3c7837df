//===- Launcher.cpp - Turn a call into kernel launches --------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "ArgumentChecks.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/InlineVector.h"
#include "fp8gemm/Runtime/Program.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace fp8gemm::runtime {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "an i32 parameter is read from the start of an int64_t");

static constexpr int64_t kInt32Min = std::numeric_limits<int32_t>::min();
static constexpr int64_t kInt32Max = std::numeric_limits<int32_t>::max();
static constexpr int64_t kInt64Min = std::numeric_limits<int64_t>::min();
static constexpr int64_t kInt64Max = std::numeric_limits<int64_t>::max();

namespace {

/// Evaluates the expressions of one call and remembers the first that fails.
/// Values are meaningless from then on, so check `status` before acting on any.
class Evaluator {
public:
  Evaluator(const Tensor *arguments, int smCount, Workspace workspace)
      : bindings(arguments, smCount,
                 reinterpret_cast<intptr_t>(workspace.data)) {}

  [[gnu::always_inline]] int64_t evaluate(const Expression &expression,
                                          int64_t min = kInt64Min,
                                          int64_t max = kInt64Max) {
    bool undefined = false;
    int64_t value = expression.evaluate(bindings, undefined);
    if (undefined)
      refuse(expression, "overflows or divides by zero for these arguments");
    else if (value < min || value > max)
      refuse(expression, "is ", value,
             " for these arguments, but must be from ", min, " to ", max);
    return value;
  }

  bool holds(const Expression &condition) { return evaluate(condition) != 0; }
  Status status() const { return failure.ok() ? Status() : failure; }

private:
  template <typename... Parts>
  [[gnu::cold, gnu::noinline]] void refuse(const Expression &expression,
                                           Parts... parts) {
    if (failure.ok())
      failure = invalidArgument("'", expression.text(), "' ", parts...);
  }

  Bindings bindings;
  Status failure;
};

struct Selection {
  const Variant *variant = nullptr;
  int64_t workspaceBytes = 0;
};

struct PreparedLaunch {
  size_t kernel = 0;
  LaunchConfig config;
};

/// Launches with all of their values, on the stack.
class PreparedCall {
public:
  PreparedCall(Device &device, Evaluator &evaluator, const Tensor *arguments)
      : device(device), evaluator(evaluator), arguments(arguments) {}

  /// An empty one has room for any launch.
  bool hasRoomFor(const Launch &launch) const {
    return launches.size() < kLaunches &&
           pointers.size() + launch.parameters.size() <= kParameters &&
           tensorMaps.size() + kMaxParameterBytes / sizeof(TensorMap) <=
               kTensorMaps;
  }

  void clear() {
    tensorMaps.clear();
    scalars.clear();
    pointers.clear();
    sizes.clear();
    launches.clear();
  }

  Status add(const Launch &launch) {
    int64_t grid = evaluator.holds(launch.when)
                       ? evaluator.evaluate(launch.grid, 0, kInt32Max)
                       : 0;
    FP8GEMM_TRY(evaluator.status());
    if (grid == 0)
      return {};
    if (grid % launch.cluster != 0)
      return invalidArgument("the grid '", launch.grid.text(), "' is ", grid,
                             ", which is no multiple of the cluster size ",
                             launch.cluster);

    if (launch.smLimit && grid > *launch.smLimit)
      return invalidArgument("the schedule has more CTAs than the SM limit of ",
                             *launch.smLimit);

    PreparedLaunch &prepared = launches.append();
    prepared.kernel = launch.kernel;
    LaunchConfig &config = prepared.config;
    config.grid = static_cast<uint32_t>(grid);
    config.block = launch.block;
    config.cluster = launch.cluster;
    config.sharedBytes = launch.sharedBytes;
    config.dependent = launch.dependent;
    config.parameters = pointers.end();
    config.parameterBytes = sizes.end();
    config.numParameters = launch.parameters.size();
    for (const Parameter &parameter : launch.parameters) {
      if (const auto *scalar = std::get_if<ScalarParameter>(&parameter))
        addScalar(*scalar);
      else if (const auto *number = std::get_if<NumberParameter>(&parameter))
        addNumber(*number);
      else if (std::holds_alternative<ReportParameter>(parameter))
        addReport();
      else
        FP8GEMM_TRY(addTensorMap(*std::get_if<TensorMapParameter>(&parameter)));
    }
    return evaluator.status();
  }

  PreparedLaunch *begin() { return launches.begin(); }
  PreparedLaunch *end() { return launches.end(); }

private:
  void addScalar(const ScalarParameter &scalar) {
    int64_t value = scalar.bytes == sizeof(int32_t)
                        ? evaluator.evaluate(scalar.value, kInt32Min, kInt32Max)
                        : evaluator.evaluate(scalar.value);
    pointers.append(&scalars.append(value));
    sizes.append(scalar.bytes);
  }

  void addNumber(const NumberParameter &number) {
    int64_t &bits = scalars.append(0);
    std::memcpy(&bits, arguments[number.argument].data, sizeof(float));
    pointers.append(&bits);
    sizes.append(sizeof(float));
  }

  void addReport() {
    pointers.append(
        &scalars.append(static_cast<int64_t>(device.reportAddress())));
    sizes.append(sizeof(uint64_t));
  }

  Status addTensorMap(const TensorMapParameter &parameter) {
    TensorMap &map = tensorMaps.append();
    pointers.append(&map);
    sizes.append(sizeof(TensorMap));
    if (!evaluator.holds(parameter.when))
      return {};

    TensorMapSpec spec = parameter.spec;
    spec.address = evaluator.evaluate(parameter.address);
    for (size_t d = 0; d < parameter.sizes.size(); ++d)
      spec.sizes[d] = evaluator.evaluate(parameter.sizes[d], 0);
    for (size_t d = 0; d < parameter.byteStrides.size(); ++d)
      spec.byteStrides[d] = evaluator.evaluate(parameter.byteStrides[d], 0);
    FP8GEMM_TRY(evaluator.status());
    return device.encodeTensorMap(spec, map);
  }

  static constexpr size_t kLaunches = 16, kParameters = 2048, kTensorMaps = 128;

  /// CUDA 13 declares its tensor maps with this alignment.
  alignas(128) InlineVector<TensorMap, kTensorMaps> tensorMaps;
  InlineVector<int64_t, kParameters> scalars;
  InlineVector<void *, kParameters> pointers;
  InlineVector<uint32_t, kParameters> sizes;
  InlineVector<PreparedLaunch, kLaunches> launches;
  Device &device;
  Evaluator &evaluator;
  const Tensor *arguments;
};

} // namespace

static Status selectVariant(const FunctionDescription &function,
                            const Device &device, Evaluator &evaluator,
                            Selection &selection) {
  for (const Precondition &precondition : function.preconditions) {
    if (!evaluator.holds(precondition.holds)) {
      FP8GEMM_TRY(evaluator.status());
      return invalidArgument(precondition.message);
    }
  }
  int64_t operations = evaluator.evaluate(function.operations, 0);
  FP8GEMM_TRY(evaluator.status());
  FP8GEMM_TRY(device.admit(operations));

  for (const Variant &variant : function.variants) {
    if (evaluator.holds(variant.when)) {
      selection = {&variant, evaluator.evaluate(variant.workspaceBytes, 0)};
      return evaluator.status();
    }
  }
  FP8GEMM_TRY(evaluator.status());
  return fail(StatusCode::NoVariant, "it was compiled for other sizes only");
}

/// The caller's arguments, followed by the function's constants.
static const Tensor *addConstants(const FunctionDescription &function,
                                  const Tensor *arguments,
                                  InlineVector<Tensor, kMaxArguments> &all) {
  if (function.constants.empty())
    return arguments;
  for (size_t i = 0; i < function.arguments.size(); ++i)
    all.append(arguments[i]);
  for (const Constant &constant : function.constants)
    all.append(constant.tensor);
  return all.begin();
}

const Device &Function::device() const { return *program.device; }

int Function::smCount() const {
  return std::min(program.smLimit, program.device->smCount());
}

Status Function::getWorkspaceBytes(const Tensor *arguments, size_t numArguments,
                                   size_t &bytes) const {
  FP8GEMM_TRY(withName(checkShapes(function, arguments, numArguments)));
  InlineVector<Tensor, kMaxArguments> all;
  Evaluator evaluator(addConstants(function, arguments, all), smCount(),
                      Workspace());
  Selection selection;
  FP8GEMM_TRY(
      withName(selectVariant(function, *program.device, evaluator, selection)));
  bytes = selection.workspaceBytes;
  return {};
}

Status Function::launch(const Tensor *arguments, size_t numArguments,
                        Workspace workspace, void *stream) const {
  return withName(run(arguments, numArguments, workspace, stream));
}

Status Function::run(const Tensor *arguments, size_t numArguments,
                     Workspace workspace, void *stream) const {
  Device &device = *program.device;
  FP8GEMM_TRY(checkShapes(function, arguments, numArguments));
  InlineVector<Tensor, kMaxArguments> all;
  arguments = addConstants(function, arguments, all);
  Evaluator evaluator(arguments, smCount(), workspace);
  Selection selection;
  FP8GEMM_TRY(selectVariant(function, device, evaluator, selection));
  if (!workspace.data && selection.workspaceBytes != 0 &&
      !evaluator.holds(selection.variant->neededWorkspaceBytes)) {
    FP8GEMM_TRY(evaluator.status());
    selection.workspaceBytes = 0;
  }
  MemoryRegions regions;
  FP8GEMM_TRY(checkMemory(function, arguments, workspace,
                          selection.workspaceBytes, regions));
  return enqueue(*selection.variant, arguments, workspace, regions.begin(),
                 regions.size(), stream);
}

Status Function::enqueue(const Variant &variant, const Tensor *arguments,
                         Workspace workspace, const MemoryRegion *regions,
                         size_t numRegions, void *stream) const {
  Evaluator evaluator(arguments, smCount(), workspace);
  PreparedCall call(*program.device, evaluator, arguments);
  KernelTrace trace;
  auto flush = [&]() -> Status {
    for (auto &[kernel, config] : call) {
      config.trace = &trace;
      config.regions = regions;
      config.numRegions = numRegions;
      config.stream = stream;
      FP8GEMM_TRY(program.module->launch(program.kernels[kernel], config));
    }
    return {};
  };
  auto prepare = [&](const auto &whenFull) -> Status {
    call.clear();
    for (const Launch &launch : variant.launches) {
      if (!call.hasRoomFor(launch)) {
        FP8GEMM_TRY(whenFull());
        call.clear();
      }
      FP8GEMM_TRY(call.add(launch));
    }
    return {};
  };

  // A call that is refused launches nothing, so a long one is prepared twice.
  bool isLong = false;
  FP8GEMM_TRY(prepare([&] {
    isLong = true;
    return Status();
  }));
  if (isLong)
    FP8GEMM_TRY(prepare(flush));
  return flush();
}

Status Function::withName(Status status) const {
  if (status.ok())
    return status;
  return fail(status.code(), function.name, ": ", status.message());
}

} // namespace fp8gemm::runtime
