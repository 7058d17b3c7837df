// RUN: fp8-run %s --device=sim --m=5 --n=40 --k=130 | FileCheck %s -DSIZES="M=5 N=40 K=130"
// RUN: fp8-run %s --device=sim --m=0 | FileCheck %s -DSIZES="M=0 N=200 K=400"
// RUN: fp8-run --device=sim --k=0 --target=9.0 < %s | FileCheck %s -DSIZES="M=83 N=200 K=0"
// CHECK: f: [[SIZES]], sm_90a on PTX simulator
// CHECK-NEXT: correct

// The seed alone decides the data.
// RUN: fp8-run %s --device=sim --m=2 --n=8 --seed=1 > %t.first
// RUN: fp8-run %s --device=sim --m=2 --n=8 --seed=1 | diff - %t.first
// RUN: fp8-run %s --device=sim --m=2 --n=8 --seed=2 | not diff - %t.first

// With every GPU hidden, the default is the simulator.
// RUN: env CUDA_VISIBLE_DEVICES=-1 fp8-run %s --m=1 | FileCheck %s --check-prefix=FALLBACK
// FALLBACK: Using the simulator, for want of a GPU
// FALLBACK: correct

// RUN: env CUDA_VISIBLE_DEVICES=-1 not fp8-run %s --device=gpu 2>&1 | FileCheck %s --check-prefix=NO-GPU
// NO-GPU: fp8-run: error: {{.*}}CUDA driver

// RUN: not fp8-run %s --device=sim --m=1000000 --n=1000000 2>&1 | FileCheck %s --check-prefix=LARGE
// LARGE: fp8-run: error: f: the problem is too large to simulate: {{.*}} limit is

// RUN: not fp8-run %s --device=sim --m=1000000000 --n=1000000000 --k=0 2>&1 | FileCheck %s --check-prefix=MEMORY
// MEMORY: fp8-run: error: f: its data needs {{[0-9]+}} MB, and the limit is

// RUN: not fp8-run %s --m=-1 2>&1 | FileCheck %s --check-prefix=NEGATIVE
// NEGATIVE: fp8-run: error: --m must be from 0 to 1073741824, but is -1

// RUN: not fp8-run %s --sm-count=0 2>&1 | FileCheck %s --check-prefix=SMS
// SMS: fp8-run: error: --sm-count must be from 1 to 1024, but is 0

// RUN: not fp8-run %s --target=sm_1 2>&1 | FileCheck %s --check-prefix=TARGET
// TARGET: error: unknown target 'sm_1'

// RUN: not fp8-run %t.missing 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: fp8-run: error: cannot open input file

func.func @f(%a: tensor<?x?xf8E4M3FN>, %b: tensor<?x?xf8E4M3FN>, %init: tensor<?x?xbf16>)
    -> tensor<?x?xbf16> {
  %d = fp8gemm.matmul %a, %b outs(%init)
     : tensor<?x?xf8E4M3FN>, tensor<?x?xf8E4M3FN> -> tensor<?x?xbf16>
  return %d : tensor<?x?xbf16>
}
