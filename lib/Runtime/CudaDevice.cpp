//===- CudaDevice.cpp - A GPU behind the CUDA driver ----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/CudaDevice.h"

#include "GpuReport.h"
#include "fp8gemm/Runtime/Failure.h"

namespace fp8gemm::runtime {

/// For driver parameters that are declared as pointers but never followed.
static void *asPointer(uint64_t value) {
  return reinterpret_cast<void *>(value); // NOLINT(performance-no-int-to-ptr)
}

/// What to install, if `result` may mean that the driver is too old for an
/// image.
static std::string adviseOnImage(cuda::Result result) {
  int version = cuda::findDriverVersion();
  std::string major = std::to_string(version / 10);
  std::string cause;
  if (result == cuda::kUnsupportedPtxVersion)
    cause = "compiles no PTX of a later CUDA";
  else if (result == cuda::kInvalidImage || result == cuda::kNoBinaryForGpu)
    cause = "loads no cubin from a ptxas after " + major + ".x";
  else
    return "";
  return "; this CUDA " + major + "." + std::to_string(version % 10) +
         " driver " + cause +
         ": update it, or compile a cubin with the ptxas of `pip install " +
         cuda::getPtxasWheel(version) + "`";
}

namespace {

class CudaModule final : public Module {
public:
  explicit CudaModule(const CudaDevice &device)
      : device(device), driver(device.driver()) {}

  ~CudaModule() override {
    if (!handle)
      return;
    cuda::ContextScope context = device.makeCurrent();
    cuda::RelaxedCaptureScope relaxed(driver);
    driver.moduleUnload(handle);
    for (void *constant : constants)
      driver.memFree(constant);
  }

  Status load(std::string_view image) {
    // The driver takes no length: PTX must end in a zero, and a cubin be
    // aligned.
    std::string copy(image);
    char log[4096] = {};
    cuda::Enum options[] = {cuda::kJitErrorLog, cuda::kJitErrorLogBytes};
    void *values[] = {log, asPointer(sizeof(log) - 1)};

    cuda::ContextScope context = device.makeCurrent();
    cuda::RelaxedCaptureScope relaxed(driver);
    cuda::ModuleHandle loaded = nullptr;
    cuda::Result result = driver.moduleLoadDataEx(
        &loaded, copy.c_str(), std::size(options), options, values);
    if (result != cuda::kSuccess)
      return fail(StatusCode::DeviceError, "cannot load the image on ",
                  device.name(), ": ", driver.explain(result),
                  adviseOnImage(result), log[0] ? "\n" : "", log);
    handle = loaded;
    return {};
  }

  Status getKernel(const std::string &symbol, uint32_t sharedBytes,
                   Kernel &kernel) override {
    cuda::ContextScope context = device.makeCurrent();
    cuda::RelaxedCaptureScope relaxed(driver);
    cuda::FunctionHandle function = nullptr;
    cuda::Result result =
        driver.moduleGetFunction(&function, handle, symbol.c_str());
    // A kernel that is loaded lazily could allocate in its first launch.
    if (result == cuda::kSuccess && driver.funcLoad)
      result = driver.funcLoad(function);
    if (result != cuda::kSuccess)
      return fail(StatusCode::DeviceError, "cannot load the kernel '", symbol,
                  "': ", driver.explain(result));

    result =
        driver.funcSetAttribute(function, cuda::kFunctionMaxDynamicSharedBytes,
                                static_cast<int>(sharedBytes));
    if (result != cuda::kSuccess)
      return fail(StatusCode::DeviceError, "cannot give the kernel '", symbol,
                  "' ", sharedBytes, " bytes of shared memory on ",
                  device.name(), ": ", driver.explain(result));
    kernel = function;
    return {};
  }

  Status launch(Kernel kernel, const LaunchConfig &config) override {
    cuda::LaunchAttribute attributes[2];
    cuda::KernelLaunch launch = {
        {config.grid, 1, 1}, {config.block, 1, 1},
        config.sharedBytes,  static_cast<cuda::Stream>(config.stream),
        attributes,
        /*numAttributes=*/0};
    if (config.cluster > 1)
      attributes[launch.numAttributes++] = {cuda::kLaunchClusterDimension,
                                            {config.cluster, 1, 1}};
    if (config.dependent)
      attributes[launch.numAttributes++] = {
          cuda::kLaunchProgrammaticStreamSerialization, {1}};

    cuda::ContextScope context = device.makeCurrent();
    cuda::Result result = driver.launchKernelEx(
        &launch, static_cast<cuda::FunctionHandle>(kernel), config.parameters,
        nullptr);
    if (result == cuda::kSuccess)
      return {};
    return fail(StatusCode::DeviceError, "cannot launch ", config.grid,
                " CTAs of ", config.block, " threads in clusters of ",
                config.cluster, ": ", driver.explain(result));
  }

