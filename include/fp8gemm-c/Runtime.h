/*===- Runtime.h - Load and launch compiled programs from C -------*- C -*-===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef FP8GEMM_C_RUNTIME_H
#define FP8GEMM_C_RUNTIME_H

#include "fp8gemm-c/Common.h"

/** Why this thread's last call of a function in this header failed. */
FP8GEMM_API const char *fp8gemmLastError(void);

typedef struct Fp8gemmDevice Fp8gemmDevice;

/** Opens a GPU in its primary context, loading the CUDA driver if need be. */
FP8GEMM_API Fp8gemmStatus fp8gemmDeviceOpenGpu(int32_t ordinal,
                                               Fp8gemmDevice **device);
/** Opens a simulator, which runs PTX on host memory. */
FP8GEMM_API Fp8gemmStatus fp8gemmDeviceOpenSimulator(int32_t computeCapability,
                                                     int32_t smCount,
                                                     uint64_t seed,
                                                     Fp8gemmDevice **device);
/** Major * 10 + minor. */
FP8GEMM_API int32_t fp8gemmDeviceComputeCapability(const Fp8gemmDevice *device);
FP8GEMM_API int32_t fp8gemmDeviceSmCount(const Fp8gemmDevice *device);
/** Programs that were loaded on the device stay usable. */
FP8GEMM_API void fp8gemmDeviceDestroy(Fp8gemmDevice *device);

typedef struct Fp8gemmProgram Fp8gemmProgram;
typedef struct Fp8gemmFunction Fp8gemmFunction;

/** Loads a cubin or PTX text with its launch description. */
FP8GEMM_API Fp8gemmStatus fp8gemmProgramLoad(Fp8gemmDevice *device,
                                             Fp8gemmBytes image,
                                             Fp8gemmBytes description,
                                             Fp8gemmProgram **program);
/** The same for a program whose matmuls may occupy at most `smLimit` SMs. A
 *  launch whose schedule needs more is refused. */
FP8GEMM_API Fp8gemmStatus fp8gemmProgramLoadWithSmLimit(
    Fp8gemmDevice *device, Fp8gemmBytes image, Fp8gemmBytes description,
    int32_t smLimit, Fp8gemmProgram **program);
/** The function lives as long as its program. */
FP8GEMM_API Fp8gemmStatus
fp8gemmProgramFunction(const Fp8gemmProgram *program, const char *name,
                       const Fp8gemmFunction **function);
FP8GEMM_API void fp8gemmProgramDestroy(Fp8gemmProgram *program);

#define FP8GEMM_MAX_RANK 5

/* Version 0.1 had a smaller Fp8gemmTensor. With other symbols, a program that
 * was compiled for it fails to load, and so does not pass the wrong layout. */
#define fp8gemmWorkspaceBytes fp8gemmWorkspaceBytesV2
#define fp8gemmLaunch fp8gemmLaunchV2
#define fp8gemmRun fp8gemmRunV2

/** A strided tensor in the device's memory. Strides count elements. An `f32`
 *  argument has rank 0, and its `data` points to a float in the host's memory,
 *  which is read before the launch returns. */
typedef struct Fp8gemmTensor {
  void *data;
  int64_t rank;
  int64_t sizes[FP8GEMM_MAX_RANK];
  int64_t strides[FP8GEMM_MAX_RANK];
} Fp8gemmTensor;

/** How much scratch memory a launch with these arguments needs; mostly 0. */
FP8GEMM_API Fp8gemmStatus fp8gemmWorkspaceBytes(const Fp8gemmFunction *function,
                                                const Fp8gemmTensor *arguments,
                                                size_t numArguments,
                                                size_t *bytes);

/** Checks the arguments, then enqueues the function on `stream`, a CUstream.
 *  It neither allocates nor synchronizes, so a CUDA graph can capture it.
 *  `workspace` is aligned to 16 bytes. */
FP8GEMM_API Fp8gemmStatus fp8gemmLaunch(const Fp8gemmFunction *function,
                                        const Fp8gemmTensor *arguments,
                                        size_t numArguments, void *workspace,
                                        size_t workspaceBytes, void *stream);

/** Launches the function with a workspace of its own, and waits for it. Each
 *  tensor may be in the host's memory, which is copied, or in the GPU's. */
FP8GEMM_API Fp8gemmStatus fp8gemmRun(const Fp8gemmFunction *function,
                                     const Fp8gemmTensor *arguments,
                                     size_t numArguments);

#endif /* FP8GEMM_C_RUNTIME_H */
