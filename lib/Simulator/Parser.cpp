//===- Parser.cpp - Parses PTX text ---------------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Error.h"
#include "Lanes.h"
#include "Lexer.h"
#include "Syntax.h"

#include <algorithm>

using namespace fp8gemm::sim;
using namespace fp8gemm::sim::syntax;

/// Keeps the recursion shallow, and sums and products of sizes from
/// overflowing.
constexpr unsigned kMaxScopeDepth = 64;
constexpr uint64_t kMaxSize = uint64_t{1} << 31;

static std::optional<Term> toLiteral(std::string_view text) {
  Term term;
  term.kind = Term::Integer;
  char prefix = text.size() > 2 && text[0] == '0' ? text[1] : '\0';
  int base = text[0] == '0' ? 8 : 10;
  if (prefix == 'f' || prefix == 'F' || prefix == 'd' || prefix == 'D') {
    term.kind = prefix == 'f' || prefix == 'F' ? Term::Float32 : Term::Float64;
    if (text.size() != (term.kind == Term::Float32 ? 10 : 18))
      return std::nullopt;
    base = 16;
  } else if (prefix == 'x' || prefix == 'X') {
    base = 16;
  } else if (prefix == 'b' || prefix == 'B') {
    base = 2;
  } else if (text.find('.') != std::string_view::npos) {
    std::istringstream is{std::string(text)};
    is.imbue(std::locale::classic());
    double value = 0;
    if (!(is >> value) || !is.eof())
      return std::nullopt;
    return Term{Term::Float64, false, {}, bitCast<uint64_t>(value)};
  }

  if (base == 2 || base == 16)
    text.remove_prefix(2);
  std::optional<uint64_t> value = consumeNumber(text, base);
  if (!value || (!text.empty() && text != "U"))
    return std::nullopt;
  term.value = *value;
  return term;
}

namespace {

class Parser {
public:
  explicit Parser(std::string_view text) : lexer(text), token(lexer.next()) {}

  Module parseModule();

private:
  std::string_view take() {
    std::string_view text = token.text;
    token = lexer.next();
    return text;
  }
  std::string_view take(Token::Kind kind, const char *what) {
    if (token.kind != kind)
      expected(what);
    return take();
  }
  bool accept(std::string_view text) {
    if (token.text != text)
      return false;
    take();
    return true;
  }
  void expect(std::string_view text) {
    if (!accept(text))
      expected(concat('\'', text, '\''));
  }
  [[noreturn]] void expected(const std::string &what) const {
    fail("line ", token.line, ": expected ", what, " but found ",
         token.kind == Token::End
             ? "the end of the text"
             : concat('\'', token.text.substr(0, 80), '\''));
  }
  template <typename Map, typename Value>
  void declare(Map &map, std::string_view name, Value value) {
    if (!map.emplace(name, std::move(value)).second)
      fail("line ", token.line, ": '", name, "' is declared twice");
  }

  bool skipAnnotation();
  void skipDeclaration();
  uint64_t parseSize();
  uint64_t parseProduct();
  const Type &parseType();
  std::pair<std::string_view, Variable> parseVariable();
  Entry parseEntry();
  void parseLaunchBounds(LaunchBounds &bounds);
  void parseScope(Entry &entry, std::optional<unsigned> parent, unsigned depth);
  void parseRegisters(Scope &scope);
  void parseLabelOrStatement(Entry &entry, unsigned scope);
  Operand parseOperand();
  void parseTermsInBraces(std::vector<Term> &terms);
  Term parseTerm();
  Term parseLiteral();

  Lexer lexer;
  Token token;
};

} // namespace

