/*===- OldDriverTest.c - A C program meets a driver that is too old -------===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#include "fp8gemm-c/Runtime.h"

#include <stdio.h>
#include <string.h>

int main(void) {
  Fp8gemmDevice *device = NULL;
  Fp8gemmStatus status = fp8gemmDeviceOpenGpu(0, &device);
  puts(fp8gemmLastError());
  return status != FP8GEMM_UNAVAILABLE || device ||
         !strstr(fp8gemmLastError(), "CUDA 12.0 or newer");
}
