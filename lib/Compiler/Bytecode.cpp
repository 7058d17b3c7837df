//===- Bytecode.cpp - Read bytecode where a crash does no harm ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "SourceChecks.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Errno.h"

#include <array>
#include <csignal>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace mlir;

/// The child's last byte says what the others are. One that dies sends neither.
static constexpr char kEndsText = '\0', kEndsError = '\1';

/// Makes a fault end this process quietly, and soon.
static void confine(size_t inputBytes) {
  for (int signal :
       {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGPIPE, SIGSEGV, SIGTRAP, SIGXCPU})
    std::signal(signal, SIG_DFL);
  close(STDERR_FILENO);
  auto limit = [](auto resource, rlim_t most) {
    rlimit both = {most, most};
    setrlimit(resource, &both);
  };
  limit(RLIMIT_CORE, 0);
  limit(RLIMIT_CPU, 1 + (inputBytes >> 17));
  // Half of the fixed part is the input's buffer, which is mostly untouched.
  limit(RLIMIT_DATA, (rlim_t{512} << 20) + 128 * inputBytes);
}

/// The reader starts again wherever an attribute or a type nests deep, so its
/// time grows with the square of the depth. Past `tries`, this stops it.
static void limitTries(BytecodeReaderConfig &config, size_t &tries) {
  auto count = [&](DialectBytecodeReader &, StringRef, auto &) {
    if (tries-- == 0)
      _exit(1);
    return success();
  };
  config.attachAttributeCallback(count);
  config.attachTypeCallback(count);
}

static void writeText(StringRef bytecode, const DialectRegistry &registry,
                      raw_ostream &os) {
  // The tool's flags are for its output, and some elide constants or regions.
  llvm::cl::ResetAllOptionOccurrences();
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  // The parser of the text decides on those.
  context.allowUnregisteredDialects();
  std::string complaint;
  context.getDiagEngine().registerHandler([&](Diagnostic &diagnostic) {
    if (complaint.empty())
      complaint = diagnostic.str();
  });
  FallbackAsmResourceMap resources;
  ParserConfig config(&context, /*verifyAfterParse=*/false, &resources);
  size_t tries = 1'000'000 + bytecode.size();
  limitTries(config.getBytecodeReaderConfig(), tries);
  OwningOpRef<Operation *> top = parseSourceString(bytecode, config);
  if (!top) {
    os << (complaint.empty() ? "it is damaged" : complaint) << kEndsError;
    return;
  }
  AsmState state(*top, OpPrintingFlags().printGenericOpForm().enableDebugInfo(),
                 /*locationMap=*/nullptr, &resources);
  top->print(os, state);
  os << kEndsText;
}

llvm::Expected<SmallVector<char, 0>>
fp8gemm::convertBytecode(StringRef bytecode, const DialectRegistry &registry) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0)
    return llvm::errorCodeToError(llvm::errnoAsErrorCode());
  auto [source, sink] = ends;
  pid_t child = fork();
  if (child == 0) {
    close(source);
    confine(bytecode.size());
    llvm::raw_fd_ostream os(sink, /*shouldClose=*/false);
    writeText(bytecode, registry, os);
    os.flush();
    _exit(0);
  }
  std::error_code forkError = llvm::errnoAsErrorCode();
  close(sink);
  llvm::Expected<SmallVector<char, 0>> reply =
      child < 0 ? llvm::errorCodeToError(forkError)
                : readWithinLimit(source, "a pipe");
  // A child that still writes dies of this.
  close(source);
  if (child > 0)
    llvm::sys::RetryAfterSignal(-1, waitpid, child, nullptr, 0);

  if (!reply)
    return reply;
  char last = reply->empty() ? ' ' : reply->pop_back_val();
  if (last == kEndsText)
    return reply;
  return llvm::createStringError(last == kEndsError
                                     ? StringRef(reply->data(), reply->size())
                                     : "it is damaged, or nests too deep");
}
