/*===- Common.h - Types that the whole C API shares ---------------*- C -*-===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef FP8GEMM_C_COMMON_H
#define FP8GEMM_C_COMMON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FP8GEMM_API extern "C" __attribute__((visibility("default")))
#else
#define FP8GEMM_API __attribute__((visibility("default")))
#endif

typedef enum Fp8gemmStatus {
  FP8GEMM_OK = 0,
  /** The caller's input is wrong, and nothing was launched. */
  FP8GEMM_INVALID_ARGUMENT = 1,
  /** The program was compiled for other sizes only. */
  FP8GEMM_NO_VARIANT = 2,
  /** There is no driver, no such device or no ptxas. */
  FP8GEMM_UNAVAILABLE = 3,
  /** The device refused or failed. */
  FP8GEMM_DEVICE_ERROR = 4
} Fp8gemmStatus;

/** Bytes that the holder does not own; not terminated by a zero. */
typedef struct Fp8gemmBytes {
  const char *data;
  size_t size;
} Fp8gemmBytes;

#endif /* FP8GEMM_C_COMMON_H */
