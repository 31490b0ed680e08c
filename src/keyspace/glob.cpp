#include "keyspace/glob.hpp"

#include <algorithm>
#include <optional>

namespace tidegate::keyspace {
namespace {

char take(std::string_view& text) {
  const char first = text.front();
  text.remove_prefix(1);
  return first;
}

// Reads a class from after its "[". One that is never closed runs to the end of the pattern.
bool take_class(std::string_view& pattern, char letter) {
  const bool is_negated = pattern.starts_with('^');
  if (is_negated) take(pattern);
  bool is_found = false;
  while (!pattern.empty()) {
    const char first = take(pattern);
    if (first == ']') break;
    if (first == '\\' && !pattern.empty()) {
      is_found = take(pattern) == letter || is_found;
    } else if (pattern.size() >= 2 && pattern.front() == '-') {
      take(pattern);
      const char last = take(pattern);
      is_found = is_found || (letter >= std::min(first, last) && letter <= std::max(first, last));
    } else {
      is_found = is_found || first == letter;
    }
  }
  return is_found != is_negated;
}

// Reads the one element of the pattern that stands for a single letter.
bool take_element(std::string_view& pattern, char letter) {
  const char first = take(pattern);
  if (first == '[') return take_class(pattern, letter);
  if (first == '\\' && !pattern.empty()) return take(pattern) == letter;
  return first == '?' || first == letter;
}

}  // namespace

bool glob_matches(std::string_view pattern, std::string_view text) {
  if (text.empty()) return pattern.empty() || pattern == "*";
  // Only the latest star is ever tried again: whatever an earlier one could take, it can too.
  std::optional<std::string_view> after_star;
  std::string_view star_text;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      take(pattern);
      if (pattern.empty()) return true;
      after_star = pattern;
      star_text = text;
    } else if (pattern.empty() || !take_element(pattern, take(text))) {
      if (!after_star) return false;
      take(star_text);
      text = star_text;
      pattern = *after_star;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace tidegate::keyspace
