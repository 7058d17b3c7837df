//===- PythonPlan.cpp - Repeat an eager call with other tensors -----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "PythonPlan.h"

#include "TorchApi.h"

#include <algorithm>
#include <stdexcept>

using namespace fp8gemm::runtime;

namespace fp8gemm::python {

static constexpr size_t kMaxSteps = 5, kMaxViews = 48, kMaxResults = 8;
/// The given tensors, their copies, the results and the scratch memory.
static constexpr size_t kMaxBuffers =
    2 * Arguments::kMaxTensors + kMaxResults + 1;
/// As PyTorch's allocator aligns a tensor on a GPU.
static constexpr size_t kScratchAlignment = 512;

static void require(bool holds, const char *message) {
  if (!holds)
    throw std::runtime_error(message);
}

template <typename Visit>
static void forEachIn(Object *object, const char *field, const Visit &visit) {
  Reference tuple = getAttribute(object, field);
  Items items(tuple.get());
  for (size_t i = 0; i < items.size(); ++i)
    visit(items[i]);
}

Expression Plan::parseFormula(Object *text) {
  Expression expression;
  Status status =
      Expression::parse(check(api().toText(text, nullptr)), scope, expression);
  if (!status.ok())
    throw std::runtime_error(status.message());
  return expression;
}

Plan::Layout Plan::parseLayout(Object *layout) {
  Layout parsed;
  auto parse = [&](const char *field, int64_t *values, auto &formulas) {
    int64_t rank = 0;
    forEachIn(layout, field, [&](Object *text) {
      require(rank < kMaxTensorRank, "a plan's layout has too high a rank");
      Expression formula = parseFormula(text);
      values[rank] = formula.constant().value_or(Expression::kVaries);
      if (!formula.constant())
        formulas.emplace_back(rank, std::move(formula));
      ++rank;
    });
    parsed.pattern.rank = rank;
  };
  parse("sizes", parsed.pattern.sizes, parsed.sizes);
  parse("strides", parsed.pattern.strides, parsed.strides);
  return parsed;
}

void Plan::parseStep(Object *views, Object *functions) {
  Step &step = steps.emplace_back();
  size_t numBuffers =
      scope.argumentRanks.size() + copies.size() + results.size() + 1;
  std::vector<Tensor> viewed;
  Items items(views);
  require(items.size() <= kMaxViews, "a plan's step has too many tensors");
  for (size_t i = 0; i < items.size(); ++i) {
    View &view = step.views.emplace_back();
    view.buffer = toInteger(getAttribute(items[i], "buffer").get());
    require(view.buffer < numBuffers, "a plan lacks a view's buffer");
    view.byteOffset = parseFormula(getAttribute(items[i], "offset").get());
    view.layout = parseLayout(getAttribute(items[i], "layout").get());
    viewed.push_back(view.layout.pattern);
  }

  Items handles(functions);
  for (size_t i = 0; i < handles.size(); ++i) {
    const auto &function =
        *static_cast<const Function *>(api().toPointer(handles[i]));
    require(function.description().arguments.size() == viewed.size(),
            "a plan's step has a wrong number of tensors");
    step.variants.emplace_back(function, viewed);
  }
}

Plan::Plan(Object *plan, size_t numTensors)
    : settings(getAttribute(plan, "settings")),
      zero(getAttribute(plan, "zero")), finish(getAttribute(plan, "finish")),
      gpu(static_cast<int32_t>(toInteger(getAttribute(plan, "gpu").get()))) {
  scope.argumentRanks.assign(numTensors, kMaxTensorRank);
  forEachIn(plan, "words",
            [&](Object *word) { words.push_back(toInteger(word)); });
  forEachIn(plan, "values",
            [&](Object *value) { values.push_back(Reference::to(value)); });

  Reference recipe = getAttribute(plan, "recipe");
  forEachIn(recipe.get(), "patterns", [&](Object *layout) {
    patterns.push_back(parseLayout(layout).pattern);
  });
  forEachIn(recipe.get(), "conditions", [&](Object *condition) {
    conditions.push_back(parseFormula(condition));
  });
  forEachIn(recipe.get(), "copies", [&](Object *index) {
    require(copies.emplace_back(toInteger(index)) < numTensors,
            "a plan copies a tensor that it lacks");
  });
  Reference allocators = getAttribute(plan, "allocators");
  forEachIn(recipe.get(), "results", [&](Object *layout) {
    Object *allocate = Items(allocators.get())[results.size()];
    results.push_back({Reference::to(allocate), parseLayout(layout)});
  });
  scratchBytes =
      parseFormula(getAttribute(recipe.get(), "scratch_bytes").get());
  Reference functions = getAttribute(plan, "functions");
  forEachIn(recipe.get(), "steps", [&](Object *views) {
    parseStep(views, Items(functions.get())[steps.size()]);
  });
  require(steps.size() <= kMaxSteps && results.size() <= kMaxResults &&
              copies.size() <= numTensors &&
              numTensors <= Arguments::kMaxTensors,
          "a plan is too long");
  require(gpu < 0 || torchCuda().isComplete,
          "this PyTorch lacks its stable C interface for CUDA");
}

bool Plan::fits(const Arguments &arguments, Object *settings) const {
  if (!std::equal(words.begin(), words.end(), arguments.words.begin(),
                  arguments.words.end()) ||
      !std::equal(values.begin(), values.end(), arguments.values.begin(),
                  arguments.values.end(),
                  [](const Reference &own, Object *value) {
                    return areEqual(own.get(), value);
                  }))
    return false;
  if (!std::equal(arguments.tensors.begin(), arguments.tensors.end(),
                  patterns.begin(), patterns.end(), hasLayoutOf))
    return false;
  Bindings bindings(arguments.tensors.begin(), /*smCount=*/0);
  bool undefined = false;
  for (const Expression &condition : conditions)
    if (!condition.evaluate(bindings, undefined))
      return false;
  return !undefined && areEqual(this->settings.get(), settings);
}

namespace {

/// Lets other threads run while the driver's queue is full or a simulation
/// lasts.
class UnlockedScope {
public:
  UnlockedScope() = default;
  ~UnlockedScope() { api().lock(thread); }
  UnlockedScope(const UnlockedScope &) = delete;
  UnlockedScope &operator=(const UnlockedScope &) = delete;

private:
  void *thread = api().unlock();
};

} // namespace

/// One call. Its stages give false to refuse it.
class Plan::Run {
public:
  Run(const Plan &plan, const Reader &reader, const Arguments &arguments)
      : plan(plan), reader(reader), arguments(arguments),
        bindings(arguments.tensors.begin(), /*smCount=*/0) {
    for (const Tensor &tensor : arguments.tensors)
      buffers.append(tensor.data);
  }

