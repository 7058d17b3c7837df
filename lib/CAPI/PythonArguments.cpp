//===- PythonArguments.cpp - Read the arguments of an eager call ----------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
// A tensor is read through its public attributes. DLPack's C exchange gives
// most of them at once, but PyTorch 2.7 lacks it.
//
//===----------------------------------------------------------------------===//

#include "PythonArguments.h"

#include "TorchApi.h"

#include <algorithm>
#include <stdexcept>

using namespace fp8gemm::runtime;

namespace fp8gemm::python {

namespace {

/// DLTensor.
struct DLPackTensor {
  char *data;
  int32_t deviceType, deviceIndex;
  int32_t rank;
  uint8_t typeCode, bits;
  uint16_t lanes;
  const int64_t *sizes, *strides;
  uint64_t byteOffset;
};

} // namespace

/// DLPackExchangeAPI of major version 1.
struct DLPackExchange {
  uint32_t majorVersion, minorVersion;
  void *previous, *allocate, *exportManaged, *importManaged;
  /// May be null. It gives 0, or sets an exception.
  int (*view)(void *object, DLPackTensor *);
};

Reader::Reader(Object *kinds, Object *exchange, Object *example)
    : kinds(Reference::to(kinds)), dataPtr(example, "data_ptr"),
      isNeg(example, "is_neg"), storageOffset(example, "storage_offset"),
      stride(example, "stride"), untypedStorage(example, "untyped_storage"),
      exampleStorage(untypedStorage(example)),
      nbytes(exampleStorage.get(), "nbytes") {
  if (!torch().isComplete)
    throw std::runtime_error("this PyTorch lacks its stable C interface");
  if (exchange == api().none)
    return;
  const auto *offered = static_cast<const DLPackExchange *>(
      check(api().openCapsule(exchange, "dlpack_exchange_api")));
  if (offered->majorVersion == 1 && offered->view)
    this->exchange = offered;
}

/// The full checks of a call will say what is wrong with a tensor.
static void forgetErrorOfTensor() {
  if (!api().errorMatches(*api().exception))
    throw Raised();
  api().clearError();
}

static DLPackTensor view(const DLPackExchange &exchange, Object *object) {
  DLPackTensor viewed = {};
  if (exchange.view(object, &viewed) != 0)
    throw Raised();
  return viewed;
}

std::optional<void *> Reader::readAddress(Object *tensor) const try {
  if (exchange) {
    DLPackTensor viewed = view(*exchange, tensor);
    return viewed.data + viewed.byteOffset;
  }
  void *address = api().toPointer(dataPtr(tensor).get());
  if (!address && api().pendingError())
    throw Raised();
  return address;
} catch (const Raised &) {
  forgetErrorOfTensor();
  return std::nullopt;
}

Arguments::~Arguments() {
  for (Object *object : kept)
    api().release(object);
}

bool Arguments::read(Object *name, Object *arguments) {
  values.append(name);
  Items items(arguments);
  for (size_t i = 0; i < items.size(); ++i) {
    if (!add(items[i]))
      return false;
    if (i < 2)
      (i == 0 ? firstWeight : endOfWeights) = objects.size();
  }
  try {
    auto needsGradient = [&](Object *object) {
      return getAttribute(object, reader.requiresGrad.get()).get() !=
             api().falseValue;
    };
    if (objects.size() == 0 ||
        (torch().isGradEnabled() &&
         std::any_of(objects.begin(), objects.end(), needsGradient)))
      return false;
    return std::all_of(objects.begin(), objects.end(), [&](Object *object) {
      return hasRoom() && addTensor(object);
    });
  } catch (const Raised &) {
    forgetErrorOfTensor();
    return false;
  }
}

int64_t Arguments::getKey() const {
  const Tensor &first = tensors[0];
  uint64_t key = first.rank > 0 ? first.sizes[first.rank - 1] : 0;
  auto mix = [&](uint64_t word) { key = key * 1000003 + word; };
  mix(words.size());
  for (size_t i = firstWeight; i < endOfWeights; ++i)
    for (int64_t d = 0; d < tensors[i].rank; ++d)
      mix(tensors[i].sizes[d]);
  return static_cast<int64_t>(key);
}

/// For all that one value or tensor adds. It also ends a list that holds
/// itself.
bool Arguments::hasRoom() const {
  constexpr size_t kMost = 4;
  return words.room() >= kMost && values.room() >= kMost &&
         kept.room() >= kMost;
}

bool Arguments::add(Object *value) {
  if (!hasRoom())
    return false;
  const Interpreter &python = api();
  if (value == python.none || value == python.falseValue ||
      value == python.trueValue) {
    words.append(reinterpret_cast<intptr_t>(value));
    return true;
  }
  // `kinds` keeps a class alive, so no other gets its address.
  Object *type = getType(value);
  words.append(reinterpret_cast<intptr_t>(type));
  if (type == python.tupleType)
    return addItems(value);

  Object *kind = python.falseValue;
  if (type != python.integerType && type != python.textType)
    kind = python.findInDictionary(reader.kinds.get(), type);
  if (!kind)
    kind = keep(Reference(python.getItem(reader.kinds.get(), type)));
  if (kind == python.none)
    return false;
  if (kind == python.falseValue) {
    values.append(value);
    return true;
  }
  if (kind != python.trueValue)
    return addItems(keep(call(kind, value)));
  if (objects.room() == 0)
    return false;
  objects.append(value);
  return true;
}

bool Arguments::addItems(Object *tuple) {
  Items items(tuple);
  words.append(static_cast<int64_t>(items.size()));
  for (size_t i = 0; i < items.size(); ++i)
    if (!add(items[i]))
      return false;
  return true;
}

int64_t Arguments::readByExchange(Object *object, Tensor &tensor) {
  DLPackTensor viewed = view(*reader.exchange, object);
  if (viewed.rank > kMaxTensorRank || (viewed.rank > 0 && !viewed.strides))
    return 0;
  tensor.data = viewed.data + viewed.byteOffset;
  tensor.rank = viewed.rank;
  for (int d = 0; d < viewed.rank; ++d) {
    tensor.sizes[d] = viewed.sizes[d];
    tensor.strides[d] = viewed.strides[d];
  }
  words.append(int64_t(viewed.deviceType) << 32 | uint32_t(viewed.deviceIndex));
  words.append(int64_t(viewed.lanes) << 16 | viewed.bits << 8 |
               viewed.typeCode);
  return viewed.bits * viewed.lanes / 8;
}

int64_t Arguments::readByAttributes(Object *object, Tensor &tensor) {
  Reference shape = getAttribute(object, reader.shape.get());
  Reference stride = reader.stride(object);
  Items sizes(shape.get()), strides(stride.get());
  std::optional<void *> address = reader.readAddress(object);
  if (sizes.size() > kMaxTensorRank || !address)
    return 0;
  tensor.data = *address;
  tensor.rank = static_cast<int64_t>(sizes.size());
  for (size_t d = 0; d < sizes.size(); ++d) {
    tensor.sizes[d] = toInteger(sizes[d]);
    tensor.strides[d] = toInteger(strides[d]);
  }
  values.append(keep(getAttribute(object, reader.device.get())));
  values.append(keep(getAttribute(object, reader.dtype.get())));
  return toInteger(getAttribute(object, reader.itemsize.get()).get());
}

bool Arguments::addTensor(Object *object) {
  Tensor &tensor = tensors.append();
  int64_t elementBytes = reader.exchange ? readByExchange(object, tensor)
                                         : readByAttributes(object, tensor);
  if (elementBytes == 0)
    return false;
  words.append(tensor.rank);

  if (reader.isNeg(object).get() != api().falseValue)
    return false;

  // A ZeroTensor or a wrapper has a storage of the right size at address 0.
  int64_t offset = toInteger(reader.storageOffset(object).get());
  if (reinterpret_cast<intptr_t>(tensor.data) == offset * elementBytes)
    return false;
  // A storage can be resized under its views.
  int64_t last = offset;
  for (int64_t d = 0; d < tensor.rank; ++d) {
    if (tensor.sizes[d] == 0)
      return false;
    last += (tensor.sizes[d] - 1) * tensor.strides[d];
  }
  Reference storage = reader.untypedStorage(object);
  return getType(storage.get()) == getType(reader.exampleStorage.get()) &&
         (last + 1) * elementBytes <=
             toInteger(reader.nbytes(storage.get()).get());
}

} // namespace fp8gemm::python
