#pragma once

#include <cstddef>
#include <cstdint>

// Stated in docs/keyspace.md.
namespace tidegate::keyspace {

inline constexpr std::size_t kMaxKeyBytes = std::size_t{64} << 10;
inline constexpr std::size_t kMaxValueBytes = std::size_t{64} << 20;
inline constexpr std::size_t kMaxPatternBytes = 1024;
// For a negative count, which allows repeats and so is not bounded by the data.
inline constexpr std::int64_t kMaxRandomPicks = 1'000'000;

}  // namespace tidegate::keyspace
