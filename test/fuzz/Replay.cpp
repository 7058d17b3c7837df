//===- Replay.cpp - Runs a fuzzer's stored inputs -------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzer.h"

#include <filesystem>
#include <fstream>
#include <sstream>

using namespace fp8gemm::fuzz;

/// Takes a folder, in which just the files named valid* are to be accepted.
int main(int argc, char **argv) {
  require(argc == 2, "there is one argument");
  int count = 0;
  for (const auto &entry : std::filesystem::directory_iterator(argv[1])) {
    std::string name = entry.path().filename();
    std::cerr << name << '\n';
    std::ostringstream text;
    text << std::ifstream(entry.path(), std::ios::binary).rdbuf();
    bool isValid = name.rfind("valid", 0) == 0;
    require(tryInput(text.str()) == isValid,
            isValid ? "it is accepted" : "it is refused");
    ++count;
  }
  require(count > 0, "the folder has inputs");
}
