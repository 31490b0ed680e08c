#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "core/byte_codec.hpp"
#include "core/fault.hpp"
#include "net/address.hpp"

namespace tidegate::net {

// Address ranges, sorted and merged for binary search.
class CidrSet {
 public:
  // Adds "10.0.0.0/8" or a single address. Call `seal` after the last.
  [[nodiscard]] Fault add(std::string_view cidr);
  void seal();

  [[nodiscard]] bool contains(const Address& address) const;

 private:
  struct [[gnu::packed]] Range {
    Bits first;
    Bits last;
    bool is_v6;

    [[nodiscard]] Address start() const { return {.is_v6 = is_v6, .bits = first}; }
    [[nodiscard]] Address end() const { return {.is_v6 = is_v6, .bits = last}; }
  };

  ByteWriter storage_;
  std::span<Range> ranges_;
};

}  // namespace tidegate::net
