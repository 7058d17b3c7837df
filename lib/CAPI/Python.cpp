//===- Python.cpp - A launch as a built-in function of Python -------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A call through ctypes costs more than the rest of a launch. This uses only
// Python's stable ABI of 3.10, and finds it in the process, so the library
// neither needs Python nor depends on its version. It finds PyTorch's stable C
// interface in the same way. It is not a public API.
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Runtime.h"
#include "fp8gemm/Runtime/BoundFunction.h"

#include <dlfcn.h>
#include <exception>
#include <tuple>
#include <vector>

using namespace fp8gemm::runtime;

namespace {

struct Object;

/// PyMethodDef.
struct Method {
  const char *name;
  Object *(*function)(Object *self, Object *const *arguments, ptrdiff_t count);
  int flags;
  const char *documentation;
};
constexpr int kFastCall = 0x80;

/// Converts to the type of the member that it initializes.
struct Symbol {
  template <typename T>
  operator T *() const { // NOLINT(google-explicit-constructor)
    void *address = dlsym(library, name);
    isComplete &= address != nullptr;
    return reinterpret_cast<T *>(address);
  }

  void *library;
  const char *name;
  bool &isComplete;
};

struct Interpreter {
  Symbol find(const char *name) { return {RTLD_DEFAULT, name, isComplete}; }

  bool isComplete = true;
  Object *(*newFunction)(const Method *, Object *self,
                         Object *module) = find("PyCFunction_NewEx");
  Object *(*newCapsule)(void *, const char *name,
                        void (*destroy)(Object *)) = find("PyCapsule_New");
  void *(*openCapsule)(Object *,
                       const char *name) = find("PyCapsule_GetPointer");
  Object *(*newBool)(long) = find("PyBool_FromLong");
  void *(*toPointer)(Object *) = find("PyLong_AsVoidPtr");
  void (*release)(Object *) = find("Py_DecRef");
  Object *(*pendingError)() = find("PyErr_Occurred");
  void (*setError)(Object *type, const char *) = find("PyErr_SetString");
  Object **runtimeError = find("PyExc_RuntimeError");
  void *(*unlock)() = find("PyEval_SaveThread");
  void (*lock)(void *) = find("PyEval_RestoreThread");
  Object *(*intern)(const char *) = find("PyUnicode_InternFromString");
  Object *(*getAttribute)(Object *, Object *name) = find("PyObject_GetAttr");
};

/// These take an `at::Tensor *`, and give 0 for success.
struct Torch {
  Symbol find(const char *name) { return {library, name, isComplete}; }

  void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  bool isComplete = true;
  int32_t (*getStorageBytes)(void *tensor,
                             int64_t *) = find("aoti_torch_get_storage_size");
  int32_t (*getOffset)(void *tensor,
                       int64_t *) = find("aoti_torch_get_storage_offset");
};

} // namespace

static const Interpreter &python() {
  static const Interpreter interpreter;
  return interpreter;
}

static const Torch &torch() {
  static const Torch functions;
  return functions;
}

namespace {

/// Lets other threads run while the driver's queue is full or a simulation
/// lasts.
class UnlockedScope {
public:
  UnlockedScope() = default;
  ~UnlockedScope() { python().lock(thread); }
  UnlockedScope(const UnlockedScope &) = delete;
  UnlockedScope &operator=(const UnlockedScope &) = delete;

private:
  void *thread = python().unlock();
};

/// Gives a PyTorch tensor's address, or throws.
using AddressReader = void *(*)(void *tensor);

/// The elements from an argument's first to the end of its last.
struct Span {
  int64_t count, elementBytes;
};

struct Launcher {
  std::unique_ptr<BoundFunction> function;
  AddressReader readAddress = nullptr;
  std::vector<Span> spans;
};

} // namespace

static Object *raiseError(const char *message) {
  python().setError(*python().runtimeError, message);
  return nullptr;
}

static Launcher *unwrap(Object *capsule) {
  return static_cast<Launcher *>(python().openCapsule(capsule, nullptr));
}

