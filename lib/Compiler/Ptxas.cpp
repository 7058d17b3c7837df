//===- Ptxas.cpp - NVIDIA's assembler -------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Ptxas.h"

#include "fp8gemm/Runtime/CudaDriver.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::fp8gemm;
namespace cuda = ::fp8gemm::runtime::cuda;
namespace fs = llvm::sys::fs;

namespace {
/// A temporary folder that goes away with this object.
class Scratch {
public:
  Scratch() : error(fs::createUniqueDirectory("fp8gemm", folder)) {}
  Scratch(const Scratch &) = delete;
  Scratch &operator=(const Scratch &) = delete;
  ~Scratch() {
    if (!folder.empty())
      std::ignore = fs::remove_directories(folder);
  }

  std::string getPath(StringRef name) const {
    return (folder + "/" + name).str();
  }

  std::string read(StringRef name) const {
    auto file = llvm::MemoryBuffer::getFile(getPath(name));
    return file ? (*file)->getBuffer().str() : "";
  }

  /// Runs a program, without a shell. Returns whether it succeeded, and what it
  /// printed or why it could not be run.
  std::pair<bool, std::string> run(ArrayRef<StringRef> command) const {
    if (error)
      return {false, "cannot write a temporary file: " + error.message()};
    std::string log = getPath("log"), failure;
    std::array<std::optional<StringRef>, 3> redirects = {StringRef(), log, log};
    int status = llvm::sys::ExecuteAndWait(
        command[0], command, /*Env=*/std::nullopt, redirects,
        /*SecondsToWait=*/0, /*MemoryLimit=*/0, &failure);
    return {status == 0, read("log") + failure};
  }

  void write(StringRef name, StringRef contents) {
    if (error)
      return;
    llvm::raw_fd_ostream file(getPath(name), error);
    if (error)
      return;
    file << contents;
    file.close();
    error = file.error();
    file.clear_error();
  }

private:
  SmallString<128> folder;
  std::error_code error;
};
} // namespace

/// Where NVIDIA's wheels put ptxas in the folder of Python's `packages`.
static void addPackagePaths(const Twine &packages,
                            SmallVectorImpl<std::string> &paths) {
  for (StringRef package : {"cu13", "cuda_nvcc"})
    paths.push_back((packages + "/nvidia/" + package + "/bin/ptxas").str());
}

/// The same in the Python environment at `prefix`.
static void addWheelPaths(const Twine &prefix,
                          SmallVectorImpl<std::string> &paths) {
  std::error_code error;
  for (fs::directory_iterator entry(prefix + "/lib", error), end;
       !error && entry != end; entry.increment(error))
    if (llvm::sys::path::filename(entry->path()).starts_with("python3"))
      addPackagePaths(entry->path() + "/site-packages", paths);
}

static SmallVector<std::string> listUsualPaths() {
  using llvm::sys::Process;
  SmallVector<std::string> paths;
  if (std::optional<std::string> home = Process::GetEnv("CUDA_HOME"))
    paths.push_back(*home + "/bin/ptxas");
  if (llvm::ErrorOr<std::string> onPath = llvm::sys::findProgramByName("ptxas"))
    paths.push_back(*onPath);
  for (StringRef variable : {"VIRTUAL_ENV", "CONDA_PREFIX"})
    if (std::optional<std::string> prefix = Process::GetEnv(variable))
      addWheelPaths(*prefix, paths);
  // A wheel's tools are in fp8gemm/bin, and utils/build.sh leaves an
  // environment beside build/bin.
  std::string tool = fs::getMainExecutable(nullptr, nullptr);
  addPackagePaths(llvm::sys::path::parent_path(tool) + "/../..", paths);
  addWheelPaths(llvm::sys::path::parent_path(tool) + "/../../.venv", paths);
  paths.push_back("/usr/local/cuda/bin/ptxas");
  return paths;
}

/// Versions are major * 10 + minor.
static std::string spell(int version) {
  return llvm::formatv("{0}.{1}", version / 10, version % 10);
}

