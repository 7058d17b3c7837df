// Tensors keep their values under bufferization, although kernels write in place.

// REQUIRES: plugin
// DEFINE: %{runner} = mlir-runner %t.lowered --entry-point-result=void \
// DEFINE:   --shared-libs=%{build}/lib/libfp8gemm-runtime.so,%{llvm}/libmlir_c_runner_utils.so
// DEFINE: %{before} =
// DEFINE: %{options} =
// DEFINE: %{run} = sed 1d %{root}/examples/mlp/upstream-passes.txt \
// DEFINE:   | xargs mlir-opt %t -o %t.lowered %{before} \
// DEFINE:     --one-shot-bufferize='bufferize-function-boundaries %{options}' && %{runner}
// RUN: mlir-opt %s -o %t --load-dialect-plugin=%{build}/lib/libfp8gemm-plugin.so \
// RUN:   --load-pass-plugin=%{build}/lib/libfp8gemm-plugin.so \
// RUN:   --pass-pipeline='builtin.module(fp8gemm-lower-to-runtime{only-m=2})'
// RUN: %{run} | FileCheck %s
// REDEFINE: %{before} = --inline --canonicalize --cse --loop-invariant-code-motion --eliminate-empty-tensors
// RUN: %{run} | FileCheck %s
// REDEFINE: %{options} = function-boundary-type-conversion=identity-layout-map
// RUN: %{run} | FileCheck %s

// A buffer that nothing else needs is written in place.
// RUN: mlir-opt %t --one-shot-bufferize=bufferize-function-boundaries --canonicalize \
// RUN:   | FileCheck %s --check-prefix=PLACE
// PLACE-LABEL: func.func @add_product
// PLACE-NEXT:    call @fp8gemm_matmul(%arg0, %arg1, %arg2)
// PLACE-LABEL: func.func private @fp8gemm_matmul(
// PLACE-NOT:     memref.{{alloc|copy}}

// Sizes that do not fit are found at run time.
// RUN: not --crash env LLVM_DISABLE_SYMBOLIZATION=1 %{runner} -e mismatch 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ERROR

!A = tensor<?x128xi8>
!B = tensor<4x128xi8>
!D = tensor<?x4xi32>

func.func @add_product(%a: !A, %b: !B, %init: !D) -> !D {
  // ERROR: values.mlir:[[#@LINE + 1]]:8: error: matmul: {{.*}}rows
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate : !A, !B -> !D
  return %d : !D
}

func.func private @print(%t: !D) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %rows = tensor.dim %t, %c0 : !D
  scf.for %i = %c0 to %rows step %c1 {
    %value = tensor.extract %t[%i, %c3] : !D
    vector.print %value : i32 punctuation <comma>
  }
  vector.print punctuation <newline>
  return
}

