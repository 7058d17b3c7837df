//===- Lexer.h - Splits PTX text into tokens --------------------*- C++ -*-===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#ifndef FP8GEMM_LIB_SIMULATOR_LEXER_H
#define FP8GEMM_LIB_SIMULATOR_LEXER_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace fp8gemm::sim {

struct Token {
  enum Kind : std::uint8_t {
    End,
    /// A name, or an opcode with all its modifiers.
    Word,
    /// Such as `.reg`, with its dot.
    Directive,
    Number,
    String,
    Punctuation,
  };

  Kind kind = End;
  std::string_view text;
  unsigned line = 1;
};

class Lexer {
public:
  explicit Lexer(std::string_view text) : text(text) {}

  Token next();

private:
  char peek(size_t ahead = 0) const {
    return position + ahead < text.size() ? text[position + ahead] : '\0';
  }
  void skipSpaceAndComments();
  void skipPast(std::string_view terminator, const char *what);
  Token::Kind scan();

  std::string_view text;
  size_t position = 0;
  unsigned line = 1;
};

/// Takes digits off the front of `text`, unless there are none or too many.
std::optional<uint64_t> consumeNumber(std::string_view &text, int base = 10);

} // namespace fp8gemm::sim

#endif // FP8GEMM_LIB_SIMULATOR_LEXER_H
