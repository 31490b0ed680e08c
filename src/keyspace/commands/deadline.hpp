#pragma once

#include <cstdint>
#include <optional>

#include "keyspace/request.hpp"

namespace tidegate::keyspace {

// In the order of their option words in deadline.cpp.
enum class Timing : std::uint8_t { kSeconds, kMillis, kAtSeconds, kAtMillis, kKeep, kPersist };

// The instant that an argument names.
Millis parse_deadline(const Request& request, std::size_t index, Timing timing,
                      bool must_be_positive);

// EX, PX, EXAT, PXAT, and one of KEEPTTL and PERSIST.
class DeadlineOption {
 public:
  explicit DeadlineOption(Timing without_value) : without_value_(without_value) {}

  // Reads the option at `index` and steps over its value. False if there is none there, or if it
  // conflicts with an earlier one.
  bool take(const Request& request, std::size_t& index);

  [[nodiscard]] bool is_given() const { return timing_.has_value(); }
  [[nodiscard]] bool has_value() const { return is_given() && timing_ != without_value_; }
  [[nodiscard]] bool keeps() const { return timing_ == Timing::kKeep; }
  // kNever without a value.
  [[nodiscard]] Millis resolve(const Request& request) const;

 private:
  Timing without_value_;
  std::optional<Timing> timing_;
  std::size_t value_index_ = 0;
};

}  // namespace tidegate::keyspace
