#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "limiter/state.hpp"

namespace tidegate::limiter {

// Turns the readings of a clock that may be set into a time that runs on and never goes back.
//
// When the clock is set back, the time goes on from where it was, and the step stays open. A later
// gap between readings that is about as long, or longer, is taken for the return from it, and that
// much of the gap does not count. So no number of steps back and returns makes time pass.
class SteadyClock {
 public:
  // Through a smaller step back, time just stands still.
  static constexpr Millis kLeastStepMs = 1000;
  // No rule's shape has this id, under which stored data holds the open steps as if they were a
  // state. A reader that does not know them skips it like any other rule of someone else's.
  static constexpr std::uint64_t kShapeId = kMaxShapeId;

  // A step back, or a return. With no change of the offset, there was neither.
  struct Jump {
    Millis offset_change_ms = 0;
    Millis time_before_ms = 0;
    Millis left_at_ms = 0;  // for a return: what the clock read before it was set back
  };

  SteadyClock() = default;
  explicit SteadyClock(Millis now_ms) : now_ms_(now_ms) {}

  [[nodiscard]] Millis now_ms() const { return now_ms_; }
  // The time minus the clock's reading.
  [[nodiscard]] Millis offset_ms() const { return offset_ms_; }
  [[nodiscard]] Millis lag_ms(Millis reading_ms) const { return now_ms_ - offset_ms_ - reading_ms; }

  // The common case of `advance`. False if it has done nothing.
  [[nodiscard, gnu::always_inline]] bool try_advance(Millis reading_ms) {
    const auto gap_ms = static_cast<std::uint64_t>(-lag_ms(reading_ms));
    if (gap_ms >= static_cast<std::uint64_t>(least_return_ms_)) return false;
    now_ms_ = reading_ms + offset_ms_;
    return true;
  }
  Jump advance(Millis reading_ms);

  // Keeps a calendar rule's count in the period that the clock now shows, after a jump. Without
  // `boundaries_ms` around the new reading, the count keeps the date on which it ends.
  void redate(Segment& count, const Jump& jump, std::span<const Millis> boundaries_ms) const;

  // The step with its calendar boundaries moved from the clock's readings to this time.
  [[nodiscard]] Step dated(Step step) const {
    for (Millis& boundary_ms : step.boundaries_ms) boundary_ms += offset_ms_;
    return step;
  }

  // The stored form of the open steps, which lasts until `expiry_ms`.
  void save_steps(State& state, Millis expiry_ms) const;
  // False if the state is not such a form.
  [[nodiscard]] bool load_steps(const State& state);

 private:
  struct OpenStep {
    Millis size_ms;
    Millis from_ms;
  };

  [[nodiscard]] std::span<OpenStep> open_steps() { return {steps_.data(), step_count_}; }
  void sort_steps();
  void step_back(Millis reading_ms);
  Millis close_steps(Millis gap_ms);
  void add_up_steps();

  Millis now_ms_ = 0;
  Millis offset_ms_ = 0;  // the sum of the open steps
  Millis least_return_ms_ = kNever;
  std::size_t step_count_ = 0;
  std::array<OpenStep, 8> steps_;  // largest first
};

}  // namespace tidegate::limiter
