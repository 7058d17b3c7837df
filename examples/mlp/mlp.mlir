// A two-layer MLP with a residual, for any number of tokens: x + relu6(x w1ᵀ + bias) w2ᵀ.
// It mixes fp8gemm's ops with upstream ones, and @main checks it against plain linalg.

#each = affine_map<(i, j) -> (i, j)>
#first_row = affine_map<(i, j) -> (0, j)>
#all = affine_map<(i, j) -> ()>
#left = affine_map<(m, n, k) -> (m, k)>
#right = affine_map<(m, n, k) -> (n, k)>
#product = affine_map<(m, n, k) -> (m, n)>

func.func @mlp(%x: tensor<?x256xf32>, %w1: tensor<384x256xf32>, %bias: tensor<1x384xf32>,
               %w2: tensor<256x384xf32>) -> tensor<?x256xf32> {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %x, %c0 : tensor<?x256xf32>

  %x_data = tensor.empty(%m) : tensor<?x256xf8E4M3FN>
  %x_scales = tensor.empty(%m) : tensor<?x2xf8E8M0FNU>
  %qx, %sx = fp8gemm.quantize %x outs(%x_data scale(%x_scales, block = [1, 128]))
     : tensor<?x256xf32> -> tensor<?x256xf8E4M3FN>, tensor<?x2xf8E8M0FNU>
  %w1_data = tensor.empty() : tensor<384x256xf8E4M3FN>
  %w1_scales = tensor.empty() : tensor<3x2xf8E8M0FNU>
  %q1, %s1 = fp8gemm.quantize %w1 outs(%w1_data scale(%w1_scales, block = [128, 128]))
     : tensor<384x256xf32> -> tensor<384x256xf8E4M3FN>, tensor<3x2xf8E8M0FNU>
  %w2_data = tensor.empty() : tensor<256x384xf8E4M3FN>
  %w2_scales = tensor.empty() : tensor<2x3xf8E8M0FNU>
  %q2, %s2 = fp8gemm.quantize %w2 outs(%w2_data scale(%w2_scales, block = [128, 128]))
     : tensor<256x384xf32> -> tensor<256x384xf8E4M3FN>, tensor<2x3xf8E8M0FNU>

  // The first layer's kernel also quantizes its result for the second.
  %h_data = tensor.empty(%m) : tensor<?x384xf8E4M3FN>
  %h_scales = tensor.empty(%m) : tensor<?x3xf8E8M0FNU>
  %qh, %sh = fp8gemm.matmul %qx scale(%sx, block = [1, 128]), %q1 scale(%s1, block = [128, 128])
       ins(%bias) outs(%h_data scale(%h_scales, block = [1, 128]))
     : tensor<?x256xf8E4M3FN>, tensor<?x2xf8E8M0FNU>, tensor<384x256xf8E4M3FN>, tensor<3x2xf8E8M0FNU>,
       tensor<1x384xf32> -> tensor<?x384xf8E4M3FN>, tensor<?x3xf8E8M0FNU>
     epilogue {
     ^bb0(%product: f32, %offset: f32):
       %zero = arith.constant 0.0 : f32
       %six = arith.constant 6.0 : f32
       %sum = arith.addf %product, %offset : f32
       %positive = arith.maximumf %sum, %zero : f32
       %clipped = arith.minimumf %positive, %six : f32
       fp8gemm.yield %clipped : f32
     }
  %y_init = tensor.empty(%m) : tensor<?x256xf32>
  %y = fp8gemm.matmul %qh scale(%sh, block = [1, 128]), %q2 scale(%s2, block = [128, 128]) outs(%y_init)
     : tensor<?x384xf8E4M3FN>, tensor<?x3xf8E8M0FNU>, tensor<256x384xf8E4M3FN>, tensor<2x3xf8E8M0FNU>
       -> tensor<?x256xf32>

  %sum = linalg.add ins(%x, %y : tensor<?x256xf32>, tensor<?x256xf32>)
                    outs(%y_init : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %sum : tensor<?x256xf32>
}

func.func private @reference(%x: tensor<?x256xf32>, %w1: tensor<384x256xf32>,
                             %bias: tensor<1x384xf32>, %w2: tensor<256x384xf32>) -> tensor<?x256xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %six = arith.constant 6.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x256xf32>
  %zeros = tensor.splat %zero[%m] : tensor<?x384xf32>
  %products = linalg.contract indexing_maps = [#left, #right, #product]
      ins(%x, %w1 : tensor<?x256xf32>, tensor<384x256xf32>)
      outs(%zeros : tensor<?x384xf32>) -> tensor<?x384xf32>
  %h = linalg.generic {indexing_maps = [#first_row, #each], iterator_types = ["parallel", "parallel"]}
      ins(%bias : tensor<1x384xf32>) outs(%products : tensor<?x384xf32>) {
  ^bb0(%offset: f32, %product: f32):
    %sum = arith.addf %product, %offset : f32
    %positive = arith.maximumf %sum, %zero : f32
    %clipped = arith.minimumf %positive, %six : f32
    linalg.yield %clipped : f32
  } -> tensor<?x384xf32>
  %y = linalg.contract indexing_maps = [#left, #right, #product]
      ins(%h, %w2 : tensor<?x384xf32>, tensor<256x384xf32>)
      outs(%x : tensor<?x256xf32>) -> tensor<?x256xf32>
  return %y : tensor<?x256xf32>
}

// -1, 0 or 1, times 1 or 2 from block to block. FP8 holds these and the hidden values exactly, so the
// result must be exact too.
func.func private @random(%rows: index, %columns: index, %seed: index) -> tensor<?x?xf32> {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c40 = arith.constant 40 : index
  %odd = arith.constant 0x2545F4914F6CDD1D : index
  %values = tensor.generate %rows, %columns {
  ^bb0(%i: index, %j: index):
    %n = affine.apply affine_map<(i, j)[s] -> (i * 1021 + j + s * 1000003)>(%i, %j)[%seed]
    %mixed = arith.muli %n, %odd : index
    %square = arith.muli %mixed, %mixed : index
    %hash = arith.shrui %square, %c40 : index
    %digit = arith.remui %hash, %c3 : index
    %sign = arith.subi %digit, %c1 : index
    %block = affine.apply affine_map<(i, j) -> ((i floordiv 128 + j floordiv 128) mod 2)>(%i, %j)
    %scaled = arith.shli %sign, %block : index
    %integer = arith.index_cast %scaled : index to i32
    %value = arith.sitofp %integer : i32 to f32
    tensor.yield %value : f32
  } : tensor<?x?xf32>
  return %values : tensor<?x?xf32>
}

llvm.func @printf(!llvm.ptr, ...) -> i32
llvm.func @exit(i32)
llvm.mlir.global private constant @report("%lld tokens: %d wrong outputs; the squares of all sum to %.0f\0A\00")

func.func private @check(%m: index) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %c256 = arith.constant 256 : index
  %c384 = arith.constant 384 : index
  %r0 = call @random(%m, %c256, %m) : (index, index, index) -> tensor<?x?xf32>
  %r1 = call @random(%c384, %c256, %c1) : (index, index, index) -> tensor<?x?xf32>
  %r2 = call @random(%c1, %c384, %c2) : (index, index, index) -> tensor<?x?xf32>
  %r3 = call @random(%c256, %c384, %c3) : (index, index, index) -> tensor<?x?xf32>
  %x = tensor.cast %r0 : tensor<?x?xf32> to tensor<?x256xf32>
  %w1 = tensor.cast %r1 : tensor<?x?xf32> to tensor<384x256xf32>
  %bias = tensor.cast %r2 : tensor<?x?xf32> to tensor<1x384xf32>
  %w2 = tensor.cast %r3 : tensor<?x?xf32> to tensor<256x384xf32>

  %y = call @mlp(%x, %w1, %bias, %w2)
     : (tensor<?x256xf32>, tensor<384x256xf32>, tensor<1x384xf32>, tensor<256x384xf32>) -> tensor<?x256xf32>
  %expected = call @reference(%x, %w1, %bias, %w2)
     : (tensor<?x256xf32>, tensor<384x256xf32>, tensor<1x384xf32>, tensor<256x384xf32>) -> tensor<?x256xf32>

  %none = arith.constant dense<0> : tensor<i32>
  %zero = arith.constant dense<0.0> : tensor<f64>
  %totals:2 = linalg.generic
      {indexing_maps = [#each, #each, #all, #all], iterator_types = ["reduction", "reduction"]}
      ins(%y, %expected : tensor<?x256xf32>, tensor<?x256xf32>) outs(%none, %zero : tensor<i32>, tensor<f64>) {
  ^bb0(%got: f32, %right: f32, %count: i32, %sum: f64):
    %differs = arith.cmpf une, %got, %right : f32
    %increment = arith.extui %differs : i1 to i32
    %next_count = arith.addi %count, %increment : i32
    %wide = arith.extf %got : f32 to f64
    %square = arith.mulf %wide, %wide : f64
    %next_sum = arith.addf %sum, %square : f64
    linalg.yield %next_count, %next_sum : i32, f64
  } -> (tensor<i32>, tensor<f64>)

  %wrong = tensor.extract %totals#0[] : tensor<i32>
  %squares = tensor.extract %totals#1[] : tensor<f64>
  %tokens = arith.index_cast %m : index to i64
  %format = llvm.mlir.addressof @report : !llvm.ptr
  llvm.call @printf(%format, %tokens, %wrong, %squares) vararg(!llvm.func<i32 (ptr, ...)>)
     : (!llvm.ptr, i64, i32, f64) -> i32
  %success = arith.constant 0 : i32
  %failure = arith.constant 1 : i32
  %failed = arith.cmpi ne, %wrong, %success : i32
  scf.if %failed {
    llvm.call @exit(%failure) : (i32) -> ()
  }
  return
}

func.func @main() -> i32 {
  %few = arith.constant 5 : index
  %many = arith.constant 150 : index
  call @check(%few) : (index) -> ()
  call @check(%many) : (index) -> ()
  %success = arith.constant 0 : i32
  return %success : i32
}
