// Compiles an int8 matmul for the device at hand, loads it, runs it and checks
// the result.

#include "fp8gemm-c/Compiler.h"
#include "fp8gemm-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { M = 83, N = 96, K = 256 };

static const char source[] =
    "func.func @product(%a: tensor<?x256xi8>, %b: tensor<96x256xi8>,\n"
    "                   %init: tensor<?x96xi32>) -> tensor<?x96xi32> {\n"
    "  %d = fp8gemm.matmul %a, %b outs(%init)\n"
    "     : tensor<?x256xi8>, tensor<96x256xi8> -> tensor<?x96xi32>\n"
    "  return %d : tensor<?x96xi32>\n"
    "}\n";

static int8_t a[M][K], b[N][K];
static int32_t d[M][N];

static void printDiagnostic(Fp8gemmSeverity severity, const char *message,
                            void *stream) {
  static const char *const names[] = {"remark", "warning", "error"};
  fprintf(stream, "%s: %s\n", names[severity], message);
}

static void check(Fp8gemmStatus status) {
  if (status != FP8GEMM_OK) {
    fprintf(stderr, "error: %s\n", fp8gemmLastError());
    exit(EXIT_FAILURE);
  }
}

static Fp8gemmArtifact *compileFor(const Fp8gemmDevice *device, int isGpu) {
  char target[16];
  snprintf(target, sizeof(target), "%d",
           fp8gemmDeviceComputeCapability(device));
  Fp8gemmCompileOptions options = {.structSize = sizeof(options),
                                   .target = target,
                                   .smCount = fp8gemmDeviceSmCount(device),
                                   .onlyM = M,
                                   .onDiagnostic = printDiagnostic,
                                   .userData = stderr};
  Fp8gemmBytes text = {source, sizeof(source) - 1};
  Fp8gemmArtifact *artifact = NULL;
  // The simulator takes PTX, and so does a GPU's driver if there is no ptxas.
  if (!isGpu ||
      fp8gemmCompile(text, &options, &artifact) == FP8GEMM_UNAVAILABLE) {
    options.imageKind = FP8GEMM_PTX;
    fp8gemmCompile(text, &options, &artifact);
  }
  return artifact;
}

static int randomBelow(int limit) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % limit;
}

static int countWrong(void) {
  int wrong = 0;
  for (int m = 0; m < M; ++m) {
    for (int n = 0; n < N; ++n) {
      int32_t sum = 0;
      for (int k = 0; k < K; ++k)
        sum += a[m][k] * b[n][k];
      wrong += d[m][n] != sum;
    }
  }
  return wrong;
}

int main(void) {
  Fp8gemmDevice *device;
  int isGpu = fp8gemmDeviceOpenGpu(0, &device) == FP8GEMM_OK;
  if (!isGpu)
    check(fp8gemmDeviceOpenSimulator(90, 132, /*seed=*/0, &device));

  Fp8gemmArtifact *artifact = compileFor(device, isGpu);
  if (!artifact)
    return EXIT_FAILURE;
  Fp8gemmProgram *program;
  const Fp8gemmFunction *product;
  check(fp8gemmProgramLoad(device, fp8gemmArtifactImage(artifact),
                           fp8gemmArtifactDescription(artifact), &program));
  check(fp8gemmProgramFunction(program, "product", &product));
  fp8gemmArtifactDestroy(artifact);

  for (int k = 0; k < K; ++k) {
    for (int m = 0; m < M; ++m)
      a[m][k] = (int8_t)(randomBelow(256) - 128);
    for (int n = 0; n < N; ++n)
      b[n][k] = (int8_t)(randomBelow(256) - 128);
  }
  Fp8gemmTensor arguments[] = {
      {a, 2, {M, K}, {K, 1}}, {b, 2, {N, K}, {K, 1}}, {d, 2, {M, N}, {N, 1}}};
  check(fp8gemmRun(product, arguments, 3));
  fp8gemmProgramDestroy(program);
  fp8gemmDeviceDestroy(device);

  int wrong = countWrong();
  printf("%d of %d outputs are wrong, on the %s\n", wrong, M * N,
         isGpu ? "GPU" : "simulator");
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
