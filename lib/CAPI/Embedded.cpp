//===- Embedded.cpp - What lowered MLIR calls -----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "fp8gemm-c/Embedded.h"

#include "fp8gemm/Runtime/Simulator.h"

#include <cstdio>
#include <mutex>

static Fp8gemmStatus openSimulator(int32_t computeCapability,
                                   Fp8gemmDevice *&device) {
  // A run that is a million times slower than expected needs an explanation.
  static std::once_flag told;
  std::call_once(told, [] {
    std::fprintf(stderr, "fp8gemm: running on the simulator: %s\n",
                 fp8gemmLastError());
  });
  fp8gemm::runtime::SimulatorOptions usual;
  return fp8gemmDeviceOpenSimulator(computeCapability, usual.smCount,
                                    usual.seed, &device);
}

static Fp8gemmStatus loadOnce(Fp8gemmEmbeddedProgram &program) {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  if (program.loaded)
    return FP8GEMM_OK;

  Fp8gemmDevice *device = nullptr;
  Fp8gemmStatus status = fp8gemmDeviceOpenGpu(0, &device);
  bool takeCubin = status == FP8GEMM_OK && program.cubin.size != 0;
  if (status == FP8GEMM_UNAVAILABLE)
    status = openSimulator(program.computeCapability, device);
  if (status != FP8GEMM_OK)
    return status;
  status = fp8gemmProgramLoad(device, takeCubin ? program.cubin : program.ptx,
                              takeCubin ? program.cubinDescription
                                        : program.ptxDescription,
                              &program.loaded);
  fp8gemmDeviceDestroy(device);
  return status;
}

template <typename Action>
static Fp8gemmStatus withFunction(Fp8gemmEmbeddedProgram *program,
                                  const char *name, const char *location,
                                  const Action &action) {
  const Fp8gemmFunction *function = nullptr;
  Fp8gemmStatus status = program ? loadOnce(*program) : FP8GEMM_OK;
  if (status == FP8GEMM_OK)
    status = fp8gemmProgramFunction(program ? program->loaded : nullptr, name,
                                    &function);
  if (status == FP8GEMM_OK)
    status = action(function);
  if (status != FP8GEMM_OK)
    std::fprintf(stderr, "%s: error: %s\n", location ? location : "fp8gemm",
                 fp8gemmLastError());
  return status;
}

Fp8gemmStatus fp8gemmRunEmbedded(Fp8gemmEmbeddedProgram *program,
                                 const char *function,
                                 const Fp8gemmTensor *arguments,
                                 size_t numArguments, const char *location) {
  return withFunction(program, function, location,
                      [&](const Fp8gemmFunction *found) {
                        return fp8gemmRun(found, arguments, numArguments);
                      });
}

Fp8gemmStatus fp8gemmEmbeddedWorkspaceBytes(Fp8gemmEmbeddedProgram *program,
                                            const char *function,
                                            const Fp8gemmTensor *arguments,
                                            size_t numArguments,
                                            const char *location,
                                            size_t *bytes) {
  return withFunction(
      program, function, location, [&](const Fp8gemmFunction *found) {
        return fp8gemmWorkspaceBytes(found, arguments, numArguments, bytes);
      });
}

Fp8gemmStatus fp8gemmLaunchEmbedded(Fp8gemmEmbeddedProgram *program,
                                    const char *function,
                                    const Fp8gemmTensor *arguments,
                                    size_t numArguments, const char *location,
                                    void *workspace, size_t workspaceBytes,
                                    void *stream) {
  return withFunction(program, function, location,
                      [&](const Fp8gemmFunction *found) {
                        return fp8gemmLaunch(found, arguments, numArguments,
                                             workspace, workspaceBytes, stream);
                      });
}
