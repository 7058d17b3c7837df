//===- Source.cpp - Input on its way to MLIR's parser ---------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Source.h"

#include "Limits.h"
#include "SourceChecks.h"
#include "fp8gemm/Conversion/Passes.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

static constexpr size_t kMaxBytes = size_t{256} << 20;
/// About twice what the most tokens to compile take.
static constexpr size_t kMaxBytecodeToCompile = size_t{512} << 10;
static constexpr StringLiteral kByteOrderMark = "\xEF\xBB\xBF";

static llvm::Error checkSize(size_t size) {
  if (size <= kMaxBytes)
    return llvm::Error::success();
  return llvm::createStringError("the input may have at most " +
                                 Twine(kMaxBytes >> 20) + " MiB");
}

/// Lowered kernels are far longer than the functions that they came from. They
/// are named at the top of a text, and at the end of bytecode.
static fp8gemm::SourceKind allowKernels(llvm::MemoryBufferRef input,
                                        fp8gemm::SourceKind kind) {
  constexpr size_t kReach = size_t{1} << 20;
  StringRef bytes = input.getBuffer();
  bytes =
      isBytecode(input) ? bytes.take_back(kReach) : bytes.take_front(kReach);
  return bytes.contains(fp8gemm::kKernelModuleName)
             ? fp8gemm::SourceKind::WholeProgram
             : kind;
}

static llvm::Error refuseFile(StringRef name, llvm::Error error) {
  return llvm::createStringError("cannot open input file '" + name +
                                 "': " + llvm::toString(std::move(error)));
}

llvm::Expected<SmallVector<char, 0>> fp8gemm::readWithinLimit(fs::file_t file,
                                                              StringRef name) {
  // Only the pages that are filled take memory.
  SmallVector<char, 0> text;
  text.resize_for_overwrite(kMaxBytes + 1);
  size_t size = 0;
  for (size_t count = 1; count != 0 && size < text.size(); size += count)
    if (llvm::Error error =
            fs::readNativeFile(file, MutableArrayRef(text).drop_front(size))
                .moveInto(count))
      return refuseFile(name, std::move(error));
  if (llvm::Error refusal = checkSize(size))
    return refusal;
  text.truncate(size);
  return text;
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::prepareSource(llvm::MemoryBufferRef input) {
  // A library cannot fork safely, since its host may have other threads.
  if (isBytecode(input))
    return llvm::createStringError("the source must be text, not bytecode: "
                                   "fp8-opt converts one to the other");
  StringRef text = input.getBuffer();
  if (llvm::Error refusal = checkSize(text.size()))
    return refusal;
  if (llvm::Error refusal =
          checkText(text, allowKernels(input, SourceKind::FunctionsToCompile)))
    return refusal;
  text.consume_front(kByteOrderMark);
  return llvm::MemoryBuffer::getMemBufferCopy(text,
                                              input.getBufferIdentifier());
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
fp8gemm::readSource(StringRef path, SourceKind kind,
                    const DialectRegistry &registry) {
  bool isStdin = path == "-";
  StringRef name = isStdin ? "<stdin>" : path;
  llvm::Expected<fs::file_t> file =
      isStdin ? fs::getStdinHandle() : fs::openNativeFileForRead(path);
  if (!file)
    return refuseFile(name, file.takeError());
  llvm::scope_exit close([&] {
    if (!isStdin)
      std::ignore = fs::closeFile(*file);
  });

  SmallVector<char, 0> bytes;
  if (llvm::Error refusal = readWithinLimit(*file, name).moveInto(bytes))
    return refusal;
  auto view = [&] { return StringRef(bytes.data(), bytes.size()); };
  bool wasBytecode = isBytecode({view(), name});
  kind = allowKernels({view(), name}, kind);
  if (wasBytecode && kind == SourceKind::FunctionsToCompile &&
      bytes.size() > kMaxBytecodeToCompile)
    return llvm::createStringError("bytecode to compile may have at most " +
                                   Twine(kMaxBytecodeToCompile >> 10) + " KiB" +
                                   kAdviceToSplit);
  if (wasBytecode)
    if (llvm::Error refusal = convertBytecode(view(), registry).moveInto(bytes))
      return llvm::createStringError(
          "cannot read the bytecode in '" + name +
          "': " + llvm::toString(std::move(refusal)));
  if (llvm::Error refusal = checkText(view(), kind))
    return llvm::createStringError(
        (wasBytecode ? "in the bytecode's text, " : "") +
        llvm::toString(std::move(refusal)));
  if (view().starts_with(kByteOrderMark))
    bytes.erase(bytes.begin(), bytes.begin() + kByteOrderMark.size());
  return std::make_unique<llvm::SmallVectorMemoryBuffer>(std::move(bytes),
                                                         name);
}
