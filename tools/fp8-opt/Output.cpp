//===- Output.cpp - Write fp8-opt's files, and harm no other --------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Output.h"

#include "fp8gemm/Runtime/LaunchDescription.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <filesystem>

using namespace mlir;
using namespace mlir::fp8gemm;
namespace fs = llvm::sys::fs;
namespace runtime = ::fp8gemm::runtime;
using llvm::createStringError;

static bool isStream(StringRef path) {
  fs::file_status status;
  return path == "-" || path == "/dev/stdout" ||
         (!fs::status(path, status) && fs::is_other(status));
}

/// The absolute path without links. The file need not exist.
static std::string resolve(StringRef path) {
  std::error_code error;
  std::string resolved = std::filesystem::weakly_canonical(
      std::filesystem::absolute(path.str(), error), error);
  return error ? path.str() : resolved;
}

static llvm::Error refuseFile(StringRef path, const Twine &reason) {
  return createStringError("cannot write '" + path + "': " + reason);
}

static std::error_code write(llvm::raw_fd_ostream &os, StringRef contents) {
  os << contents;
  os.flush();
  std::error_code error = os.error();
  os.clear_error();
  return error;
}

static llvm::Error writeStream(const OutputFile &file) {
  std::error_code error;
  llvm::raw_fd_ostream os(file.path, error);
  if (!error)
    error = write(os, file.contents);
  return error ? refuseFile(file.path, error.message())
               : llvm::Error::success();
}

llvm::Error mlir::fp8gemm::writeFiles(ArrayRef<OutputFile> files) {
  if (files.empty())
    return llvm::Error::success();
  const OutputFile &file = files.front();
  if (isStream(file.path)) {
    if (llvm::Error error = writeStream(file))
      return error;
    return writeFiles(files.drop_front());
  }
  if (fs::is_directory(file.path))
    return refuseFile(file.path, "it is a directory");

  std::string path = resolve(file.path);
  llvm::Expected<fs::TempFile> draft = fs::TempFile::create(path + "-%%%%%%");
  if (!draft)
    return refuseFile(file.path, llvm::toString(draft.takeError()));
  llvm::raw_fd_ostream os(draft->FD, /*shouldClose=*/false);
  std::error_code failure = write(os, file.contents);
  if (llvm::Error error = failure ? refuseFile(file.path, failure.message())
                                  : writeFiles(files.drop_front()))
    return llvm::joinErrors(std::move(error), draft->discard());
  if (llvm::Error error = draft->keep(path))
    return refuseFile(file.path, llvm::toString(std::move(error)));
  return llvm::Error::success();
}

/// Why the file at `path` must stay; nothing if a description may replace it.
/// The user who names the path gives up any description that is there.
static std::optional<StringRef> findReasonToKeep(StringRef path, bool isNamed,
                                                 StringRef imagePath,
                                                 StringRef newImage) {
  if (isStream(path) || !fs::is_regular_file(path))
    return std::nullopt;
  auto old = llvm::MemoryBuffer::getFile(path);
  if (old && isNamed && (*old)->getBufferSize() == 0)
    return std::nullopt;
  runtime::LaunchDescription description;
  if (!old ||
      !runtime::parseLaunchDescription((*old)->getBuffer(), description).ok())
    return "is not a launch description";
  if (isNamed || description.imageHash == runtime::hashImage(newImage))
    return std::nullopt;
  auto oldImage = llvm::MemoryBuffer::getFile(imagePath);
  if (oldImage &&
      description.imageHash == runtime::hashImage((*oldImage)->getBuffer()))
    return std::nullopt;
  return "describes another image";
}

llvm::Error mlir::fp8gemm::writeArtifact(const Artifact &artifact,
                                         StringRef inputPath,
                                         StringRef imagePath,
                                         StringRef descriptionPath) {
  if (!isStream(imagePath) &&
      fs::equivalent(imagePath, inputPath == "-" ? "/dev/stdin" : inputPath))
    return createStringError("the image would overwrite the input '" +
                             imagePath + "': give -o another path");

  bool isNamed = !descriptionPath.empty();
  SmallString<128> path = isNamed ? descriptionPath : imagePath;
  if (!isNamed && isStream(imagePath))
    return writeFiles({{imagePath, artifact.image}});
  if (!isNamed)
    llvm::sys::path::replace_extension(path, "json");

  std::optional<StringRef> reason =
      path != "/dev/null" && resolve(path) == resolve(imagePath)
          ? "is the image"
          : findReasonToKeep(path, isNamed, imagePath, artifact.image);
  if (reason)
    return createStringError("the launch description would overwrite '" + path +
                             "', which " + *reason +
                             ": name another path with --description");
  return writeFiles(
      {{imagePath, artifact.image}, {path, artifact.description}});
}
