// Loads what fp8-opt has made of linear.mlir from the current folder, runs it
// and checks the result.

#include "fp8gemm-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { M = 83, N = 192, K = 200, BLOCK = 128, BLOCKS = 2 };

// Small integers and their codes in e4m3, whose sums are exact.
static const float values[] = {0, 1, 2, -1, -2};
static const uint8_t codes[] = {0x00, 0x38, 0x40, 0xb8, 0xc0};

static uint8_t a[M][K], b[N][K];
static float aValues[M][K], bValues[N][K];
static float aScales[M][BLOCKS], bScales[BLOCKS][BLOCKS] = {{1, 2}, {4, 0.5F}};
// The result goes to the left half of each row.
static float d[M][2 * N];

static void check(Fp8gemmStatus status) {
  if (status != FP8GEMM_OK) {
    fprintf(stderr, "error: %s\n", fp8gemmLastError());
    exit(EXIT_FAILURE);
  }
}

static Fp8gemmBytes readFile(const char *path) {
  FILE *file = fopen(path, "rb");
  long size = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
  char *data = size > 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc(size) : NULL;
  if (!data || fread(data, size, 1, file) != 1) {
    fprintf(stderr, "error: cannot read %s\n", path);
    exit(EXIT_FAILURE);
  }
  fclose(file);
  return (Fp8gemmBytes){data, size};
}

static int randomBelow(int limit) {
  static uint32_t state = 1;
  state = state * 1664525 + 1013904223;
  return (int)(state >> 16) % limit;
}

static void fillRow(uint8_t *row, float *rowValues) {
  for (int k = 0; k < K; ++k) {
    int choice = randomBelow(sizeof(codes));
    row[k] = codes[choice];
    rowValues[k] = values[choice];
  }
}

static int countWrong(void) {
  int wrong = 0;
  for (int m = 0; m < M; ++m) {
    for (int n = 0; n < N; ++n) {
      float sum = 0;
      for (int k = 0; k < K; ++k)
        sum += aValues[m][k] * aScales[m][k / BLOCK] * bValues[n][k] *
               bScales[n / BLOCK][k / BLOCK];
      wrong += d[m][n] != sum || d[m][N + n] != 0;
    }
  }
  return wrong;
}

int main(void) {
  Fp8gemmDevice *device;
  int isGpu = fp8gemmDeviceOpenGpu(0, &device) == FP8GEMM_OK;
  if (!isGpu)
    check(fp8gemmDeviceOpenSimulator(90, 132, /*seed=*/0, &device));

  Fp8gemmBytes image =
      readFile(isGpu ? "cubin/linear.cubin" : "ptx/linear.ptx");
  Fp8gemmBytes description =
      readFile(isGpu ? "cubin/linear.json" : "ptx/linear.json");
  Fp8gemmProgram *program;
  const Fp8gemmFunction *linear;
  check(fp8gemmProgramLoad(device, image, description, &program));
  check(fp8gemmProgramFunction(program, "linear", &linear));
  free((void *)image.data);
  free((void *)description.data);

  for (int m = 0; m < M; ++m) {
    fillRow(a[m], aValues[m]);
    for (int block = 0; block < BLOCKS; ++block)
      aScales[m][block] = (float)(1 + randomBelow(7));
  }
  for (int n = 0; n < N; ++n)
    fillRow(b[n], bValues[n]);
  Fp8gemmTensor arguments[] = {{a, 2, {M, K}, {K, 1}},
                               {aScales, 2, {M, BLOCKS}, {BLOCKS, 1}},
                               {b, 2, {N, K}, {K, 1}},
                               {bScales, 2, {BLOCKS, BLOCKS}, {BLOCKS, 1}},
                               {d, 2, {M, N}, {2 * N, 1}}};
  check(fp8gemmRun(linear, arguments, 5));
  fp8gemmProgramDestroy(program);
  fp8gemmDeviceDestroy(device);

  int wrong = countWrong();
  printf("%d of %d outputs are wrong, on the %s\n", wrong, M * N,
         isGpu ? "GPU" : "simulator");
  return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
