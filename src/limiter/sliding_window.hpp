#pragma once

#include "limiter/window.hpp"

namespace tidegate::limiter {

// No interval of one window's length ever holds more than the limit. Up to a limit of 32, each
// instant has its own segment. Above that, hits in the same 1/32 of a window expire together with
// the latest of them.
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
      // Only debt or a changed limit can fill every segment.
      state.append_or_merge({.ends_ms = ends_ms, .count = units});
    }
    return ends_ms;
  }

  static Millis lease(State& state, const Step& step, Units units, Millis now_ms) {
    return charge(state, step, units, now_ms + lease_ms(step));
  }

  // Merges the segments that end in the same quarter of a window. The quarters lie on a fixed
  // grid, so that doing this again never delays a charge further.
  static void coarsen(State& state, Millis window_ms) {
    if (state.head.segment_count <= 1) return;
    const Millis quarter_ms = slice_ms(window_ms) * (kSlices / kCoarseSlices);
    const auto segments = state.segments();
    state.head.segment_count = 1;
    for (const Segment segment : segments.subspan(1)) {
      if (segment.ends_ms / quarter_ms == state.newest().ends_ms / quarter_ms) {
        state.newest().ends_ms = segment.ends_ms;
        add_to_newest(state, segment.count);
      } else {
        state.append(segment);
      }
    }
  }

 private:
  static constexpr Units kSlices = State::kMaxSegments - 1;
  static constexpr Units kCoarseSlices = 4;

  static Millis slice_ms(Millis window_ms) { return (window_ms + kSlices - 1) / kSlices; }

  static bool joins_newest(State& state, const Step& step, Millis ends_ms) {
    if (!state.has_charges()) return false;
    const Millis newest_ms = state.newest().ends_ms;
    if (newest_ms >= ends_ms) return true;
    return step.limit > kSlices && newest_ms >= ends_ms - (ends_ms % slice_ms(step.window_ms));
  }
};

}  // namespace tidegate::limiter
