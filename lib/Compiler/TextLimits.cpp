//===- TextLimits.cpp - Refuse text that MLIR's parser cannot take --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SourceChecks.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;

/// The parser recurses, and would overflow the stack of a thread.
static constexpr int kMaxDepth = 256;
/// The parser makes room for all results up to the one that `%x#n` names.
static constexpr size_t kMaxResultDigits = 5;

/// MLIR also recurses through aliases, and through the terms of an affine
/// expression or a shape.
static constexpr int kMaxChain = 1024;
/// Limits on ops apply only once all are parsed, so this bounds the wait for
/// their errors. A function in NVVM with all its variants has about 100,000.
static constexpr int kMaxDefinitions = 250'000;

/// The name that `text` starts with, with its `%`, `#` or `!`.
static StringRef takeName(StringRef text) {
  return text.take_front(text.find_if_not(
      [](char c) { return llvm::isAlnum(c) || StringRef("_$.-").contains(c); },
      1));
}

static bool startsDefinition(StringRef text) {
  return text.drop_front(takeName(text).size()).ltrim().starts_with("=");
}

namespace {
/// How deep each alias nests, with those that it names.
class AliasDepths {
public:
  /// `text` starts at a `#` or `!` within `brackets`. Gives the depth that it
  /// brings to the alias that was defined last.
  int visit(StringRef text, int brackets) {
    StringRef name = takeName(text);
    if (brackets == 0 && startsDefinition(text)) {
      last = name;
      return 0;
    }
    if (name == last)
      return 0;
    int depth = depths.lookup(name) + brackets + 1;
    depths[last] = std::max(depths.lookup(last), depth);
    return depth;
  }

private:
  llvm::StringMap<int> depths;
  StringRef last;
};
} // namespace

/// Whether an affine operator, or the `x` after a shape's size, ends at `i`.
static bool endsOperator(StringRef text, size_t i) {
  StringRef head = text.take_front(i + 1);
  if (text[i] == 'x')
    return i > 0 && (llvm::isDigit(text[i - 1]) || text[i - 1] == '?');
  return StringRef("+-*").contains(text[i]) || head.ends_with("mod") ||
         head.ends_with("div");
}

/// The lexer also ends a string at an error in it, and the parser may go on.
static size_t findEndOfString(StringRef text, size_t quote) {
  size_t i = quote + 1;
  for (; i < text.size(); ++i) {
    char c = text[i];
    if (c == '"' || c == '\n' || c == '\v' || c == '\f')
      break;
    if (c != '\\')
      continue;
    StringRef escape = text.substr(i + 1, 2);
    if (escape.size() < 2 || (!StringRef("\"\\nt").contains(escape[0]) &&
                              !llvm::all_of(escape, llvm::isHexDigit)))
      break;
    ++i;
  }
  return i;
}

llvm::Error fp8gemm::checkText(StringRef text) {
  auto refuse = [&](size_t offset, const Twine &complaint) {
    return llvm::createStringError(
        "line " + Twine(text.take_front(offset).count('\n') + 1) + complaint);
  };
  int depth = 0, terms = 0, definitions = 0;
  AliasDepths aliases;
  for (size_t i = 0; i < text.size(); ++i) {
    if ((text[i] == '#' || text[i] == '!') &&
        aliases.visit(text.drop_front(i), depth) > kMaxChain)
      return refuse(i,
                    " nests aliases more than " + Twine(kMaxChain) + " deep");
    terms =
        StringRef(",:=").contains(text[i]) ? 0 : terms + endsOperator(text, i);
    if (terms > kMaxChain)
      return refuse(i, " has an expression or a shape of more than " +
                           Twine(kMaxChain) + " terms");

    char next = i + 1 < text.size() ? text[i + 1] : '\0';
    switch (text[i]) {
    case '/':
      while (next == '/' && i < text.size() && text[i] != '\n' &&
             text[i] != '\r')
        ++i;
      break;
    case '"':
      i = findEndOfString(text, i);
      break;
    case '%':
      if (startsDefinition(text.drop_front(i)) &&
          ++definitions > kMaxDefinitions)
        return refuse(i, " is past the " + Twine(kMaxDefinitions) +
                             " values that an input may define");
      break;
    case '#':
      if (text.substr(i + 1).take_while(llvm::isDigit).size() >
          kMaxResultDigits)
        return refuse(i, " numbers a result with more than " +
                             Twine(kMaxResultDigits) + " digits");
      break;
    case '-':
      i += next == '>' ? 1 : 0;
      break;
    case '(':
    case '[':
    case '{':
    case '<':
      // MLIR 22 asks for the width of an index here, and crashes.
      if (text.take_front(i + 1).ends_with("array<") &&
          text.drop_front(i + 1).ltrim().starts_with("index"))
        return refuse(i, " has an array of index: use i64");
      if ((text[i] != '<' || next != '=') && ++depth > kMaxDepth)
        return refuse(i, " nests brackets more than " + Twine(kMaxDepth) +
                             " deep");
      break;
    case ')':
    case ']':
    case '}':
    case '>':
      if (text[i] != '>' || next != '=')
        depth = std::max(depth - 1, 0);
      break;
    default:
      break;
    }
  }
  return llvm::Error::success();
}
