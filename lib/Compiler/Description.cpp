//===- Description.cpp - The launch description as JSON -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Serialization.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

static constexpr int kFormatVersion = 1;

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
static uint64_t hashImage(StringRef image) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : image)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

std::string fp8gemm::writeDescription(ArrayAttr functions, const Target &target,
                                      StringRef image) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  json::OStream out(stream, /*IndentSize=*/1);
  out.object([&] {
    out.attribute("format", "fp8gemm-launch");
    out.attribute("version", kFormatVersion);
    out.attribute("target", StringRef(target.name));
    out.attribute("compute_capability", target.computeCapability);
    out.attribute("image_hash",
                  llvm::formatv("{0:x-16}", hashImage(image)).str());
    out.attribute("functions", toJson(functions));
  });
  stream << '\n';
  return text;
}
