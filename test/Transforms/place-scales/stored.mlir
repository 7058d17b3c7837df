// RUN: fp8-opt %s --fp8gemm-normalize --fp8gemm-select-schedule --fp8gemm-swap-operands --fp8gemm-tile \
// RUN:   --fp8gemm-place-scales | FileCheck %s

!tokens = tensor<8x1024xbf16>
!codes = tensor<144x512xi8>
!scales = tensor<144x32xf8E8M0FNU>
#schedule = #fp8gemm.schedule<tile = [64, 8], tile_k = 256>

// TMA takes 16 bytes of each row, which serve two steps.
// CHECK-LABEL: @rows
// CHECK: %[[STORED:.*]] = fp8gemm.tile.load {{.*}} -> <64x16xf8E8M0FNU, shared<swizzle = 16>>
// CHECK: fp8gemm.tile.decode {{.*}} scale(%[[STORED]]
func.func @rows(%a: !tokens, %b: !codes, %sb: !scales, %init: tensor<8x144xf32>) -> tensor<8x144xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init) schedule(#schedule)
     : !tokens, !codes, !scales -> tensor<8x144xf32>
  return %d : tensor<8x144xf32>
}

// CHECK-LABEL: @columns
// CHECK: %[[STORED:.*]] = fp8gemm.tile.load {{.*}} -> <64x8xf8E8M0FNU, shared<swizzle = 16, panel_rows = 64, transposed = true>>
// CHECK: fp8gemm.tile.decode {{.*}} scale(%[[STORED]]
func.func @columns(%a: !tokens, %b: !codes, %sb: !scales {fp8gemm.layout = "columns"},
                   %init: tensor<8x144xf32>) -> tensor<8x144xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init) schedule(#schedule)
     : !tokens, !codes, !scales -> tensor<8x144xf32>
  return %d : tensor<8x144xf32>
}

// The up weights start at row 72, where no box of a column can start.
// CHECK-LABEL: @unaligned_halves
// CHECK-NOT: transposed = true
func.func @unaligned_halves(%a: !tokens, %b: !codes, %sb: !scales {fp8gemm.layout = "columns"},
                            %init: tensor<8x72xf32>) -> tensor<8x72xf32> {
  %d = fp8gemm.matmul %a, %b as f4E2M1FN scale(%sb, block = [1, 32]) outs(%init) gated schedule(#schedule)
     : !tokens, !codes, !scales -> tensor<8x72xf32>
  epilogue {
  ^bb0(%gate: f32, %up: f32):
    %product = arith.mulf %gate, %up : f32
    fp8gemm.yield %product : f32
  }
  return %d : tensor<8x72xf32>
}
