// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception

// Each tool's main function is in libfp8gemm.so.
int MAIN(int argc, char **argv);

int main(int argc, char **argv) { return MAIN(argc, argv); }
