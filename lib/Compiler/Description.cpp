//===- Description.cpp - The launch description as JSON -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Serialization.h"

#include "fp8gemm/Runtime/LaunchDescription.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;
namespace runtime = ::fp8gemm::runtime;

static json::Value toJson(Attribute attribute) {
  return TypeSwitch<Attribute, json::Value>(attribute)
      .Case([](BoolAttr flag) { return flag.getValue(); })
      .Case([](IntegerAttr number) { return number.getValue().getSExtValue(); })
      .Case([](StringAttr text) {
        return json::isUTF8(text) ? text.str() : json::fixUTF8(text);
      })
      .Case([](ArrayAttr elements) {
        return json::Array(llvm::map_range(elements, toJson));
      })
      .Case([](DictionaryAttr fields) {
        json::Object object;
        for (NamedAttribute field : fields)
          object[field.getName().strref()] = toJson(field.getValue());
        return object;
      })
      .Default([](Attribute) { return nullptr; });
}

/// 64-bit FNV-1a, which the runtime can check without a library.
static std::string hashImage(StringRef image) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : image)
    hash = (hash ^ byte) * 0x100000001b3;
  return llvm::formatv("{0:x-16}", hash);
}

/// The objects in the array `key` of `object`.
static SmallVector<DictionaryAttr> getObjects(Attribute object, StringRef key) {
  auto fields = dyn_cast<DictionaryAttr>(object);
  SmallVector<DictionaryAttr> objects;
  if (auto array = fields ? fields.getAs<ArrayAttr>(key) : nullptr)
    for (Attribute element : array)
      if (auto each = dyn_cast<DictionaryAttr>(element))
        objects.push_back(each);
  return objects;
}

/// The oldest that can say it, so that older runtimes load all that they can.
static int getVersion(ArrayAttr functions) {
  WalkResult result = functions.walk([](DictionaryAttr object) {
    auto type = object.getAs<StringAttr>("type");
    return object.contains("constants") ||
                   (type && (type == "number" || type == "report"))
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return result.wasInterrupted() ? 2 : 1;
}

static std::string writeJson(const json::Value &described, int version,
                             const mlir::fp8gemm::Target &target,
                             StringRef image, unsigned indentation) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream, indentation);
  out.object([&] {
    out.attribute("format", "fp8gemm-launch");
    out.attribute("version", version);
    out.attribute("target", StringRef(target.name));
    out.attribute("compute_capability", target.computeCapability);
    out.attribute("image_hash", hashImage(image));
    out.attribute("functions", described);
  });
  stream << '\n';
  return text;
}

std::string mlir::fp8gemm::writeDescription(ArrayAttr functions,
                                            const Target &target,
                                            StringRef image) {
  // Indentation takes a third of the text, whose size is limited.
  constexpr size_t kMaxIndentedBytes = 4 << 20;
  json::Value described = toJson(functions);
  int version = getVersion(functions);
  std::string text =
      writeJson(described, version, target, image, /*indentation=*/1);
  if (text.size() <= kMaxIndentedBytes)
    return text;
  return writeJson(described, version, target, image, /*indentation=*/0);
}

/// The deepest nesting of calls in any expression within `attribute`.
static size_t getCallDepth(Attribute attribute) {
  int64_t deepest = 0;
  attribute.walk([&](StringAttr text) {
    int64_t depth = 0;
    for (char c : text.getValue()) {
      depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
      deepest = std::max(deepest, depth);
    }
  });
  return deepest;
}

static LogicalResult checkFunction(DictionaryAttr function, Location loc) {
  auto fits = [&](size_t count, size_t limit, StringRef what) {
    if (count > limit)
      emitError(loc) << "the function " << function.get("name") << " needs "
                     << count << " " << what << ", but may have at most "
                     << limit;
    return count <= limit;
  };
  SmallVector<DictionaryAttr> preconditions =
      getObjects(function, "preconditions");
  if (!fits(getObjects(function, "arguments").size() +
                getObjects(function, "constants").size(),
            runtime::kMaxArguments, "arguments") ||
      !fits(preconditions.size(), runtime::kMaxPreconditions, "preconditions"))
    return failure();

  SmallVector<Attribute> expressions = {function.get("operations")};
  for (DictionaryAttr precondition : preconditions)
    expressions.push_back(precondition.get("holds"));
  for (DictionaryAttr variant : getObjects(function, "variants")) {
    expressions.push_back(variant);
    if (!fits(getObjects(variant, "launches").size(), runtime::kMaxLaunches,
              "launches"))
      return failure();
  }
  llvm::erase(expressions, nullptr);
  return success(
      fits(getCallDepth(ArrayAttr::get(loc.getContext(), expressions)),
           runtime::Expression::kMaxDepth, "nested steps to compute a size"));
}

LogicalResult mlir::fp8gemm::checkDescription(ArrayAttr functions,
                                              const Target &target,
                                              Location loc) {
  for (Attribute function : functions)
    if (auto fields = dyn_cast<DictionaryAttr>(function);
        fields && fields.contains("name") && failed(checkFunction(fields, loc)))
      return failure();
  size_t bytes = writeDescription(functions, target, /*image=*/"").size();
  if (bytes > runtime::kMaxDescriptionBytes)
    return emitError(loc) << "the launch description needs " << bytes
                          << " bytes, but may have at most "
                          << runtime::kMaxDescriptionBytes
                          << ": move some functions to another module, or pass "
                             "constants as arguments";
  return success();
}
