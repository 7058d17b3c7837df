module attributes {a.b = array<index: 1>} {}
