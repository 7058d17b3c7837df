//===- Python.cpp - Plans as built-in functions of Python -----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A call through ctypes costs more than the rest of a launch. These functions
// serve python/fp8gemm/_ops/_plans.py, and are not a public API.
//
//===----------------------------------------------------------------------===//

#include "PythonPlan.h"

#include <exception>
#include <iterator>
#include <stdexcept>
#include <tuple>

using namespace fp8gemm::python;

template <typename T>
static T &unwrap(Object *capsule) {
  return *static_cast<T *>(check(api().openCapsule(capsule, nullptr)));
}

template <typename T>
static Reference wrap(std::unique_ptr<T> value) {
  Reference capsule(api().newCapsule(value.get(), nullptr, [](Object *self) {
    delete static_cast<T *>(api().openCapsule(self, nullptr));
  }));
  std::ignore = value.release();
  return capsule;
}

template <typename Objects>
static Reference makeTupleOf(const Objects &objects) {
  return makeTuple(objects.size(),
                   [&](size_t i) { return Reference::to(objects[i]); });
}

/// read(name, arguments) gives the key, the words, the values and the tensors,
/// or None.
static Reference readCall(const Reader &reader, Object *const *given) {
  Arguments arguments(reader);
  if (!arguments.read(given[0], given[1]))
    return {};
  return Reference(api().build(
      "LOOO", static_cast<long long>(arguments.getKey()),
      makeIntegers(arguments.words.begin(), arguments.words.size()).get(),
      makeTupleOf(arguments.values).get(),
      makeTupleOf(arguments.objects).get()));
}

/// parse(plan, number of tensors) gives a capsule.
static Reference parse(const Reader &, Object *const *given) {
  return wrap(std::make_unique<Plan>(given[0], toInteger(given[1])));
}

/// repeat(name, arguments, known, settings, wait) gives the result, or None.
/// `known` has for each key a tuple of tuples that start with a capsule. Unless
/// `wait` is None, it gets the tensors before anything reads their memory.
static Reference repeat(const Reader &reader, Object *const *given) {
  Object *tuple = given[1], *settings = given[3], *wait = given[4];
  Arguments arguments(reader);
  if (!arguments.read(given[0], tuple))
    return {};
  Reference key(api().newInteger(arguments.getKey()));
  Object *found = api().findInDictionary(given[2], key.get());
  if (!found)
    return {};
  // Another thread may drop them from `known` during a launch.
  Reference entries = Reference::to(found);
  Items items(found);
  for (size_t i = 0; i < items.size(); ++i) {
    const Plan &plan = unwrap<Plan>(Items(items[i])[0]);
    if (!plan.fits(arguments, settings))
      continue;
    if (wait != api().none)
      call(wait, makeTupleOf(arguments.objects).get());
    if (Reference result = plan.run(reader, arguments, tuple); result.get())
      return result;
  }
  return {};
}

/// Gives Python a new reference, or null with an exception set.
template <typename Body>
static Object *runForPython(const Body &body) try {
  Reference result = body();
  return (result.get() ? std::move(result) : Reference::to(api().none)).take();
} catch (const Raised &) {
  return nullptr;
} catch (const std::exception &error) {
  api().setError(*api().runtimeError, error.what());
  return nullptr;
}

template <Reference (*Body)(const Reader &, Object *const *), ptrdiff_t Count>
static Object *builtIn(Object *self, Object *const *given, ptrdiff_t count) {
  return runForPython([&] {
    if (count != Count)
      throw std::runtime_error("the number of arguments is wrong");
    return Body(unwrap<Reader>(self), given);
  });
}

/// Gives the functions above, for a `Reader` of these arguments. The caller
/// holds the interpreter's lock.
extern "C" [[gnu::visibility("default")]] void *
fp8gemmPlansForPython(Object *kinds, Object *exchange, Object *example) {
  static constexpr Method kMethods[] = {
      {"read", builtIn<readCall, 2>, kFastCall, nullptr},
      {"parse", builtIn<parse, 2>, kFastCall, nullptr},
      {"repeat", builtIn<repeat, 5>, kFastCall, nullptr}};
  if (!api().isComplete)
    return nullptr;
  return runForPython([&] {
    Reference reader = wrap(std::make_unique<Reader>(kinds, exchange, example));
    return makeTuple(std::size(kMethods), [&](size_t i) {
      return Reference(api().newFunction(&kMethods[i], reader.get(), nullptr));
    });
  });
}
