//===- JsonReader.cpp - Read JSON against a schema ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "JsonReader.h"

#include "fp8gemm/Runtime/Failure.h"

#include <nlohmann/json.hpp>

namespace fp8gemm::runtime {

/// These bound the memory that a short text can make the parser take.
static constexpr int kMaxNesting = 32;
static constexpr size_t kMaxValues = size_t(1) << 21;

static Status checkLimits(std::string_view text) {
  int depth = 0;
  size_t values = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    if (c == '"') {
      inString = !inString;
    } else if (inString) {
      i += c == '\\';
    } else {
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      values += c == '[' || c == '{' || c == ',';
    }
    if (depth > kMaxNesting)
      return invalidArgument("it is nested more than ", kMaxNesting, " deep");
  }
  if (values > kMaxValues)
    return invalidArgument("it has more than ", kMaxValues, " values");
  return {};
}

Status JsonReader::parse(std::string_view text,
                         const std::function<void(const JsonReader &)> &read) {
  FP8GEMM_TRY(checkLimits(text));
  nlohmann::json root =
      nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (root.is_discarded())
    return invalidArgument("it is not valid JSON");
  Status status;
  read(JsonReader(&root, "", &status));
  return status;
}

void JsonReader::reject(const std::string &complaint) const {
  if (!failed())
    *status = invalidArgument(path.empty() ? "it" : path, " ", complaint);
}

bool JsonReader::expect(bool holds, const char *complaint) const {
  if (!holds)
    reject(complaint);
  return !failed();
}

bool JsonReader::has(const char *key) const {
  return !failed() && value->contains(key);
}

JsonReader JsonReader::operator[](const char *key) const {
  JsonReader member(value, path.empty() ? key : path + "." + key, status);
  if (expect(value->is_object(), "must be an object")) {
    auto found = value->find(key);
    if (member.expect(found != value->end(), "is missing"))
      member.value = &*found;
  }
  return member;
}

std::vector<JsonReader> JsonReader::asArray(size_t maxSize) const {
  std::vector<JsonReader> elements;
  if (!expect(value->is_array(), "must be an array"))
    return elements;
  if (value->size() > maxSize) {
    reject("has " + std::to_string(value->size()) + " entries; the limit is " +
           std::to_string(maxSize));
    return elements;
  }
  elements.reserve(value->size());
  for (const nlohmann::json &element : *value)
    elements.push_back(
        {&element, path + "[" + std::to_string(elements.size()) + "]", status});
  return elements;
}

std::string JsonReader::asString() const {
  if (!expect(value->is_string(), "must be a string"))
    return {};
  auto text = value->get<std::string>();
  // Names and messages end up in C strings.
  expect(text.find('\0') == std::string::npos, "must not hold a zero byte");
  return text;
}

bool JsonReader::asBool() const {
  return expect(value->is_boolean(), "must be true or false") &&
         value->get<bool>();
}

int64_t JsonReader::asInteger(int64_t min, int64_t max) const {
  if (!expect(value->is_number_integer(), "must be an integer"))
    return min;
  auto integer = value->get<int64_t>();
  bool wrapped = value->is_number_unsigned() && integer < 0;
  if (!wrapped && integer >= min && integer <= max)
    return integer;
  reject("must be from " + std::to_string(min) + " to " + std::to_string(max) +
         ", but is " + value->dump());
  return min;
}

int JsonReader::asOneOf(std::initializer_list<int> choices) const {
  int64_t integer = asInteger(0, std::numeric_limits<int>::max());
  std::string list;
  for (int choice : choices) {
    if (choice == integer)
      return choice;
    list += (list.empty() ? "" : ", ") + std::to_string(choice);
  }
  reject("must be one of " + list + ", but is " + std::to_string(integer));
  return *choices.begin();
}

bool JsonReader::isNull() const { return value->is_null(); }

} // namespace fp8gemm::runtime
