#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/keyed_hash.hpp"
#include "core/time.hpp"

namespace tidegate::limiter {

// Whatever a rule counts: requests, tokens, bytes.
using Units = std::int64_t;

inline constexpr std::size_t kMaxRules = 16;
// How many different rules the limiters of one name may have between them.
inline constexpr std::size_t kMaxShapes = 128;
// How many lengths a growing lockout may have.
inline constexpr std::size_t kMaxLockouts = 8;

// The limit of a rule that counts and never refuses.
inline constexpr Units kUnlimited = kMaxSafeInteger + 1;

// An unlimited rule gets a capacity greater than all of a state's segments can count together.
constexpr Units capacity_under(Units limit, Units capacity) {
  return limit == kUnlimited ? Units{5} << 60 : capacity;
}

// A rule's name id is a hash of its name, except for these two reserved ids. The values are stored.
inline constexpr std::uint32_t kDefaultRule = 0;
inline constexpr std::uint32_t kEveryRule = 1;  // in a block, an unblock or a reset of a whole key

// Names a rule's counts in stored data. `shape` spells out its name, algorithm and window, so rules
// that differ only in limit share their counts.
inline constexpr std::int64_t kMaxShapeId = (std::int64_t{1} << 42) - 1;
inline std::uint64_t shape_id(std::string_view shape) {
  return keyed_hash({}, shape) & kMaxShapeId;
}

// A lease also lasts no more than a sixteenth of its window.
inline constexpr Millis kMaxLeaseMs = 1000;

// The values of these two enums are stored, so new ones go at the end.
enum class Algorithm : std::uint8_t {
  kSlidingWindow,
  kFixedWindow,
  kTokenBucket,
  kConcurrency,
  kCalendar,
};

enum class Action : std::uint8_t {
  kConsume,
  kReserve,
  kReservePatiently,  // for a caller that will wait: its refusal starts no lockout
  kPeek,
  kSettle,
  kRollBack,  // undoes a provisional charge, and any lockout that it caused
  kReset,
  kBlock,
  kLease,  // takes up to `cost` units, which an instance may then spend by itself
  kUnblock,
  kOverride,  // sets the key's limit to `cost` for `block_ms`; 0 ms removes the override
};

// A request asks whether a call may pass. The other actions amend a state and cannot be refused.
constexpr bool is_request(Action action) {
  switch (action) {
    case Action::kConsume:
    case Action::kReserve:
    case Action::kReservePatiently:
    case Action::kPeek:
      return true;
    case Action::kSettle:
    case Action::kRollBack:
    case Action::kReset:
    case Action::kBlock:
    case Action::kLease:
    case Action::kUnblock:
    case Action::kOverride:
      return false;
  }
  return false;
}

constexpr bool may_charge(Action action) { return is_request(action) && action != Action::kPeek; }

constexpr bool may_start_lockout(Action action) {
  return action == Action::kConsume || action == Action::kReserve;
}

constexpr bool closes_hold(Action action) {
  return action == Action::kSettle || action == Action::kRollBack;
}

enum class Reason : std::uint8_t { kOk, kLimited, kBlocked, kNeverFits };

// What a reservation must remember to find its own charge again.
struct Ticket {
  Millis mark_ms = 0;  // set and read by the algorithm
  std::uint32_t generation = 0;
};

// One rule's part in an operation. It carries the whole rule, so that any process replays it alike.
struct Step {
  Algorithm algorithm = Algorithm::kSlidingWindow;
  bool dry_run = false;
  bool is_anchored = false;  // a calendar whose boundaries are this key's own; not stored
  std::uint8_t lockout_count = 0;
  std::uint32_t name_id = kDefaultRule;
  Millis window_ms = 1;  // for a calendar rule, the longest that its period can be
  Units limit = 0;
  Units capacity = 0;   // the limit, or a token bucket's burst
  Millis block_ms = 0;  // the rule's blockFor, or the duration of a kBlock or a kOverride
  Units cost = 0;
  // Calendar rules: the period boundaries around the caller's time, ascending. There are three as
  // a store's clock may be in the period before or after the caller's.
  std::array<Millis, 3> boundaries_ms{};
  // Settling and rolling back: the reservation.
  Units reserved = 0;
  Ticket ticket{};
  // The lengths of a growing lockout, which replace `block_ms`.
  std::array<Millis, kMaxLockouts> lockouts_ms{};
};

struct Operation {
  Action action = Action::kConsume;
  std::uint32_t id = 1;  // nonzero, and unique among recent operations on the key
  Millis now_ms = 0;     // never earlier than in the key's previous operation
  Millis lag_ms = 0;     // how long time will stand still, after a small step back of the clock
};

// A key's usage before an operation. Only `controlled_transition` computes it.
struct Usage {
  Units limit = 0;  // the step's, or its key's override
  Units used = 0;
  Millis blocked_ms = 0;
  Millis override_ms = 0;
};

struct Verdict {
  Reason reason = Reason::kOk;
  bool changed_state = false;
  Units remaining = 0;
  Millis retry_after_ms = 0;  // kNever with kNeverFits
  Millis reset_ms = 0;
  Ticket ticket{};
  Units granted = 0;            // by a kLease
  Millis rollback_mark_ms = 0;  // replaces the ticket's mark in a kRollBack
  bool has_usage = false;
  Usage usage{};
};

}  // namespace tidegate::limiter
