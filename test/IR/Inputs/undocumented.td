def BareOp : FP8Gemm_Op<"bare"> {
}

def WordyOp : FP8Gemm_Op<"wordy"> {
  let description = [{
    Only words.
  }];
}

def AstrayOp : FP8Gemm_Op<"astray"> {
  let description = [{
    ```mlir
    %sms = fp8gemm.sm_count
    ```
  }];
}
