// Compares the matcher with the definition of a star, and with an escaped copy of the text.
#include <string>

#include "core/text.hpp"
#include "keyspace/glob.hpp"
#include "target.hpp"

using tidegate::keyspace::Glob;

void fuzz(std::string_view input) {
  const std::string_view text = tidegate::take_until(input, '\n').substr(0, 64);
  if (text.empty()) return;
  input = input.substr(0, tidegate::keyspace::kMaxPatternBytes - 1);
  const Glob pattern(input);
  bool matches_a_suffix = input.find_first_not_of('*') == std::string_view::npos;
  std::string escaped;
  for (std::size_t start = 0; start < text.size(); ++start) {
    matches_a_suffix = matches_a_suffix || pattern.matches(text.substr(start));
    escaped += {'\\', text[start]};
  }
  expect(Glob("*" + std::string(input)).matches(text) == matches_a_suffix);
  expect(Glob(escaped).matches(text));
}
