#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "keyspace/limits.hpp"

namespace tidegate::keyspace {

// A pattern in Redis's glob syntax, of at most kMaxPatternBytes. Matching takes at most its number
// of elements times the text's length, and a class is one element however long it is.
class Glob {
 public:
  explicit Glob(std::string_view pattern) { compile(pattern); }

  void compile(std::string_view pattern);
  [[nodiscard]] bool matches(std::string_view text) const;

 private:
  // A letter stands for itself.
  using Element = std::uint16_t;
  static constexpr Element kLetterCount = 256;
  static constexpr Element kAnyLetter = kLetterCount;
  static constexpr Element kStar = kLetterCount + 1;
  static constexpr Element kFirstClass = kLetterCount + 2;

  using Letters = std::array<std::uint32_t, kLetterCount / 32>;

  [[nodiscard]] bool accepts(Element element, unsigned char letter) const;

  std::size_t element_count_;
  std::array<Element, kMaxPatternBytes> elements_;
  std::array<Letters, (kMaxPatternBytes / 2) + 1> classes_;
};

}  // namespace tidegate::keyspace
