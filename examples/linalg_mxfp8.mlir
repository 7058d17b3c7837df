// MXFP8 in linalg: K is split into blocks of 32, and arith.scaling_extf applies each block's scale.
#data_a = affine_map<(m, n, block, k) -> (m, block, k)>
#data_b = affine_map<(m, n, block, k) -> (n, block, k)>
#scale_a = affine_map<(m, n, block, k) -> (m, block)>
#scale_b = affine_map<(m, n, block, k) -> (n, block)>
#result = affine_map<(m, n, block, k) -> (m, n)>

func.func @linalg_mxfp8(%a: tensor<?x64x32xf8E4M3FN>, %sa: tensor<?x64xf8E8M0FNU>,
                        %b: tensor<512x64x32xf8E4M3FN>, %sb: tensor<512x64xf8E8M0FNU>,
                        %init: tensor<?x512xf32>) -> tensor<?x512xf32> {
  %zero = arith.constant 0.0 : f32
  %zeros = linalg.fill ins(%zero : f32) outs(%init : tensor<?x512xf32>) -> tensor<?x512xf32>
  %d = linalg.generic {indexing_maps = [#data_a, #data_b, #scale_a, #scale_b, #result],
                       iterator_types = ["parallel", "parallel", "reduction", "reduction"]}
      ins(%a, %b, %sa, %sb : tensor<?x64x32xf8E4M3FN>, tensor<512x64x32xf8E4M3FN>,
                             tensor<?x64xf8E8M0FNU>, tensor<512x64xf8E8M0FNU>)
      outs(%zeros : tensor<?x512xf32>) {
  ^bb0(%x: f8E4M3FN, %y: f8E4M3FN, %sx: f8E8M0FNU, %sy: f8E8M0FNU, %sum: f32):
    %left = arith.scaling_extf %x, %sx : f8E4M3FN, f8E8M0FNU to f32
    %right = arith.scaling_extf %y, %sy : f8E4M3FN, f8E8M0FNU to f32
    %product = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %product : f32
    linalg.yield %next : f32
  } -> tensor<?x512xf32>
  return %d : tensor<?x512xf32>
}
