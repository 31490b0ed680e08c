#pragma once

#include <cstdint>
#include <limits>

namespace tidegate {

// An instant since the epoch, or a duration.
using Millis = std::int64_t;

inline constexpr Millis kNever = std::numeric_limits<Millis>::max();

// The largest whole number that crosses to JavaScript exactly.
inline constexpr std::int64_t kMaxSafeInteger = (std::int64_t{1} << 53) - 1;

}  // namespace tidegate
