//===- PythonApi.h - What the library uses of Python ------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// This is only Python's stable ABI of 3.10, and is found in the process, so the
// library neither needs Python nor depends on its version.
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_CAPI_PYTHONAPI_H
#define FP8GEMM_LIB_CAPI_PYTHONAPI_H

#include <cstddef>
#include <cstdint>
#include <dlfcn.h>
#include <utility>

namespace fp8gemm::python {

/// PyObject.
struct Object;

/// PyMethodDef.
struct Method {
  const char *name;
  Object *(*function)(Object *self, Object *const *arguments, ptrdiff_t count);
  int flags;
  const char *documentation;
};
constexpr int kNoArguments = 0x4, kFastCall = 0x80;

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
  Object *none = find("_Py_NoneStruct");
  Object *trueValue = find("_Py_TrueStruct");
  Object *falseValue = find("_Py_FalseStruct");
  Object *tupleType = find("PyTuple_Type");
  Object *integerType = find("PyLong_Type");
  Object *textType = find("PyUnicode_Type");
  Object *builtInType = find("PyCFunction_Type");
  Object **exception = find("PyExc_Exception");
  Object **runtimeError = find("PyExc_RuntimeError");

  void (*retain)(Object *) = find("Py_IncRef");
  void (*release)(Object *) = find("Py_DecRef");
  void *(*unlock)() = find("PyEval_SaveThread");
  void (*lock)(void *) = find("PyEval_RestoreThread");
  Object *(*pendingError)() = find("PyErr_Occurred");
  int (*errorMatches)(Object *type) = find("PyErr_ExceptionMatches");
  void (*setError)(Object *type, const char *) = find("PyErr_SetString");
  void (*clearError)() = find("PyErr_Clear");

  Object *(*newFunction)(const Method *, Object *self,
                         Object *module) = find("PyCFunction_NewEx");
  Object *(*(*getFunction)(Object *))(Object *, Object *) =
      find("PyCFunction_GetFunction");
  int (*getFlags)(Object *) = find("PyCFunction_GetFlags");
  Object *(*newCapsule)(void *, const char *name,
                        void (*destroy)(Object *)) = find("PyCapsule_New");
  void *(*openCapsule)(Object *,
                       const char *name) = find("PyCapsule_GetPointer");
  Object *(*build)(const char *format, ...) = find("Py_BuildValue");
  Object *(*newInteger)(long long) = find("PyLong_FromLongLong");
  long long (*toInteger)(Object *) = find("PyLong_AsLongLong");
  void *(*toPointer)(Object *) = find("PyLong_AsVoidPtr");
  Object *(*intern)(const char *) = find("PyUnicode_InternFromString");
  const char *(*toText)(Object *,
                        ptrdiff_t *size) = find("PyUnicode_AsUTF8AndSize");
  Object *(*newTuple)(ptrdiff_t) = find("PyTuple_New");
  ptrdiff_t (*tupleSize)(Object *) = find("PyTuple_Size");
  Object *(*tupleItem)(Object *, ptrdiff_t) = find("PyTuple_GetItem");
  int (*setTupleItem)(Object *, ptrdiff_t, Object *) = find("PyTuple_SetItem");
  Object *(*findInDictionary)(Object *,
                              Object *key) = find("PyDict_GetItemWithError");

  Object *(*getType)(Object *) = find("PyObject_Type");
  Object *(*getItem)(Object *, Object *key) = find("PyObject_GetItem");
  Object *(*getAttribute)(Object *, Object *name) = find("PyObject_GetAttr");
  int (*compare)(Object *, Object *, int) = find("PyObject_RichCompareBool");
  Object *(*call)(Object *, ...) = find("PyObject_CallFunctionObjArgs");
  Object *(*callMethod)(Object *, Object *name,
                        ...) = find("PyObject_CallMethodObjArgs");
};

inline const Interpreter &api() {
  static const Interpreter interpreter;
  return interpreter;
}

/// Thrown when Python has an exception set.
struct Raised {};

template <typename T>
T *check(T *result) {
  if (!result)
    throw Raised();
  return result;
}

/// Owns a reference, which is given up with the interpreter's lock held.
class Reference {
public:
  Reference() = default;
  /// Takes what a function of Python gave, and throws if that failed.
  explicit Reference(Object *result) : object(check(result)) {}
  Reference(Reference &&other) noexcept : object(other.take()) {}
  Reference &operator=(Reference &&other) noexcept {
    std::swap(object, other.object);
    return *this;
  }
  ~Reference() {
    if (object)
      api().release(object);
  }

  static Reference to(Object *borrowed) {
    api().retain(check(borrowed));
    return Reference(borrowed);
  }

  Object *get() const { return object; }
  Object *take() { return std::exchange(object, nullptr); }

private:
  Object *object = nullptr;
};

/// The object keeps it alive.
inline Object *getType(Object *object) {
  return Reference(api().getType(object)).get();
}

template <typename... Objects>
Reference call(Object *function, Objects *...arguments) {
  return Reference(api().call(function, arguments..., nullptr));
}

inline Reference getAttribute(Object *object, Object *name) {
  return Reference(api().getAttribute(object, name));
}

inline Reference getAttribute(Object *object, const char *name) {
  return getAttribute(object, Reference(api().intern(name)).get());
}

/// A method that takes no arguments. Looking it up takes longer than most of a
/// tensor's methods do, so a built-in one is called directly.
class QuickMethod {
public:
  QuickMethod(Object *example, const char *name) : name(api().intern(name)) {
    Reference bound = getAttribute(example, name);
    if (getType(bound.get()) == api().builtInType &&
        api().getFlags(bound.get()) == kNoArguments)
      function = api().getFunction(bound.get());
  }

  /// `object` must be an instance of the example's class.
  Reference operator()(Object *object) const {
    return Reference(function ? function(object, nullptr)
                              : api().callMethod(object, name.get(), nullptr));
  }

private:
  Reference name;
  Object *(*function)(Object *, Object *) = nullptr;
};

inline int64_t toInteger(Object *object) {
  int64_t value = api().toInteger(object);
  if (value == -1 && api().pendingError())
    throw Raised();
  return value;
}

inline bool areEqual(Object *first, Object *second) {
  constexpr int kEqual = 2;
  int result = first == second ? 1 : api().compare(first, second, kEqual);
  if (result < 0)
    throw Raised();
  return result != 0;
}

/// Borrows the items of a tuple.
class Items {
public:
  explicit Items(Object *tuple) : tuple(tuple), count(api().tupleSize(tuple)) {
    if (count < 0)
      throw Raised();
  }

  size_t size() const { return count; }
  Object *operator[](size_t index) const {
    return check(api().tupleItem(tuple, static_cast<ptrdiff_t>(index)));
  }

private:
  Object *tuple;
  ptrdiff_t count;
};

/// `makeItem` gives a `Reference` for each index.
template <typename MakeItem>
Reference makeTuple(size_t size, const MakeItem &makeItem) {
  Reference tuple(api().newTuple(static_cast<ptrdiff_t>(size)));
  for (size_t i = 0; i < size; ++i)
    api().setTupleItem(tuple.get(), static_cast<ptrdiff_t>(i),
                       makeItem(i).take());
  return tuple;
}

inline Reference makeIntegers(const int64_t *values, size_t size) {
  return makeTuple(
      size, [&](size_t i) { return Reference(api().newInteger(values[i])); });
}

} // namespace fp8gemm::python

#endif // FP8GEMM_LIB_CAPI_PYTHONAPI_H
