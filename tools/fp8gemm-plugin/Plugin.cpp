//===- Plugin.cpp - The dialect and its passes for mlir-opt ---------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm/Compiler/Compiler.h"
#include "fp8gemm/Compiler/Pipeline.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

#include <mutex>

using namespace mlir;

/// A user may load the plugin with both of mlir-opt's flags.
static void registerPassesOnce() {
  static std::once_flag registered;
  std::call_once(registered, fp8gemm::registerPassesAndPipeline);
}

extern "C" [[gnu::visibility("default")]] DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fp8gemm", FP8GEMM_VERSION,
          [](DialectRegistry *registry) {
            fp8gemm::registerCompilerDialects(*registry);
            registerPassesOnce();
          }};
}

extern "C" [[gnu::visibility("default")]] PassPluginLibraryInfo
mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "fp8gemm", FP8GEMM_VERSION,
          registerPassesOnce};
}
