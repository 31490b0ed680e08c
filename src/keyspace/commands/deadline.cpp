#include "keyspace/commands/deadline.hpp"

#include <array>

namespace tidegate::keyspace {

Millis parse_deadline(const Request& request, std::size_t index, Timing timing,
                      bool must_be_positive) {
  Millis deadline_ms = request.integer(index);
  const bool is_in_seconds = timing == Timing::kSeconds || timing == Timing::kAtSeconds;
  const Millis base_ms = timing <= Timing::kMillis ? request.database.now_ms() : 0;
  const bool is_sound =
      (deadline_ms > 0 || !must_be_positive) &&
      (!is_in_seconds || (deadline_ms <= kNever / 1000 && deadline_ms >= -kNever / 1000)) &&
      !__builtin_add_overflow(deadline_ms * (is_in_seconds ? 1000 : 1), base_ms, &deadline_ms);
  if (!is_sound) request.reply.fail({"ERR invalid expire time in '", request.name, "' command"});
  // The very last millisecond stands for no deadline.
  return std::min(deadline_ms, kNever - 1);
}

bool DeadlineOption::take(const Request& request, std::size_t& index) {
  static constexpr std::array<std::string_view, 6> kWords{"ex",   "px",      "exat",
                                                          "pxat", "keepttl", "persist"};
  for (std::size_t word = 0; word < kWords.size(); ++word) {
    const auto timing = static_cast<Timing>(word);
    const std::size_t values = timing < Timing::kKeep ? 1 : 0;
    if (!request.is(index, kWords[word], values)) continue;
    if ((values == 0 && timing != without_value_) || timing_.value_or(timing) != timing)
      return false;
    timing_ = timing;
    value_index_ = index += values;
    return true;
  }
  return false;
}

Millis DeadlineOption::resolve(const Request& request) const {
  if (!timing_ || !has_value()) return kNever;
  return parse_deadline(request, value_index_, *timing_, true);
}

}  // namespace tidegate::keyspace
