// Compares the matcher with the definition of a star, and with an escaped copy of the text.
#include <string>

#include "core/text.hpp"
#include "keyspace/glob.hpp"
#include "target.hpp"

using tidegate::keyspace::glob_matches;

void fuzz(std::string_view input) {
  const std::string_view text = tidegate::take_until(input, '\n').substr(0, 64);
  if (text.empty()) return;
  bool matches_a_suffix = input.find_first_not_of('*') == std::string_view::npos;
  std::string escaped;
  for (std::size_t start = 0; start < text.size(); ++start) {
    matches_a_suffix = matches_a_suffix || glob_matches(input, text.substr(start));
    escaped += {'\\', text[start]};
  }
  expect(glob_matches("*" + std::string(input), text) == matches_a_suffix);
  expect(glob_matches(escaped, text));
}
