//===- Ptx.cpp - Fuzzes the simulator's parser and decoder ----------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Error.h"
#include "Fuzzer.h"
#include "Kernel.h"

bool fp8gemm::fuzz::tryInput(std::string_view input) {
  try {
    sim::syntax::Module module = sim::syntax::parse(input);
    for (const auto &[name, entry] : module.entries) {
      sim::Kernel kernel = sim::decodeKernel(module, entry);
      for (const sim::Instruction &instruction : kernel.instructions)
        require(instruction.action != nullptr,
                "each instruction has an action");
    }
    return true;
  } catch (const sim::Error &) {
    return false;
  }
}