  /// Chooses each step's variant, and its place in the scratch memory.
  bool select() {
    scratchBytes = evaluate(plan.scratchBytes);
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      const Step &step = plan.steps[i];
      Chosen &choice = chosen[i];
      for (const View &view : step.views)
        choice.tensors.append(evaluate(view.layout));
      place(step, choice);
      const Tensor *tensors = choice.tensors.begin();
      auto found = std::find_if(step.variants.begin(), step.variants.end(),
                                [&](const BoundFunction &variant) {
                                  return variant.hasVariantFor(tensors);
                                });
      if (undefined || found == step.variants.end())
        return false;
      choice.variant = &*found;
      if (!found->getWorkspaceBytes(tensors, choice.bytes).ok())
        return false;
      if (choice.bytes == 0)
        continue;
      choice.offset = (scratchBytes + kScratchAlignment - 1) /
                      kScratchAlignment * kScratchAlignment;
      scratchBytes = choice.offset + choice.bytes;
    }
    return true;
  }

  bool allocate() {
    for (size_t index : plan.copies) {
      Reference method = getAttribute(arguments.objects[index], "contiguous");
      if (!addBuffer(copies.emplace_back(call(method.get()))))
        return false;
    }
    for (size_t i = 0; i < plan.results.size(); ++i) {
      Tensor layout = evaluate(plan.results[i].layout);
      results[i] = allocate(plan.results[i].allocate, layout);
      if (!addBuffer(results[i]))
        return false;
      if (plan.zero.get() != api().none)
        call(plan.zero.get(), results[i].get());
    }
    return scratchBytes == 0 || allocateScratch();
  }

