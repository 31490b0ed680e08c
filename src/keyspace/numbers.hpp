#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

// Numbers as Redis reads and writes them.
namespace tidegate::keyspace {

// No sign but "-", no leading zeros and no spaces.
std::optional<std::int64_t> parse_integer(std::string_view text);

std::optional<double> parse_score(std::string_view text);
// The ends of a range are read more loosely: they may be empty, spaced or out of range.
std::optional<double> parse_score_bound(std::string_view text);

using ShortText = std::array<char, 40>;
std::string_view format_integer(std::int64_t value, ShortText& buffer);
std::string_view format_score(double value, ShortText& buffer);

// INCRBYFLOAT and its kin compute in the 80-bit format of x86, on which most Redis servers run.
using Wide = long double;
// Room for the largest such number written out in full.
using WideText = std::array<char, 5120>;

Wide round_wide(Wide value);
std::optional<Wide> parse_wide(std::string_view text);
std::string_view format_wide(Wide value, WideText& buffer);

}  // namespace tidegate::keyspace
