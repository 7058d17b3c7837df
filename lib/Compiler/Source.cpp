//===- Source.cpp - Input on its way to MLIR's parser ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

using namespace mlir;

static constexpr size_t kMaxBytes = size_t{256} << 20;
/// The parser recurses, and would overflow the stack of a thread.
static constexpr int kMaxDepth = 256;
static constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";
/// The parser makes room for all results up to the one that `%x#n` names.
static constexpr size_t kMaxResultDigits = 5;

/// MLIR also recurses through aliases, and through the terms of an affine
/// expression or a shape.
static constexpr int kMaxChain = 1024;

namespace {
/// How deep each alias nests, with those that it names.
class AliasDepths {
public:
  /// `text` starts at a `#` or `!` within `brackets`. Gives the depth that it
  /// brings to the alias that was defined last.
  int visit(StringRef text, int brackets) {
    StringRef name = text.take_front(text.find_if_not(
        [](char c) {
          return llvm::isAlnum(c) || StringRef("_$.-").contains(c);
        },
        1));
    if (brackets == 0 &&
        text.drop_front(name.size()).ltrim().starts_with("=")) {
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

/// Refuses what would crash the parser, or exhaust its stack or memory.
static llvm::Error checkText(StringRef text) {
  auto refuse = [&](size_t offset, const Twine &complaint) {
    return llvm::createStringError(
        "line " + Twine(text.take_front(offset).count('\n') + 1) + complaint);
  };
  int depth = 0, terms = 0;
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

static llvm::Error checkLimits(llvm::MemoryBufferRef input) {
  StringRef text = input.getBuffer();
  if (text.size() > kMaxBytes)
    return llvm::createStringError("the input may have at most " +
                                   Twine(kMaxBytes >> 20) + " MiB");
  return isBytecode(input) ? llvm::Error::success() : checkText(text);
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::prepareSource(llvm::MemoryBufferRef input) {
  if (llvm::Error refusal = checkLimits(input))
    return refusal;
  StringRef text = input.getBuffer();
  text.consume_front(kByteOrderMark);
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              input.getBufferIdentifier());
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::readSource(StringRef path) {
  namespace fs = llvm::sys::fs;
  bool isStdin = path == "-";
  StringRef name = isStdin ? "<stdin>" : path;
  auto refuse = [&](llvm::Error error) {
    return llvm::createStringError("cannot open input file '" + name +
                                   "': " + llvm::toString(std::move(error)));
  };
  llvm::Expected<fs::file_t> file =
      isStdin ? fs::getStdinHandle() : fs::openNativeFileForRead(path);
  if (!file)
    return refuse(file.takeError());
  llvm::scope_exit close([&] {
    if (!isStdin)
      std::ignore = fs::closeFile(*file);
  });

  // Only the pages that are filled take memory.
  SmallVector<char, 0> text;
  text.resize_for_overwrite(kMaxBytes + 1);
  size_t size = 0;
  for (size_t count = 1; count != 0 && size < text.size(); size += count)
    if (llvm::Error error =
            fs::readNativeFile(*file, MutableArrayRef(text).drop_front(size))
                .moveInto(count))
      return refuse(std::move(error));
  text.truncate(size);
  StringRef read(text.data(), size);
  if (llvm::Error refusal = checkLimits({read, name}))
    return refusal;
  if (read.starts_with(kByteOrderMark))
    text.erase(text.begin(), text.begin() + kByteOrderMark.size());
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(text), name);
}
