//===- TextLimits.cpp - Caps on what MLIR's parser gets -------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/IR/TextLimits.h"

using namespace mlir;

/// The parser recurses, and would overflow the stack of a thread.
static constexpr int kMaxDepth = 256;

llvm::Error fp8gemm::checkInputSize(size_t bytes) {
  if (bytes <= kMaxInputBytes)
    return llvm::Error::success();
  return llvm::createStringError("the input may have at most " +
                                 Twine(kMaxInputBytes >> 20) + " MiB");
}

llvm::Error fp8gemm::checkText(StringRef text) {
  if (llvm::Error refusal = checkInputSize(text.size()))
    return refusal;
  int depth = 0;
  bool inString = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char c = text[i];
    StringRef pair = text.substr(i, 2);
    if (inString) {
      inString = c != '"' && c != '\n';
      i += c == '\\' ? 1 : 0;
    } else if (c == '"') {
      inString = true;
    } else if (pair == "//") {
      i = std::min(text.find_first_of("\r\n", i), text.size());
    } else if (pair == "->" || pair == "<=" || pair == ">=") {
      ++i;
    } else if (StringRef(")]}>").contains(c)) {
      depth = std::max(depth - 1, 0);
    } else if (StringRef("([{<").contains(c) && ++depth > kMaxDepth) {
      return llvm::createStringError(
          "line " + Twine(text.take_front(i).count('\n') + 1) +
          " nests brackets more than " + Twine(kMaxDepth) + " deep");
    }
  }
  return llvm::Error::success();
}
