fp8gemm.yield %tiles#4294967294 : f32
