//===- Program.cpp - Load an image with its launch description ------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Runtime/Program.h"

#include "fp8gemm/Runtime/Failure.h"

#include <utility>

namespace fp8gemm::runtime {

static bool isCubin(std::string_view image) {
  return image.substr(0, 4) == "\177ELF";
}

bool runsOn(std::string_view target, int compiledFor, bool asCubin,
            int computeCapability) {
  char suffix = target.back();
  if (suffix == 'a')
    return computeCapability == compiledFor;
  if ((suffix == 'f' || asCubin) && computeCapability / 10 != compiledFor / 10)
    return false;
  return computeCapability >= compiledFor;
}

static void limitSms(LaunchDescription &description, int smLimit) {
  for (FunctionDescription &function : description.functions) {
    for (Variant &variant : function.variants) {
      for (Launch &launch : variant.launches) {
        // A kernel that starts early would wait on the SMs that must stay free.
        launch.dependent = false;
        // A schedule may split K, or share an SM, whatever the count is. The
        // CTAs of other kernels are brief, and hold no SM for long.
        if (launch.grid.readsSmCount() || launch.cluster > 1)
          launch.smLimit = smLimit;
      }
    }
  }
}

Status Program::load(std::shared_ptr<Device> device, std::string_view image,
                     std::string_view description,
                     std::unique_ptr<Program> &program, int smLimit) {
  if (smLimit < 1)
    return invalidArgument("the SM limit must be positive, but is ", smLimit);
  std::unique_ptr<Program> loaded(new Program);
  LaunchDescription &parsed = loaded->description;
  FP8GEMM_TRY(parseLaunchDescription(description, parsed));

  if (std::string hash = hashImage(image); hash != parsed.imageHash)
    return invalidArgument("the launch description does not belong to this "
                           "image: it expects the hash ",
                           parsed.imageHash, ", but the image's is ", hash);
  if (int capability = device->computeCapability(); !runsOn(
          parsed.target, parsed.computeCapability, isCubin(image), capability))
    return invalidArgument("the program was compiled for ", parsed.target,
                           " and cannot run on ", device->name(),
                           ", which has compute capability ", capability / 10,
                           ".", capability % 10);

  loaded->smLimit = smLimit;
  if (smLimit < device->smCount())
    limitSms(parsed, smLimit);

  loaded->device = std::move(device);
  FP8GEMM_TRY(loaded->device->load(image, loaded->module));
  for (const KernelDescription &kernel : parsed.kernels)
    FP8GEMM_TRY(loaded->module->getKernel(kernel.symbol, kernel.sharedBytes,
                                          loaded->kernels.emplace_back()));
  for (FunctionDescription &function : parsed.functions) {
    for (Constant &constant : function.constants)
      if (std::string bytes = std::exchange(constant.bytes, {}); !bytes.empty())
        FP8GEMM_TRY(loaded->module->addConstant(bytes, constant.tensor.data));
    loaded->functions.emplace_back(*loaded, function);
  }
  program = std::move(loaded);
  return {};
}

Status Program::getFunction(std::string_view name,
                            const Function *&function) const {
  for (const Function &candidate : functions) {
    if (candidate.description().name == name) {
      function = &candidate;
      return {};
    }
  }
  std::string names;
  for (const Function &other : functions)
    names += (names.empty() ? "'" : ", '") + other.description().name + "'";
  return invalidArgument("the program has no function '", name, "'; it has ",
                         names.empty() ? "none" : names);
}

} // namespace fp8gemm::runtime