  Status addConstant(std::string_view bytes, void *&address) override {
    cuda::ContextScope context = device.makeCurrent();
    cuda::RelaxedCaptureScope relaxed(driver);
    FP8GEMM_TRY(driver.check(driver.memAlloc(&address, bytes.size()),
                             "allocate a constant"));
    constants.push_back(address);
    // The default stream would wait for others, and break their capture.
    cuda::Stream stream = nullptr;
    FP8GEMM_TRY(
        driver.check(driver.streamCreate(&stream, cuda::kStreamNonBlocking),
                     "create a stream"));
    cuda::Result result =
        driver.memcpyHtoDAsync(address, bytes.data(), bytes.size(), stream);
    if (result == cuda::kSuccess)
      result = driver.streamSynchronize(stream);
    driver.streamDestroy(stream);
    return driver.check(result, "copy a constant to the GPU");
  }

private:
  const CudaDevice &device;
  const cuda::Driver &driver;
  cuda::ModuleHandle handle = nullptr;
  std::vector<void *> constants;
};

} // namespace

Status CudaDevice::open(int ordinal, std::shared_ptr<CudaDevice> &device) {
  const cuda::Driver *driver = nullptr;
  FP8GEMM_TRY(cuda::Driver::get(driver));
  std::shared_ptr<CudaDevice> opened(new CudaDevice(*driver));
  FP8GEMM_TRY(opened->initialize(ordinal));
  device = std::move(opened);
  return {};
}

Status CudaDevice::initialize(int ordinal) {
  int count = 0;
  FP8GEMM_TRY(api.check(api.deviceGetCount(&count), "count the GPUs"));
  if (ordinal < 0 || ordinal >= count)
    return fail(StatusCode::Unavailable, "there is no GPU ", ordinal,
                "; the CUDA driver finds ", count);
  FP8GEMM_TRY(api.check(api.deviceGet(&id, ordinal), "open the GPU"));
  number = ordinal;

  char text[256] = {};
  FP8GEMM_TRY(api.check(api.deviceGetName(text, sizeof(text) - 1, id),
                        "query the GPU"));
  deviceName = text;
  auto query = [&](cuda::Enum attribute, int &value) {
    return api.check(api.deviceGetAttribute(&value, attribute, id),
                     "query the GPU");
  };
  int major = 0, minor = 0;
  FP8GEMM_TRY(query(cuda::kDeviceCapabilityMajor, major));
  FP8GEMM_TRY(query(cuda::kDeviceCapabilityMinor, minor));
  FP8GEMM_TRY(query(cuda::kDeviceSmCount, numSms));
  capability = major * 10 + minor;

  cuda::Context retained = nullptr;
  FP8GEMM_TRY(api.check(api.primaryCtxRetain(&retained, id),
                        "start the GPU's context"));
  context = retained;
  cuda::ContextScope scope = makeCurrent();
  report = cuda::mapReport(api);
  return {};
}

CudaDevice::~CudaDevice() {
  if (context)
    api.primaryCtxRelease(id);
}

Status CudaDevice::load(std::string_view image,
                        std::unique_ptr<Module> &module) {
  auto loaded = std::make_unique<CudaModule>(*this);
  FP8GEMM_TRY(loaded->load(image));
  module = std::move(loaded);
  return {};
}

static cuda::Enum getDataType(TensorMapElement element) {
  switch (element) {
  case TensorMapElement::F16:
    return cuda::kTensorMapF16;
  case TensorMapElement::BF16:
    return cuda::kTensorMapBF16;
  case TensorMapElement::F32:
    return cuda::kTensorMapF32;
  case TensorMapElement::I32:
    return cuda::kTensorMapI32;
  case TensorMapElement::U8:
    break;
  }
  return cuda::kTensorMapU8;
}

static cuda::Enum getSwizzle(int bytes) {
  switch (bytes) {
  case 32:
    return cuda::kSwizzle32;
  case 64:
    return cuda::kSwizzle64;
  case 128:
    return cuda::kSwizzle128;
  default:
    return cuda::kSwizzleNone;
  }
}

static cuda::Enum getL2Promotion(int bytes) {
  switch (bytes) {
  case 64:
    return cuda::kL2Promotion64;
  case 128:
    return cuda::kL2Promotion128;
  case 256:
    return cuda::kL2Promotion256;
  default:
    return cuda::kL2PromotionNone;
  }
}

template <typename Values>
static std::string printList(const Values &values, int count) {
  std::string text = "[";
  for (int i = 0; i < count; ++i)
    text += (i ? ", " : "") + std::to_string(values[i]);
  return text + "]";
}

Status CudaDevice::encodeTensorMap(const TensorMapSpec &spec, TensorMap &map) {
  static constexpr uint32_t kEveryElement[kMaxRank] = {1, 1, 1, 1, 1};
  if (tensorMaps.find(spec, map))
    return {};
  cuda::ContextScope scope = makeCurrent();
  cuda::Result result = api.tensorMapEncodeTiled(
      &map, getDataType(spec.element), spec.rank, asPointer(spec.address),
      spec.sizes.data(), spec.byteStrides.data(), spec.box.data(),
      kEveryElement, cuda::kInterleaveNone, getSwizzle(spec.swizzleBytes),
      getL2Promotion(spec.l2PromotionBytes), cuda::kOutOfBoundsZero);
  if (result == cuda::kSuccess) {
    tensorMaps.insert(spec, map);
    return {};
  }
  return fail(StatusCode::DeviceError, "cannot encode a tensor map at ",
              asPointer(spec.address), " with sizes ",
              printList(spec.sizes, spec.rank), ", byte strides ",
              printList(spec.byteStrides, spec.rank - 1), ", box ",
              printList(spec.box, spec.rank), " and swizzle ",
              spec.swizzleBytes, ": ", api.explain(result));
}

} // namespace fp8gemm::runtime
