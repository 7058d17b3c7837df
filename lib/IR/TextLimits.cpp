//===- TextLimits.cpp - Refuse text that MLIR's parser cannot take --------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/TextLimits.h"

#include "fp8gemm/IR/Ops.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fp8gemm;

/// The parser recurses, and would overflow the stack of a thread.
static constexpr int kMaxDepth = 256;
/// The parser makes room for all results up to the one that `%x#n` names.
static constexpr size_t kMaxResultDigits = 5;

/// MLIR also recurses through aliases, and through the terms of an affine
/// expression or a shape.
static constexpr int kMaxChain = 1024;
/// A function in NVVM with all its variants has about 100,000.
static constexpr int kMaxDefinitions = 250'000;
/// Limits on ops apply only once all are parsed, so these bound the wait for
/// their errors. A function with one matmul has about 100 tokens.
static constexpr int kMaxTokensToCompile = 250'000, kMaxProblems = 16'384;
/// A long number takes the parser minutes, or crashes it. Any f64 fits in this.
static constexpr int kMaxDigits = 512;

static bool isNameChar(char c) {
  return llvm::isAlnum(c) || c == '_' || c == '$' || c == '.';
}

/// The name that `text` starts with, with its `%`, `#` or `!`.
static StringRef takeName(StringRef text) {
  return text.take_front(
      text.find_if_not([](char c) { return isNameChar(c) || c == '-'; }, 1));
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

/// Counts what the parser's time grows with.
class Counts {
public:
  explicit Counts(SourceKind kind) : kind(kind) {}

  /// `text` starts within `brackets`, at the next character that is in no
  /// string or comment. Gives whether all is still within the limits.
  bool visit(StringRef text, int brackets) {
    char c = text.front();
    bool startsWord = !std::exchange(inWord, isNameChar(c)) && inWord;
    if (startsWord)
      visitWord(text, brackets);
    tokens += startsWord || StringRef("\"([{<").contains(c) ? 1 : 0;
    digits = inNumber && llvm::isHexDigit(c) ? digits + 1 : 0;
    if (c == '%' && startsDefinition(text)) {
      ++definitions;
      epilogueOps += epilogueBrackets && brackets > *epilogueBrackets ? 1 : 0;
    }
    if (c == '"')
      countProblem(text.drop_front());
    return findExcess().first == nullptr;
  }

  std::string getComplaint() const {
    auto [format, limit] = findExcess();
    return llvm::formatv(format, limit).str() +
           (hasTooManyTokens() ? kAdviceToSplit.data() : "");
  }

private:
  void visitWord(StringRef text, int brackets) {
    inNumber = llvm::isDigit(text.front());
    countProblem(text);
    if (epilogueBrackets && brackets <= *epilogueBrackets)
      epilogueBrackets.reset();
    if (text.consume_front("epilogue") && text.ltrim().starts_with("{")) {
      epilogueBrackets = brackets;
      epilogueOps = 0;
    }
  }

  void countProblem(StringRef text) {
    if (text.consume_front("fp8gemm."))
      problems +=
          llvm::is_contained({"matmul", "quantize", "pack_scales", "compress"},
                             text.take_while(isNameChar))
              ? 1
              : 0;
  }

  bool hasTooManyTokens() const {
    return kind == SourceKind::FunctionsToCompile &&
           tokens > kMaxTokensToCompile;
  }

  std::pair<const char *, size_t> findExcess() const {
    if (hasTooManyTokens())
      return {" is past the {0} tokens that an input to compile may have",
              kMaxTokensToCompile};
    if (digits > kMaxDigits)
      return {" has a number of more than {0} digits", kMaxDigits};
    if (definitions > kMaxDefinitions)
      return {" is past the {0} values that an input may define",
              kMaxDefinitions};
    if (problems > kMaxProblems)
      return {" is past the {0} problem-level ops that an input may hold",
              kMaxProblems};
    // Nearer to the limit, the verifier says more.
    if (epilogueOps > 8 * kMaxEpilogueOps)
      return {" is far past the {0} ops that an epilogue may have",
              kMaxEpilogueOps};
    return {};
  }

  SourceKind kind;
  bool inWord = false, inNumber = false;
  int tokens = 0, digits = 0, definitions = 0, problems = 0;
  std::optional<int> epilogueBrackets;
  size_t epilogueOps = 0;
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

llvm::Error fp8gemm::checkText(StringRef text, SourceKind kind) {
  auto refuse = [&](size_t offset, const Twine &complaint) {
    return llvm::createStringError(
        "line " + Twine(text.take_front(offset).count('\n') + 1) + complaint);
  };
  int depth = 0, terms = 0;
  Counts counts(kind);
  AliasDepths aliases;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!counts.visit(text.drop_front(i), depth))
      return refuse(i, counts.getComplaint());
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
