//===- JsonReader.h - Read JSON against a schema ----------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_RUNTIME_JSONREADER_H
#define FP8GEMM_LIB_RUNTIME_JSONREADER_H

#include "fp8gemm/Runtime/Status.h"

#include <nlohmann/json_fwd.hpp>

#include <functional>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace fp8gemm::runtime {

/// A value in a JSON document. The first value that is not what its reader
/// asked for fails the whole document; from then on, reads give harmless
/// defaults, so that callers need not check each one.
class JsonReader {
public:
  /// Calls `read` on the root of `text`, and returns the first failure.
  static Status parse(std::string_view text,
                      const std::function<void(const JsonReader &)> &read);

  bool has(const char *key) const;
  JsonReader operator[](const char *key) const;
  std::vector<JsonReader>
  asArray(size_t maxSize = std::numeric_limits<size_t>::max()) const;
  std::string asString() const;
  bool asBool() const;
  int64_t asInteger(int64_t min, int64_t max) const;
  int asOneOf(std::initializer_list<int> choices) const;
  bool isNull() const;

  /// Fails the document with this value's path, followed by `complaint`.
  void reject(const std::string &complaint) const;

private:
  JsonReader(const nlohmann::json *value, std::string path, Status *status)
      : value(value), path(std::move(path)), status(status) {}

  bool failed() const { return !status->ok(); }
  /// True if the document is still sound and `holds`.
  bool expect(bool holds, const char *complaint) const;

  const nlohmann::json *value;
  std::string path;
  Status *status;
};

} // namespace fp8gemm::runtime

#endif // FP8GEMM_LIB_RUNTIME_JSONREADER_H
