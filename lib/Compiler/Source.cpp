//===- Source.cpp - Input on its way to MLIR's parser ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Source.h"

#include "fp8gemm/IR/TextLimits.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

static constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";
/// Bytecode's resources are read in place, and expect a mapped file.
static constexpr size_t kPageBytes = 4096;

/// The parser would only say that it lacks the dialect.
static bool holdsStablehlo(StringRef text) {
  return llvm::any_of(llvm::split(text, '\n'), [](StringRef line) {
    return line.split("//").first.contains("= stablehlo.");
  });
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::prepareSource(llvm::MemoryBufferRef input) {
  StringRef bytes = input.getBuffer();
  if (llvm::Error refusal =
          isBytecode(input) ? checkInputSize(bytes.size()) : checkText(bytes))
    return refusal;
  if (!isBytecode(input) && holdsStablehlo(bytes))
    return llvm::createStringError("this is StableHLO, and fp8gemm takes "
                                   "linalg: convert it with `iree-opt "
                                   "--iree-stablehlo-input-transformation-"
                                   "pipeline`, as docs/guides/mlir.md shows");
  bytes.consume_front(kByteOrderMark);
  auto copy = llvm::WritableMemoryBuffer::getNewUninitMemBuffer(
      bytes.size(), input.getBufferIdentifier(), llvm::Align(kPageBytes));
  if (!copy)
    return llvm::createStringError("there is no memory for the input");
  llvm::copy(bytes, copy->getBufferStart());
  return copy;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::readSource(StringRef path) {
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
  SmallVector<char, 0> bytes;
  bytes.resize_for_overwrite(kMaxInputBytes + 1);
  size_t size = 0;
  for (size_t count = 1; count != 0 && size < bytes.size(); size += count)
    if (llvm::Error error =
            fs::readNativeFile(*file, MutableArrayRef(bytes).drop_front(size))
                .moveInto(count))
      return refuse(std::move(error));
  return prepareSource({StringRef(bytes.data(), size), name});
}
