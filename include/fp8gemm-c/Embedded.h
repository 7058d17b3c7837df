/*===- Embedded.h - What lowered MLIR calls -----------------------*- C -*-===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef FP8GEMM_C_EMBEDDED_H
#define FP8GEMM_C_EMBEDDED_H

#include "fp8gemm-c/Runtime.h"

/** The global that `fp8gemm-lower-to-runtime` leaves in a module. */
typedef struct Fp8gemmEmbeddedProgram {
  Fp8gemmBytes ptx;
  Fp8gemmBytes ptxDescription;
  /** Empty if there is none. A GPU then compiles the PTX. */
  Fp8gemmBytes cubin;
  Fp8gemmBytes cubinDescription;
  /** Of the chip to simulate if there is no GPU. */
  int32_t computeCapability;
  /** Null until the first call loads it. */
  Fp8gemmProgram *loaded;
} Fp8gemmEmbeddedProgram;

/* As in Runtime.h. */
#define fp8gemmRunEmbedded fp8gemmRunEmbeddedV2

/** Runs a function as fp8gemmRun does: on the first GPU, or on the simulator if
 *  there is none. It writes a failure to standard error, after `location`. */
FP8GEMM_API Fp8gemmStatus fp8gemmRunEmbedded(Fp8gemmEmbeddedProgram *program,
                                             const char *function,
                                             const Fp8gemmTensor *arguments,
                                             size_t numArguments,
                                             const char *location);

/** The same for fp8gemmWorkspaceBytes. */
FP8GEMM_API Fp8gemmStatus fp8gemmEmbeddedWorkspaceBytes(
    Fp8gemmEmbeddedProgram *program, const char *function,
    const Fp8gemmTensor *arguments, size_t numArguments, const char *location,
    size_t *bytes);

/** The same for fp8gemmLaunch. */
FP8GEMM_API Fp8gemmStatus fp8gemmLaunchEmbedded(
    Fp8gemmEmbeddedProgram *program, const char *function,
    const Fp8gemmTensor *arguments, size_t numArguments, const char *location,
    void *workspace, size_t workspaceBytes, void *stream);

#endif /* FP8GEMM_C_EMBEDDED_H */
