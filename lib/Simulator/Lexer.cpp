//===- Lexer.cpp - Splits PTX text into tokens ----------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Lexer.h"

#include "Error.h"

#include <algorithm>
#include <charconv>

using namespace fp8gemm::sim;

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isNameChar(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%';
}

Token Lexer::next() {
  skipSpaceAndComments();
  size_t start = position;
  unsigned startLine = line;
  Token::Kind kind = scan();
  return {kind, text.substr(start, position - start), startLine};
}

void Lexer::skipPast(std::string_view terminator, const char *what) {
  size_t end = text.find(terminator, position);
  if (end == std::string_view::npos)
    fail("line ", line, ": unterminated ", what);
  line += std::count(text.begin() + position, text.begin() + end, '\n');
  position = end + terminator.size();
}

void Lexer::skipSpaceAndComments() {
  while (true) {
    char c = peek();
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') {
      line += c == '\n';
      ++position;
    } else if (c == '/' && peek(1) == '/') {
      position = std::min(text.find('\n', position), text.size());
    } else if (c == '/' && peek(1) == '*') {
      position += 2;
      skipPast("*/", "comment");
    } else {
      return;
    }
  }
}

Token::Kind Lexer::scan() {
  if (position == text.size())
    return Token::End;
  char first = text[position++];

  if (first == '"') {
    skipPast("\"", "string");
    return Token::String;
  }
  if (first == '.') {
    while (isNameChar(peek()))
      ++position;
    return Token::Directive;
  }
  if (isNameChar(first)) {
    while (isNameChar(peek()) || peek() == '.' ||
           (peek() == ':' && peek(1) == ':'))
      position += peek() == ':' ? 2 : 1;
    return isDigit(first) ? Token::Number : Token::Word;
  }
  if (first < '!' || first > '~')
    fail("line ", line, ": unexpected byte ",
         Hex{static_cast<unsigned char>(first)});
  return Token::Punctuation;
}

std::optional<uint64_t> fp8gemm::sim::consumeNumber(std::string_view &text,
                                                    int base) {
  uint64_t value = 0;
  auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc())
    return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}