Module Parser::parseModule() {
  Module module;
  expect(".version");
  take(Token::Number, "a version");
  expect(".target");
  module.target = take(Token::Word, "a target");
  while (accept(","))
    expect("debug");
  expect(".address_size");
  expect("64");

  while (token.kind != Token::End) {
    if (skipAnnotation())
      continue;
    bool external = accept(".extern");
    if (!accept(".visible"))
      accept(".weak");

    if (accept(".entry")) {
      Entry entry = parseEntry();
      std::string_view name = entry.name;
      declare(module.entries, name, std::move(entry));
    } else if (accept(".func") || accept(".section")) {
      // Nothing can reach these: `call` is refused.
      skipDeclaration();
    } else if (token.text == ".shared" || token.text == ".global" ||
               token.text == ".const") {
      auto [name, variable] = parseVariable();
      variable.external = external;
      declare(module.variables, name, variable);
      if (accept("="))
        skipDeclaration();
      accept(";");
    } else {
      expected("a kernel or a variable");
    }
  }
  return module;
}

/// Skips a directive that has no effect on what a kernel computes.
bool Parser::skipAnnotation() {
  if (accept(".pragma")) {
    do
      take(Token::String, "a string");
    while (accept(","));
    expect(";");
    return true;
  }
  if (token.text != ".loc" && token.text != ".file")
    return false;
  for (unsigned line = token.line;
       token.kind != Token::End && token.line == line;)
    take();
  return true;
}

/// Skips to the end of a body in braces, or past a semicolon outside one.
void Parser::skipDeclaration() {
  for (int depth = 0;;) {
    if (token.kind == Token::End)
      expected("the end of a declaration");
    std::string_view text = take();
    depth += (text == "{") - (text == "}");
    if (depth <= 0 && (text == ";" || text == "}"))
      return;
  }
}

uint64_t Parser::parseSize() {
  std::optional<Term> size;
  if (token.kind == Token::Number)
    size = toLiteral(token.text);
  if (!size || size->kind != Term::Integer || size->value >= kMaxSize)
    expected("a number below 2^31");
  take();
  return size->value;
}

uint64_t Parser::parseProduct() {
  uint64_t product = parseSize();
  while (accept(","))
    product = std::min(product * parseSize(), kMaxSize);
  return product;
}

const Type &Parser::parseType() {
  const Type *type =
      token.kind == Token::Directive ? findType(token.text.substr(1)) : nullptr;
  if (!type)
    expected("a type");
  take();
  return *type;
}

std::pair<std::string_view, Variable> Parser::parseVariable() {
  Variable variable;
  variable.space = take();
  if (accept(".align"))
    variable.alignment = parseSize();
  if (variable.alignment == 0 ||
      (variable.alignment & (variable.alignment - 1)) != 0)
    fail("line ", token.line, ": an alignment must be a power of two");
  variable.bytes = parseType().bytes();
  variable.alignment = std::max(variable.alignment, variable.bytes);

  // What a parameter points to is only a promise to the assembler.
  if (accept(".ptr")) {
    accept(".global");
    if (accept(".align"))
      parseSize();
  }
  std::string_view name = take(Token::Word, "a name");
  while (accept("[")) {
    uint64_t count = token.text == "]" ? 0 : parseSize();
    variable.bytes = std::min(variable.bytes * count, kMaxSize);
    expect("]");
  }
  return {name, variable};
}

Entry Parser::parseEntry() {
  Entry entry;
  entry.name = take(Token::Word, "a kernel's name");
  if (accept("(") && !accept(")")) {
    do {
      if (token.text != ".param")
        expected("'.param'");
      entry.parameters.push_back(parseVariable());
    } while (accept(","));
    expect(")");
  }
  parseLaunchBounds(entry.bounds);
  parseScope(entry, std::nullopt, 0);
  return entry;
}

void Parser::parseLaunchBounds(LaunchBounds &bounds) {
  while (!accept("{")) {
    if (accept(".reqntid"))
      bounds.requiredThreads = parseProduct();
    else if (accept(".maxntid"))
      bounds.maxThreads = parseProduct();
    else if (accept(".minnctapersm"))
      bounds.minCtasPerSm = parseSize();
    else if (accept(".maxnreg"))
      bounds.maxRegisters = parseSize();
    else if (accept(".reqnctapercluster"))
      bounds.requiredCluster = parseProduct();
    else if (accept(".maxclusterrank"))
      bounds.maxCluster = parseSize();
    else if (!accept(".explicitcluster") && !skipAnnotation())
      expected("a launch bound or '{'");
  }
}

