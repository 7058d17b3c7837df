//===- LibFuzzer.cpp - Hands a fuzzer to libFuzzer ------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <random>
#include <string>

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isNameChar(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) || c == '_' || c == '!' ||
         c == '%';
}

namespace {
/// Few changes of bytes leave text that parses, so this changes larger pieces.
class TextMutator {
public:
  TextMutator(std::string_view text, unsigned seed)
      : text(text), random(seed) {}

  std::string mutate() {
    switch (random() % 6) {
    case 0:
      return replace(pickRun(isDigit), pickEdge());
    case 1:
      return replace(pickRun(isNameChar), pickRun(isNameChar));
    case 2:
      return replace(pickGroup(),
                     random() % 4 ? pickGroup() : pickRun(isNameChar));
    case 3: {
      std::string_view group = pickGroup();
      size_t open = std::min(group.find_first_of(kOpening), group.size() - 1);
      return replace(group.substr(open + 1, group.size() - open - 2), "");
    }
    case 4:
      return replace(pickPiece(), "");
    default: {
      std::string_view piece = pickPiece();
      return replace(piece, std::string(piece).append(piece));
    }
    }
  }

private:
  static constexpr std::string_view kOpening = "([{<", kClosing = ")]}>";

  /// A type must change wherever it is spelled, so sometimes all copies do.
  std::string replace(std::string_view from, std::string_view to) {
    std::string result(text);
    if (from.empty() || random() % 2)
      return result.replace(from.data() - text.data(), from.size(), to);
    for (size_t at = 0; (at = result.find(from, at)) != std::string::npos;
         at += to.size())
      result.replace(at, from.size(), to);
    return result;
  }

  /// Near a power of two.
  std::string pickEdge() {
    unsigned power = random() % (random() % 2 ? 10 : 64);
    return std::to_string(
        static_cast<int64_t>((uint64_t{1} << power) + random() % 3 - 1));
  }

  std::string_view pickRun(bool (*isPart)(char)) {
    size_t begin = random() % text.size();
    while (begin < text.size() && !isPart(text[begin]))
      ++begin;
    size_t end = begin;
    while (begin > 0 && isPart(text[begin - 1]))
      --begin;
    while (end < text.size() && isPart(text[end]))
      ++end;
    return text.substr(begin, end - begin);
  }

  /// Brackets, with what is in them and the name in front.
  std::string_view pickGroup() {
    size_t begin = std::min(
        text.find_first_of(kOpening, random() % text.size()), text.size() - 1);
    size_t end = begin + 1;
    for (int depth = 1; depth > 0 && end < text.size(); ++end)
      if (text[end - 1] != '-')
        depth += kOpening.find(text[end]) != kOpening.npos   ? 1
                 : kClosing.find(text[end]) != kClosing.npos ? -1
                                                             : 0;
    while (begin > 0 && (isNameChar(text[begin - 1]) || text[begin - 1] == '.'))
      --begin;
    return text.substr(begin, end - begin);
  }

  /// A line, a list's entry, a modifier or a dimension.
  std::string_view pickPiece() {
    char separator = "\n,,.x"[random() % 5];
    size_t begin =
        std::min(text.find(separator, random() % text.size()), text.size());
    std::string_view ends = separator == '\n'  ? "\n"
                            : separator == ',' ? ",)]}>;\n"
                                               : ". x";
    return text.substr(begin, text.find_first_of(ends, begin + 1) - begin);
  }

  std::string_view text;
  std::minstd_rand random;
};
} // namespace

static std::string_view asText(const uint8_t *data, size_t size) {
  return {reinterpret_cast<const char *>(data), size};
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t maxSize);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                          size_t maxSize, unsigned seed) {
  if (size == 0 || seed % 3 == 0)
    return LLVMFuzzerMutate(data, size, maxSize);
  return TextMutator(asText(data, size), seed)
      .mutate()
      .copy(reinterpret_cast<char *>(data), maxSize);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fp8gemm::fuzz::tryInput(asText(data, size));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