llvm::Expected<Ptxas> Ptxas::open(StringRef path, const Target &target) {
  auto [ran, output] = Scratch().run({path, "--version"});
  SmallVector<StringRef> parts;
  int major = 0, minor = 0;
  if (!ran ||
      !llvm::Regex("release ([0-9]{1,3})\\.([0-9]{1,3})[^\n]*")
           .match(output, &parts) ||
      !llvm::to_integer(parts[1], major, 10) ||
      !llvm::to_integer(parts[2], minor, 10))
    return llvm::createStringError(
        "'" + path + "' does not run as ptxas: " + StringRef(output).trim());
  Ptxas ptxas;
  ptxas.path = path;
  ptxas.release = parts[0];
  ptxas.version = major * 10 + std::min(minor, 9);
  ptxas.target = &target;
  if (ptxas.version < target.minPtxasVersion)
    return llvm::createStringError("'" + path + "' is version " +
                                   spell(ptxas.version) + ", but " +
                                   target.name + " needs ptxas " +
                                   spell(target.minPtxasVersion) + " or newer");
  return ptxas;
}

FailureOr<Ptxas> Ptxas::find(StringRef path, const Target &target,
                             Location loc) {
  // A driver loads any cubin up to its own major version. One that predates the
  // target is not where the cubin will run.
  int driver = cuda::findDriverVersion();
  bool mayRunHere = driver / 10 >= target.minPtxasVersion / 10;
  std::string advice = llvm::formatv(
      "run `pip install {0}`",
      cuda::getPtxasWheel(mayRunHere ? driver : target.minPtxasVersion));

  std::optional<std::string> firstProblem;
  for (const std::string &candidate :
       path.empty() ? listUsualPaths() : SmallVector<std::string>{path.str()}) {
    if (!fs::can_execute(candidate))
      continue;
    llvm::Expected<Ptxas> ptxas = open(candidate, target);
    if (ptxas && (!mayRunHere || ptxas->version / 10 <= driver / 10))
      return std::move(*ptxas);
    std::string problem =
        ptxas ? llvm::formatv("'{0}' is version {1}, but this machine's CUDA "
                              "{2} driver needs ptxas {3}.x",
                              candidate, spell(ptxas->version), spell(driver),
                              driver / 10)
              : llvm::toString(ptxas.takeError());
    // One that is named may be meant for another machine.
    if (ptxas && !path.empty()) {
      emitWarning(loc) << problem << ": " << advice;
      return std::move(*ptxas);
    }
    firstProblem = firstProblem.value_or(problem);
  }
  if (firstProblem)
    return emitError(loc) << *firstProblem << ": " << advice;
  if (!path.empty())
    return emitError(loc) << "there is no ptxas at '" << path << "'";
  return emitError(loc) << "cannot find ptxas: set CUDA_HOME, put it on PATH, "
                           "give its path, or "
                        << advice;
}

FailureOr<Ptxas::Assembly> Ptxas::assemble(StringRef ptx, Location loc) const {
  Scratch scratch;
  scratch.write("kernels.ptx", ptx);
  auto [ran, log] = scratch.run(
      {path, "--verbose", "--gpu-name", target->name, "--output-file",
       scratch.getPath("kernels.cubin"), scratch.getPath("kernels.ptx")});
  std::string cubin = scratch.read("kernels.cubin");
  if (!ran || cubin.empty())
    return emitError(loc) << "ptxas failed: " << StringRef(log).trim();

  // C7508 is an ignored setmaxnreg, and C7510 to C7519 are about WGMMA.
  llvm::Regex slowCode(
      "\\(C75(08|1[0-9])\\)|[1-9][0-9]* bytes (stack frame|spill)");
  Assembly assembly{std::move(cubin), {}, {}};
  // The line before a kernel's figures ends with its name.
  StringRef previous;
  for (StringRef line : llvm::split(log, '\n')) {
    if (slowCode.match(line)) {
      assembly.complaints.emplace_back(line.trim());
      if (int64_t bytes = 0;
          line.contains("bytes spill") &&
          llvm::to_integer(line.trim().split(' ').first, bytes))
        assembly.spilling.emplace_back(previous.rsplit(' ').second, bytes);
    }
    previous = line;
  }
  return assembly;
}
