//===- Xla.cpp - A launch as a handler of XLA's FFI -----------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//
//
// fp8gemm.jax makes the calls. Each carries its kernels, so an executable that
// JAX has cached or exported needs nothing else. The structs are the part of
// version 0.3 of the FFI's ABI that is used here, so the library builds without
// XLA. This is not a public API.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/CudaDevice.h"
#include "fp8gemm/Runtime/Failure.h"
#include "fp8gemm/Runtime/InlineVector.h"
#include "fp8gemm/Runtime/Program.h"
#include "fp8gemm/Runtime/Simulator.h"

#include <algorithm>
#include <exception>
#include <map>
#include <mutex>

using namespace fp8gemm::runtime;

namespace {
/// How each of the FFI's structs starts.
struct Header {
  size_t size;
  struct Extension *extension = nullptr;
};

struct Version {
  Header header;
  int major, minor;
};

struct Metadata {
  size_t size;
  Version version;
  uint32_t traits;
};

struct Extension {
  size_t size;
  int type;
  Extension *next;
  /// Of the type `kMetadataExtension`.
  Metadata *metadata;
};
constexpr int kMetadataExtension = 1;
constexpr uint32_t kMayBeCaptured = 1;

struct Buffer {
  Header header;
  int type;
  void *data;
  int64_t rank;
  const int64_t *sizes;
};

struct Buffers {
  Header header;
  int64_t count;
  const int *kinds;
  const Buffer *const *values;
};

struct Text {
  const char *data;
  size_t size;
};

struct Array {
  int type;
  size_t size;
  const int64_t *data;
};

struct Attributes {
  Header header;
  int64_t count;
  const int *kinds;
  const Text *const *names;
  const void *const *values;
};

/// Asks XLA for a `Value` of this execution.
template <typename Value>
struct Query {
  Header header;
  void *context;
  Value value;
};

struct NewError {
  Header header;
  const char *message;
  int code;
};
constexpr int kInvalidArgument = 3, kInternal = 13;

struct Api {
  Header header;
  Version version;
  const void *internal;
  void *(*newError)(NewError *);
  void *others[3];
  void *(*getStream)(Query<void *> *);
  void *moreOthers[12];
  void *(*getOrdinal)(Query<int32_t> *);
};

struct Frame {
  Header header;
  const Api *api;
  void *context;
  int stage;
  Buffers arguments, results;
  Attributes attributes;
};
constexpr int kExecuteStage = 3;

/// The attributes, in the order of their names.
enum Attribute {
  kDescription,
  kImage,
  kName,
  /// A hash of the image, and how many of the operands are inputs. For the
  /// simulator, its compute capability, SMs and seed follow.
  kNumbers,
  /// `kMaxTensorRank` for each tensor.
  kStrides,
  kAttributeCount
};
} // namespace

static std::string_view getText(const Frame &frame, Attribute attribute) {
  const auto *text =
      static_cast<const Text *>(frame.attributes.values[attribute]);
  return {text->data, text->size};
}

static const Array &getArray(const Frame &frame, Attribute attribute) {
  return *static_cast<const Array *>(frame.attributes.values[attribute]);
}

/// A program stays loaded, since a captured graph may replay it at any time.
static Status findFunction(const Frame &frame, int ordinal,
                           const Function *&function) {
  static std::mutex mutex;
  static auto &programs =
      *new std::map<std::pair<int64_t, int>, std::unique_ptr<Program>>;
  const Array &numbers = getArray(frame, kNumbers);
  std::scoped_lock lock(mutex);
  std::unique_ptr<Program> &program = programs[{numbers.data[0], ordinal}];
  if (!program) {
    std::shared_ptr<CudaDevice> gpu;
    if (ordinal >= 0)
      FP8GEMM_TRY(CudaDevice::open(ordinal, gpu));
    std::shared_ptr<Device> device = gpu;
    if (!gpu)
      device = createSimulator({static_cast<int>(numbers.data[2]),
                                static_cast<int>(numbers.data[3]),
                                static_cast<uint64_t>(numbers.data[4])});
    FP8GEMM_TRY(Program::load(device, getText(frame, kImage),
                              getText(frame, kDescription), program));
  }
  return program->getFunction(getText(frame, kName), function);
}

/// The last result is the workspace.
static Status launchFrame(const Frame &frame, const Function &function,
                          void *stream) {
  int64_t inputs = getArray(frame, kNumbers).data[1];
  const Array &strides = getArray(frame, kStrides);
  InlineVector<Tensor, kMaxArguments> tensors;
  for (int64_t i = 0; i < inputs + frame.results.count - 1; ++i) {
    const Buffer &buffer = i < inputs ? *frame.arguments.values[i]
                                      : *frame.results.values[i - inputs];
    if (buffer.rank > kMaxTensorRank)
      return invalidArgument("argument ", i, " has rank ", buffer.rank);
    Tensor &tensor = tensors.append({buffer.data, buffer.rank, {}, {}});
    std::copy_n(buffer.sizes, buffer.rank, tensor.sizes);
    std::copy_n(strides.data + i * kMaxTensorRank, buffer.rank, tensor.strides);
  }
  const Buffer &workspace = *frame.results.values[frame.results.count - 1];
  return function.launch(
      tensors.begin(), tensors.size(),
      {workspace.data, static_cast<size_t>(workspace.sizes[0])}, stream);
}

static void *raiseError(const Frame &frame, const std::string &message,
                        int code) {
  NewError error = {{sizeof(NewError)}, message.c_str(), code};
  return frame.api->newError(&error);
}

static void *handle(Frame &frame, bool isGpu) try {
  if (Extension *asked = frame.header.extension;
      asked && asked->type == kMetadataExtension) {
    asked->metadata->version = {{sizeof(Version)}, 0, 3};
    asked->metadata->traits = kMayBeCaptured;
    return nullptr;
  }
  if (frame.attributes.count != kAttributeCount)
    return raiseError(frame, "fp8gemm: another version made this call",
                      kInvalidArgument);

  Query<int32_t> ordinal = {{sizeof(ordinal)}, frame.context, -1};
  Query<void *> stream = {{sizeof(stream)}, frame.context, nullptr};
  if (void *error = isGpu ? frame.api->getOrdinal(&ordinal) : nullptr)
    return error;
  // A GPU's program is loaded in an earlier stage, before any capture.
  const Function *function = nullptr;
  Status status = findFunction(frame, ordinal.value, function);
  if (status.ok() && frame.stage == kExecuteStage) {
    if (void *error = isGpu ? frame.api->getStream(&stream) : nullptr)
      return error;
    status = launchFrame(frame, *function, stream.value);
  }
  if (status.ok())
    return nullptr;
  return raiseError(frame, "fp8gemm: " + status.message(),
                    status.code() == StatusCode::InvalidArgument
                        ? kInvalidArgument
                        : kInternal);
} catch (const std::exception &error) {
  return raiseError(frame, error.what(), kInternal);
}

extern "C" [[gnu::visibility("default")]] void *fp8gemmXlaGpuV1(void *frame) {
  return handle(*static_cast<Frame *>(frame), /*isGpu=*/true);
}

extern "C" [[gnu::visibility("default")]] void *
fp8gemmXlaSimulatorV1(void *frame) {
  return handle(*static_cast<Frame *>(frame), /*isGpu=*/false);
}
