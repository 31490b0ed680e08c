#pragma once

#include "limiter/window.hpp"

namespace tidegate::limiter {

// No span of one window ever holds more than the limit. Up to a limit of 32 each instant has its
// own segment. Above that, hits in the same 1/32 of a window leave with the latest of them.
//
// A concurrency rule counts its holds in the same way, and refunds each in full when it is settled.
struct SlidingWindow : Window {
  static constexpr Algorithm kAlgorithm = Algorithm::kSlidingWindow;
  static constexpr std::uint8_t kMaxSegments = State::kMaxSegments;

  [[gnu::always_inline]] static Millis charge(State& state, const Step& step, Units units,
                                              Millis now_ms) {
    const Millis ends_ms = now_ms + step.window_ms;
    if (joins_newest(state, step, ends_ms)) {
      state.newest().ends_ms = std::max(state.newest().ends_ms, ends_ms);
      add_to_newest(state, units);
    } else {
      state.append({.ends_ms = ends_ms, .count = units});
    }
    return ends_ms;
  }

 private:
  static constexpr Units kSlices = State::kMaxSegments - 1;

  static bool joins_newest(State& state, const Step& step, Millis ends_ms) {
    if (!state.has_charges()) return false;
    const Millis newest_ms = state.newest().ends_ms;
    // Only debt or a changed limit can fill every segment.
    if (newest_ms >= ends_ms || state.head.segment_count == State::kMaxSegments) return true;
    const Millis slice_ms = (step.window_ms + kSlices - 1) / kSlices;
    return step.limit > kSlices && newest_ms >= ends_ms - (ends_ms % slice_ms);
  }
};

}  // namespace tidegate::limiter
