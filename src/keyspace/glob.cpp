#include "keyspace/glob.hpp"

#include <algorithm>
#include <cassert>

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

}  // namespace

void Glob::compile(std::string_view pattern) {
  assert(pattern.size() <= kMaxPatternBytes);
  element_count_ = 0;
  for (Element next_class = kFirstClass; !pattern.empty();) {
    const char first = take(pattern);
    Element element = static_cast<unsigned char>(first);
    if (first == '*') element = kStar;
    if (first == '?') element = kAnyLetter;
    if (first == '\\' && !pattern.empty()) element = static_cast<unsigned char>(take(pattern));
    if (first == '[') {
      element = next_class++;
      Letters& letters = classes_[element - kFirstClass] = {};
      const std::string_view from_class = pattern;
      for (unsigned letter = 0; letter < kLetterCount; ++letter) {
        pattern = from_class;
        if (take_class(pattern, static_cast<char>(letter)))
          letters[letter / 32] |= 1U << (letter % 32);
      }
    }
    elements_[element_count_++] = element;
  }
}

bool Glob::accepts(Element element, unsigned char letter) const {
  if (element < kFirstClass) return element == letter || element == kAnyLetter;
  return ((classes_[element - kFirstClass][letter / 32] >> (letter % 32)) & 1) != 0;
}

bool Glob::matches(std::string_view text) const {
  if (text.empty()) return element_count_ == 0 || (element_count_ == 1 && elements_[0] == kStar);
  // Only the latest star is ever tried again: whatever an earlier one could take, it can too.
  std::size_t after_star = 0;
  std::string_view star_text;
  std::size_t next = 0;
  while (!text.empty()) {
    if (next < element_count_ && elements_[next] == kStar) {
      if (++next == element_count_) return true;
      after_star = next;
      star_text = text;
    } else if (next < element_count_ && accepts(elements_[next], take(text))) {
      ++next;
    } else {
      if (after_star == 0) return false;
      take(star_text);
      text = star_text;
      next = after_star;
    }
  }
  while (next < element_count_ && elements_[next] == kStar) ++next;
  return next == element_count_;
}

}  // namespace tidegate::keyspace