void Parser::parseScope(Entry &entry, std::optional<unsigned> parent,
                        unsigned depth) {
  if (depth > kMaxScopeDepth)
    fail("line ", token.line, ": more than ", kMaxScopeDepth, " nested scopes");
  unsigned scope = entry.scopes.size();
  entry.scopes.emplace_back().parent = parent;

  while (!accept("}")) {
    if (accept("{")) {
      parseScope(entry, scope, depth + 1);
    } else if (accept(".reg")) {
      parseRegisters(entry.scopes[scope]);
    } else if (token.text == ".shared" || token.text == ".local") {
      auto [name, variable] = parseVariable();
      declare(entry.scopes[scope].variables, name, variable);
      expect(";");
    } else if (!accept(";") && !skipAnnotation()) {
      parseLabelOrStatement(entry, scope);
    }
  }
}

void Parser::parseRegisters(Scope &scope) {
  const Type *type = &parseType();
  do {
    std::string_view name = take(Token::Word, "a register's name");
    if (accept("<")) {
      declare(scope.registerRanges, name,
              Scope::RegisterRange{type, parseSize()});
      expect(">");
    } else {
      declare(scope.registers, name, type);
    }
  } while (accept(","));
  expect(";");
}

void Parser::parseLabelOrStatement(Entry &entry, unsigned scope) {
  Statement statement;
  statement.scope = scope;
  statement.line = token.line;
  if (accept("@"))
    statement.guard = parseTerm();
  std::string_view word = take(Token::Word, "an instruction");

  if (!statement.guard && accept(":")) {
    if (!accept(".branchtargets"))
      return declare(entry.scopes[scope].labels, word, entry.statements.size());
    std::vector<std::string_view> targets;
    do
      targets.push_back(take(Token::Word, "a label"));
    while (accept(","));
    expect(";");
    return declare(entry.scopes[scope].branchTargets, word, std::move(targets));
  }

  statement.opcode = word;
  if (token.text != ";") {
    do
      statement.operands.push_back(parseOperand());
    while (accept(","));
  }
  expect(";");
  entry.statements.push_back(std::move(statement));
}

Operand Parser::parseOperand() {
  Operand operand;
  if (token.text == "{") {
    operand.kind = Operand::Vector;
    parseTermsInBraces(operand.terms);
  } else if (accept("[")) {
    operand.kind = Operand::Address;
    operand.terms.push_back(parseTerm());
    if (accept(","))
      parseTermsInBraces(operand.terms);
    expect("]");
  } else {
    operand.terms.push_back(parseTerm());
    if (accept("|")) {
      operand.kind = Operand::Pair;
      operand.terms.push_back(parseTerm());
    }
  }
  return operand;
}

void Parser::parseTermsInBraces(std::vector<Term> &terms) {
  expect("{");
  do
    terms.push_back(parseTerm());
  while (accept(","));
  expect("}");
}

Term Parser::parseTerm() {
  bool negated = accept("!");
  if (negated || token.kind == Token::Word) {
    Term term{Term::Name, negated, take(Token::Word, "a name"), 0};
    if (accept("+") || token.text == "-")
      term.value = parseLiteral().value;
    return term;
  }
  return parseLiteral();
}

Term Parser::parseLiteral() {
  bool minus = accept("-");
  std::optional<Term> literal;
  if (token.kind == Token::Number)
    literal = toLiteral(token.text);
  if (!literal)
    expected("an operand");
  take();
  if (minus && literal->kind == Term::Integer)
    literal->value = -literal->value;
  else if (minus)
    literal->value ^= uint64_t{1} << (literal->kind == Term::Float32 ? 31 : 63);
  return *literal;
}

Module syntax::parse(std::string_view text) {
  return Parser(text).parseModule();
}
