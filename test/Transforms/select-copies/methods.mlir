// RUN: fp8-opt %s %{to-tiles} --fp8gemm-select-copies | FileCheck %s --check-prefixes=CHECK,TMA
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_89 %{to-tiles} --fp8gemm-select-copies \
// RUN:   | FileCheck %s --check-prefixes=CHECK,ADA --implicit-check-not='by tma' --implicit-check-not=tile.prefetch
// RUN: fp8-opt %s --fp8gemm-set-target=target=sm_120a %{to-tiles} --fp8gemm-select-copies \
// RUN:   | FileCheck %s --check-prefix=WORDS

#schedule = #fp8gemm.schedule<tile = [64, 64]>
!a = tensor<?x?xf8E4M3FN>
!b = tensor<128x?xf8E4M3FN>
!floats = tensor<?x?xf32>
!bytes = tensor<?x?xf8E8M0FNU>

// Only a tile that may reach past the last row is loaded in strips, and only TMA prefetches.
// CHECK-LABEL: @operands
// TMA: fp8gemm.tile.load {{.*}} by tma {in_strips} : <?x?xf8E4M3FN>
// TMA: fp8gemm.tile.load {{.*}} by tma : <128x?xf8E4M3FN>
// TMA: fp8gemm.tile.prefetch
// ADA-COUNT-2: fp8gemm.tile.load {{.*}} by cp_async :
func.func @operands(%a: !a, %b: !b, %init: !floats) {
  %d = fp8gemm.matmul %a, %b outs(%init) accumulate schedule(#schedule) : !a, !b -> !floats
  return
}

// 128 rows have enough scales for a bulk copy. A block has so few that one load serves many steps.
// CHECK-LABEL: @along_k
// TMA: fp8gemm.tile.load_scales {{.*}} block [1, 128] step 1 by tma
// ADA: fp8gemm.tile.load_scales {{.*}} block [1, 128] step 1 by cp_async
// CHECK: fp8gemm.tile.load_scales {{.*}} block [128, 128] step 64 by window
func.func @along_k(%a: !a, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a scale(%s, block = [128, 128]) outs(%init)
       schedule(#fp8gemm.schedule<tile = [128, 64]>) : !a, !floats, !a, !floats -> !floats
  return
}

// CHECK-LABEL: @few_rows
// CHECK: fp8gemm.tile.load_scales {{.*}} block [1, 128] step 1 by cp_async
func.func @few_rows(%a: !a, %s: !floats, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a outs(%init) schedule(#schedule)
     : !a, !floats, !a -> !floats
  return
}

// CHECK-LABEL: @per_tensor
// CHECK: fp8gemm.tile.load_scales {{.*}} block [*, *] step 64 by cp_async
func.func @per_tensor(%a: !a, %s: tensor<1x1xf32>, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [*, *]), %a outs(%init) schedule(#schedule)
     : !a, tensor<1x1xf32>, !a -> !floats
  return
}

// These are converted to f32 on the way, unless the MMA takes them as they are.
// CHECK-LABEL: @e8m0
// CHECK-COUNT-2: fp8gemm.tile.load_scales {{.*}} by window {{.*}} -> <64xf32, shared>
// WORDS-LABEL: @e8m0
// WORDS-COUNT-2: fp8gemm.tile.load_scales {{.*}} by cp_async {{.*}} -> <64xi32, shared>
func.func @e8m0(%a: !a, %s: !bytes, %init: !floats) {
  %d = fp8gemm.matmul %a scale(%s, block = [1, 128]), %a scale(%s, block = [1, 128]) outs(%init)
       schedule(#schedule) : !a, !bytes, !a, !bytes -> !floats
  return
}
