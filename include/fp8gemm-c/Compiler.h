/*===- Compiler.h - Compile MLIR to a cubin from C ----------------*- C -*-===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
|* Every function here may be called from several threads at once.            *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef FP8GEMM_C_COMPILER_H
#define FP8GEMM_C_COMPILER_H

#include "fp8gemm-c/Common.h"

typedef enum Fp8gemmSeverity {
  FP8GEMM_SEVERITY_REMARK = 0,
  FP8GEMM_SEVERITY_WARNING = 1,
  FP8GEMM_SEVERITY_ERROR = 2
} Fp8gemmSeverity;

typedef void (*Fp8gemmDiagnosticHandler)(Fp8gemmSeverity severity,
                                         const char *message, void *userData);

typedef enum Fp8gemmImageKind {
  FP8GEMM_CUBIN = 0,
  FP8GEMM_PTX = 1
} Fp8gemmImageKind;

/** A field that is zero takes its default. */
typedef struct Fp8gemmCompileOptions {
  /** sizeof(Fp8gemmCompileOptions), so that later versions can add fields. */
  size_t structSize;
  /** Such as "sm_90a", the default, or "9.0". */
  const char *target;
  Fp8gemmImageKind imageKind;
  /** The SM count that the cost model assumes; the code is right for any. */
  int32_t smCount;
  /** Of the variants for a dynamic M, compile only the one for this M. */
  int64_t onlyM;
  /** The path of ptxas. By default it is searched for. */
  const char *ptxas;
  /** Non-zero asks for a remark on each schedule that is picked. */
  int32_t explainSchedule;
  Fp8gemmDiagnosticHandler onDiagnostic;
  void *userData;
  /** The names of the functions to compile. By default, all are compiled, and
   *  one that cannot be is an error. */
  const char *const *functions;
  size_t numFunctions;
} Fp8gemmCompileOptions;

/** A cubin or PTX text, with its launch description. */
typedef struct Fp8gemmArtifact Fp8gemmArtifact;

/** Compiles MLIR text or bytecode. The diagnostics say why it failed. */
FP8GEMM_API Fp8gemmStatus fp8gemmCompile(Fp8gemmBytes source,
                                         const Fp8gemmCompileOptions *options,
                                         Fp8gemmArtifact **artifact);

FP8GEMM_API Fp8gemmBytes fp8gemmArtifactImage(const Fp8gemmArtifact *artifact);
FP8GEMM_API Fp8gemmBytes
fp8gemmArtifactDescription(const Fp8gemmArtifact *artifact);
FP8GEMM_API void fp8gemmArtifactDestroy(Fp8gemmArtifact *artifact);

/** Parses and verifies `source`, and compiles nothing. Of the options, only the
 *  diagnostics' handler matters. */
FP8GEMM_API Fp8gemmStatus fp8gemmVerify(Fp8gemmBytes source,
                                        const Fp8gemmCompileOptions *options);

/** One dimension of a function's argument. */
typedef struct Fp8gemmDimension {
  int32_t argument;
  int32_t index;
  /** -1 if it is known only at run time. */
  int64_t size;
} Fp8gemmDimension;

/** A size is `factor` * ceil(the size of `source` / `block`). Where `block` is
 *  0, it is `factor`. */
typedef struct Fp8gemmSizeRule {
  Fp8gemmDimension source;
  int64_t block;
  int64_t factor;
  /** The rule in words, and what those call the tensor and the source's. */
  const char *message;
  const char *name;
  const char *sourceName;
} Fp8gemmSizeRule;

/** `rule` is null for a size that the caller chooses. */
typedef void (*Fp8gemmSizeVisitor)(const Fp8gemmDimension *dimension,
                                   const Fp8gemmSizeRule *rule, void *userData);

/** `source` is one function of one problem-level op. Works out each dynamic
 *  size that follows from static ones, and verifies the op with them. Then it
 *  visits each dimension of each argument, after the source of its rule. */
FP8GEMM_API Fp8gemmStatus
fp8gemmInferShapes(Fp8gemmBytes source, const Fp8gemmCompileOptions *options,
                   Fp8gemmSizeVisitor visit, void *userData);

typedef void (*Fp8gemmVariantVisitor)(size_t variant, int64_t firstM,
                                      int64_t lastM, void *userData);

/** Visits, in order, each variant that `fp8gemmCompile` would make of the first
 *  matmul with a dynamic M and no schedule, once for each range of M that it
 *  serves. Without such a matmul there is one variant, for every M. */
FP8GEMM_API Fp8gemmStatus
fp8gemmListVariants(Fp8gemmBytes source, const Fp8gemmCompileOptions *options,
                    Fp8gemmVariantVisitor visit, void *userData);

typedef void (*Fp8gemmScheduleVisitor)(const char *schedule,
                                       double estimatedMicroseconds,
                                       void *userData);

/** Visits every schedule that the selector weighs for the first matmul of
 *  `source`, as text such as "#fp8gemm.schedule<...>": its pick, and then the
 *  others, best first. A dynamic M is taken to be `onlyM`. */
FP8GEMM_API Fp8gemmStatus
fp8gemmListSchedules(Fp8gemmBytes source, const Fp8gemmCompileOptions *options,
                     Fp8gemmScheduleVisitor visit, void *userData);

/** Visits text that identifies the ptxas that `options` would run: its path
 *  and version. Caches make it part of their keys. */
FP8GEMM_API Fp8gemmStatus fp8gemmIdentifyAssembler(
    const Fp8gemmCompileOptions *options,
    void (*visit)(const char *identity, void *userData), void *userData);

#endif /* FP8GEMM_C_COMPILER_H */