static int64_t getSpan(const Fp8gemmTensor &tensor) {
  int64_t span = 1;
  for (int64_t i = 0; i < tensor.rank; ++i) {
    if (tensor.sizes[i] == 0)
      return 0;
    span += (tensor.sizes[i] - 1) * tensor.strides[i];
  }
  return span;
}

/// Whether a tensor's storage has `span` elements from its offset on. No guard
/// notices a storage that was resized under its views. It may set an exception.
static bool storageHolds(Object *tensor, Span span) {
  static Object *const name = python().intern("_cdata");
  Object *address = python().getAttribute(tensor, name);
  if (!address)
    return false;
  // An `at::Tensor` is just this pointer to its implementation.
  void *implementation = python().toPointer(address);
  python().release(address);
  void *handle = static_cast<void *>(&implementation);
  int64_t bytes = 0, offset = 0;
  if (!implementation || torch().getStorageBytes(handle, &bytes) != 0 ||
      torch().getOffset(handle, &offset) != 0)
    return false;
  return (offset + span.count) * span.elementBytes <= bytes;
}

/// launch(stream, *tensors), with the workspace last if one is needed. It gives
/// False if it refuses the tensors, and then has launched nothing.
static Object *launch(Object *self, Object *const *arguments,
                      ptrdiff_t count) try {
  const auto &[function, readAddress, spans] = *unwrap(self);
  size_t bytes = function->workspaceBytes();
  size_t numTensors = function->numArguments() + (bytes > 0);
  if (static_cast<size_t>(count) != 1 + numTensors)
    return raiseError("a launch takes a stream and each of its tensors");
  void *stream = python().toPointer(arguments[0]);
  if (!stream && python().pendingError())
    return nullptr;
  void *addresses[kMaxArguments + 1];
  for (size_t i = 0; i < numTensors; ++i)
    addresses[i] = readAddress(arguments[1 + i]);
  for (size_t i = 0; i < spans.size(); ++i)
    if (spans[i].count > 0 && !storageHolds(arguments[1 + i], spans[i]))
      return python().pendingError() ? nullptr : python().newBool(0);
  Workspace workspace = {bytes > 0 ? addresses[numTensors - 1] : nullptr,
                         bytes};

  Status status = [&, &bound = *function] {
    UnlockedScope unlocked;
    return bound.launch(addresses, workspace, stream);
  }();
  if (status.code() == StatusCode::DeviceError)
    return raiseError(status.message().c_str());
  return python().newBool(status.ok());
} catch (const std::exception &error) {
  return raiseError(error.what());
}

/// Gives a new reference to `launch` for tensors laid out like `examples`, or
/// null with an exception set. The caller holds the interpreter's lock.
extern "C" [[gnu::visibility("default")]] void *
fp8gemmBindForPython(const Fp8gemmFunction *function,
                     const Fp8gemmTensor *examples, size_t numExamples,
                     AddressReader readAddress) try {
  static constexpr Method kMethod = {"launch", launch, kFastCall, nullptr};
  if (!python().isComplete)
    return nullptr;
  if (!torch().isComplete)
    return raiseError("this PyTorch lacks a part of its stable C interface");
  auto launcher = std::make_unique<Launcher>();
  launcher->readAddress = readAddress;
  const auto &unbound = *reinterpret_cast<const Function *>(function);
  Status status =
      BoundFunction::bind(unbound, examples, numExamples, launcher->function);
  if (!status.ok())
    return raiseError(status.message().c_str());
  for (size_t i = 0; i < numExamples; ++i)
    launcher->spans.push_back(
        {getSpan(examples[i]),
         getElementBytes(unbound.description().arguments[i].type)});

  Object *capsule = python().newCapsule(
      launcher.get(), nullptr, [](Object *self) { delete unwrap(self); });
  if (!capsule)
    return nullptr;
  std::ignore = launcher.release();
  Object *result = python().newFunction(&kMethod, capsule, nullptr);
  python().release(capsule);
  return result;
} catch (const std::exception &error) {
  return raiseError(error.what());
}
