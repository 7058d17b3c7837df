//===- Source.cpp - Input on its way to MLIR's parser ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Source.h"

#include "mlir/Bytecode/BytecodeReader.h"

using namespace mlir;

static constexpr size_t kMaxBytes = size_t{256} << 20;
/// The parser recurses, and would overflow the stack of a thread.
static constexpr int kMaxDepth = 256;

/// The offset of the first bracket that is nested too deeply, if one is.
static std::optional<size_t> findDeepBracket(StringRef text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    StringRef rest = text.drop_front(i);
    if (rest.starts_with("//")) {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (text[i] == '"') {
      for (++i; i < text.size() && text[i] != '"'; ++i)
        i += text[i] == '\\' ? 1 : 0;
    } else if (rest.starts_with("->") || rest.starts_with("<=") ||
               rest.starts_with(">=")) {
      ++i;
    } else if (StringRef("([{<").contains(text[i]) && ++depth > kMaxDepth) {
      return i;
    } else if (StringRef(")]}>").contains(text[i])) {
      depth = std::max(depth - 1, 0);
    }
  }
  return std::nullopt;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::prepareSource(llvm::MemoryBufferRef input) {
  StringRef text = input.getBuffer();
  if (text.size() > kMaxBytes)
    return llvm::createStringError("the input has " + Twine(text.size()) +
                                   " bytes, but may have at most " +
                                   Twine(kMaxBytes));
  text.consume_front("\xEF\xBB\xBF");
  if (std::optional<size_t> offset =
          isBytecode(input) ? std::nullopt : findDeepBracket(text))
    return llvm::createStringError(
        "line " + Twine(text.take_front(*offset).count('\n') + 1) +
        " nests brackets more than " + Twine(kMaxDepth) + " deep");
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              input.getBufferIdentifier());
}
