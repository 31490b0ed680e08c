#pragma once

#include <cmath>

#include "keyspace/request.hpp"

// The arithmetic that counters and hash fields share.
namespace tidegate::keyspace {

inline std::int64_t checked_sum(const Request& request, std::int64_t left, std::int64_t right) {
  std::int64_t sum = 0;
  request.require(!__builtin_add_overflow(left, right, &sum),
                  "ERR increment or decrement would overflow");
  return sum;
}

inline Wide checked_sum(const Request& request, Wide left, Wide right) {
  const Wide sum = round_wide(left + right);
  return request.require(std::isfinite(sum), "ERR increment would produce NaN or Infinity") ? sum
                                                                                            : 0;
}

}  // namespace tidegate::keyspace