  bool launch() {
    void *stream = nullptr;
    if (plan.gpu >= 0 && torchCuda().getStream(plan.gpu, &stream) != 0)
      return false;
    UnlockedScope unlocked;
    for (size_t i = 0; i < plan.steps.size(); ++i) {
      Chosen &choice = chosen[i];
      place(plan.steps[i], choice);
      Workspace workspace;
      if (choice.bytes > 0)
        workspace = {getAddress(buffers.size() - 1, choice.offset),
                     choice.bytes};
      const Tensor *tensors = choice.tensors.begin();
      Status status = choice.variant->launch(tensors, workspace, stream);
      if (status.code() == StatusCode::DeviceError)
        throw std::runtime_error(status.message());
      if (!status.ok())
        return false;
    }
    return true;
  }

  Reference finish(Object *tuple) {
    if (plan.finish.get() == api().none)
      return std::move(results[0]);
    Reference made = makeTuple(plan.results.size(),
                               [&](size_t i) { return std::move(results[i]); });
    return call(plan.finish.get(), tuple, made.get());
  }

private:
  struct Chosen {
    InlineVector<Tensor, kMaxViews> tensors;
    const BoundFunction *variant = nullptr;
    /// Of its workspace in the scratch memory.
    size_t offset = 0, bytes = 0;
  };

  int64_t evaluate(const Expression &formula) {
    return formula.evaluate(bindings, undefined);
  }

  Tensor evaluate(const Layout &layout) {
    Tensor tensor = layout.pattern;
    for (const auto &[dimension, size] : layout.sizes)
      tensor.sizes[dimension] = evaluate(size);
    for (const auto &[dimension, stride] : layout.strides)
      tensor.strides[dimension] = evaluate(stride);
    return tensor;
  }

  /// A buffer that is yet to be allocated will be as aligned as null is.
  void *getAddress(size_t buffer, size_t offset) const {
    if (buffer >= buffers.size())
      return nullptr;
    return static_cast<char *>(buffers[buffer]) + offset;
  }

  void place(const Step &step, Chosen &choice) {
    Tensor *tensor = choice.tensors.begin();
    for (const View &view : step.views)
      tensor++->data = getAddress(view.buffer, evaluate(view.byteOffset));
  }

  static Reference allocate(const Reference &allocator, const Tensor &layout) {
    return call(allocator.get(), makeIntegers(layout.sizes, layout.rank).get(),
                makeIntegers(layout.strides, layout.rank).get());
  }

  /// PyTorch's allocator reuses memory in stream order, so this may be freed
  /// while the kernels run. It needs no Python object, which halves its time.
  bool allocateScratch() {
    int64_t size = static_cast<int64_t>(scratchBytes), stride = 1;
    int32_t type = plan.gpu < 0 ? torch().cpu() : torch().cuda();
    void *tensor = nullptr, *address = nullptr;
    if (torch().allocate(/*rank=*/1, &size, &stride, torch().uint8(), type,
                         plan.gpu, &tensor) != 0)
      return false;
    scratch.reset(tensor);
    return torch().getAddress(tensor, &address) == 0 && buffers.append(address);
  }

  /// A transform such as `torch.func.grad` wraps even a new tensor.
  bool addBuffer(const Reference &tensor) {
    return buffers.append(reader.readAddress(tensor.get()).value_or(nullptr));
  }

  const Plan &plan;
  const Reader &reader;
  const Arguments &arguments;
  Bindings bindings;
  bool undefined = false;
  Chosen chosen[kMaxSteps];
  size_t scratchBytes = 0;
  InlineVector<void *, kMaxBuffers> buffers;
  std::vector<Reference> copies;
  Reference results[kMaxResults];
  std::unique_ptr<void, int32_t (*)(void *)> scratch{nullptr, torch().free};
};

Reference Plan::run(const Reader &reader, const Arguments &arguments,
                    Object *tuple) const {
  Run run(*this, reader, arguments);
  if (!run.select() || !run.allocate() || !run.launch())
    return {};
  return run.finish(tuple);
}

} // namespace fp8gemm::python
