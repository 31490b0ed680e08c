#pragma once

#include <algorithm>

#include "limiter/state.hpp"

namespace tidegate::limiter {

// An algorithm is four pure functions of an aged state:
//   remaining  whole units left; negative in debt
//   fits_at    the first instant at which step.cost fits, given that it does not now
//   charge     adds units, even past the limit, and returns the ticket's mark
//   refund     takes back units of the charge that step.ticket names, as far as they are left
//
// Window holds what the algorithms that count units per segment have in common.
struct Window {
  static Units remaining(const State& state, const Step& step, Millis /*now_ms*/) {
    Units left = step.capacity;
    for (const Segment& segment : state.segments()) left -= segment.count;
    return left;
  }

  static Millis fits_at(const State& state, const Step& step, Millis now_ms) {
    Units left = remaining(state, step, now_ms);
    for (const Segment& segment : state.segments()) {
      left += segment.count;
      if (left >= step.cost) return segment.ends_ms;
    }
    return now_ms;
  }

  // The mark is when the charge would leave on its own. It is in the first segment that lasts so
  // long.
  static void refund(State& state, const Step& step, Units units, Millis now_ms) {
    if (step.ticket.mark_ms <= now_ms) return;
    for (std::size_t index = 0; index < state.head.segment_count; ++index) {
      Segment& segment = state.storage[index];
      if (segment.ends_ms < step.ticket.mark_ms) continue;
      segment.count -= units;
      if (segment.count <= 0) state.remove(index, 1);
      return;
    }
  }

 protected:
  static void add_to_newest(State& state, Units units) {
    state.newest().count = std::min(state.newest().count + units, State::kMaxCount);
  }
};

}  // namespace tidegate::limiter