func.func private @cases(%m: index) attributes {no_inline} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %one = arith.constant 1 : i8
  %nine = arith.constant 9 : i8
  %five = arith.constant 5 : i32
  %a = tensor.splat %one[%m] : !A
  %b = arith.constant dense<2> : !B
  %init = tensor.splat %five[%m] : !D

  // An init that is used again.
  // CHECK: {{^}}261, 261, {{$}}
  // CHECK-NEXT: {{^}}5, 5, {{$}}
  %sum = func.call @add_product(%a, %b, %init) : (!A, !B, !D) -> !D
  func.call @print(%sum) : (!D) -> ()
  func.call @print(%init) : (!D) -> ()

  // Two results from one empty tensor, and an input that changes between the calls that read it.
  // CHECK-NEXT: {{^}}256, 256, {{$}}
  // CHECK-NEXT: {{^}}256, 272, {{$}}
  // CHECK-NEXT: {{^}}256, 256, {{$}}
  %empty = tensor.empty(%m) : !D
  %before = fp8gemm.matmul %a, %b outs(%empty) : !A, !B -> !D
  %changed = tensor.insert %nine into %a[%c1, %c0] : !A
  %after = fp8gemm.matmul %changed, %b outs(%empty) : !A, !B -> !D
  %again = fp8gemm.matmul %a, %b outs(%sum) : !A, !B -> !D
  func.call @print(%before) : (!D) -> ()
  func.call @print(%after) : (!D) -> ()
  func.call @print(%again) : (!D) -> ()

  // A loop that carries the sum, and one whose every step starts from the same init.
  // CHECK-NEXT: {{^}}773, 773, {{$}}
  // CHECK-COUNT-3: {{^}}261, 261, {{$}}
  %total = scf.for %i = %c0 to %c3 step %c1 iter_args(%partial = %init) -> !D {
    %next = fp8gemm.matmul %a, %b outs(%partial) accumulate : !A, !B -> !D
    scf.yield %next : !D
  }
  func.call @print(%total) : (!D) -> ()
  scf.for %i = %c0 to %c3 step %c1 {
    %next = fp8gemm.matmul %a, %b outs(%init) accumulate : !A, !B -> !D
    func.call @print(%next) : (!D) -> ()
  }

  // Views with an offset and a pitch, of constants. A is not aligned, so it needs a workspace.
  // CHECK-NEXT: {{^}}7, 263, 263, 7, {{$}}
  %wide = arith.constant dense<1> : tensor<4x131xi8>
  %sevens = arith.constant dense<7> : tensor<4x6xi32>
  %a_view = tensor.extract_slice %wide[1, 3] [%m, 128] [1, 1] : tensor<4x131xi8> to !A
  %d_view = tensor.extract_slice %sevens[1, 1] [%m, 4] [1, 1] : tensor<4x6xi32> to !D
  %part = fp8gemm.matmul %a_view, %b outs(%d_view) accumulate : !A, !B -> !D
  %whole = tensor.insert_slice %part into %sevens[1, 1] [%m, 4] [1, 1] : !D into tensor<4x6xi32>
  %rows = arith.addi %m, %m : index
  %shown = tensor.extract_slice %whole[0, 0] [%rows, 4] [1, 1] : tensor<4x6xi32> to !D
  func.call @print(%shown) : (!D) -> ()

  // One tensor as an input and as the init.
  // CHECK-NEXT: {{^}}768, 768, {{$}}
  %three = arith.constant 3.0 : f32
  %x = tensor.splat %three[%m] : tensor<?x4xf32>
  %product = fp8gemm.matmul %a, %b ins(%x) outs(%x) : !A, !B, tensor<?x4xf32> -> tensor<?x4xf32>
     epilogue {
     ^bb0(%value: f32, %factor: f32):
       %scaled = arith.mulf %value, %factor : f32
       fp8gemm.yield %scaled : f32
     }
  %integers = linalg.map { arith.fptosi } ins(%product : tensor<?x4xf32>) outs(%empty : !D)
  func.call @print(%integers) : (!D) -> ()

  // A number that changes from call to call.
  // CHECK-NEXT: {{^}}0, 0, {{$}}
  // CHECK-NEXT: {{^}}256, 256, {{$}}
  // CHECK-NEXT: {{^}}512, 512, {{$}}
  scf.for %i = %c0 to %c3 step %c1 {
    %step = arith.index_cast %i : index to i32
    %number = arith.sitofp %step : i32 to f32
    %multiple = fp8gemm.matmul %a, %b ins(%number) outs(%x) : !A, !B, f32 -> tensor<?x4xf32>
       epilogue {
       ^bb0(%value: f32, %factor: f32):
         %scaled = arith.mulf %value, %factor : f32
         fp8gemm.yield %scaled : f32
       }
    %rounded = linalg.map { arith.fptosi } ins(%multiple : tensor<?x4xf32>) outs(%empty : !D)
    func.call @print(%rounded) : (!D) -> ()
  }
  return
}

func.func @main() {
  %m = arith.constant 2 : index
  call @cases(%m) : (index) -> ()
  return
}

func.func @mismatch() {
  %a = arith.constant dense<1> : tensor<2x128xi8>
  %b = arith.constant dense<2> : !B
  %c3 = arith.constant 3 : index
  %dynamic = tensor.cast %a : tensor<2x128xi8> to !A
  %init = tensor.empty(%c3) : !D
  %d = call @add_product(%dynamic, %b, %init) : (!A, !B, !D) -> !D
  return
}
