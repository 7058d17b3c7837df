%x = "fp8gemm.create"() : () -> !fp8gemm.slot
"open
"fp8gemm.commit"(%x#4294967294) : (!fp8gemm.slot) -> ()
