/*===- OldDriver.c - A libcuda.so.1 that lacks what we need ---------------===*\
|*                                                                            *|
|* SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception                    *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

/* NOLINTNEXTLINE(misc-use-internal-linkage): it is found with dlsym. */
__attribute__((visibility("default"))) int cuInit(unsigned flags) {
  return flags != 0;
}
