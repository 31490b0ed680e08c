#pragma once

#include <cstdint>
#include <optional>

#include "keyspace/glob.hpp"
#include "keyspace/request.hpp"

namespace tidegate::keyspace {

std::string_view checked_pattern(const Request& request, std::size_t index);
std::uint64_t parse_cursor(const Request& request, std::size_t index);
void reply_with_cursor(const Request& request, std::uint64_t cursor);

// The options of SCAN, HSCAN, SSCAN and ZSCAN.
struct ScanOptions {
  std::size_t count = 10;
  Glob pattern{"*"};
  std::optional<std::string_view> type_name;
  bool omits_values = false;

  // `scanned` is kNone for the keys themselves.
  ScanOptions(const Request& request, Type scanned);

  [[nodiscard]] bool matches(std::string_view name) const { return pattern.matches(name); }
};

}  // namespace tidegate::keyspace
