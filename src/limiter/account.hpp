#pragma once

#include <array>
#include <cstdint>

#include "limiter/step.hpp"

namespace tidegate::limiter {

enum class Consistency : std::uint8_t { kExact, kLeased, kEventual };

// The event that makes an account check whether it must sync with the store.
enum class SyncTrigger : std::uint8_t {
  kAllowed,  // a call has been allowed, here or by the store
  kTimer,
  kBeforeStoreCall,  // a call is about to go to the store
  kFlush,
};

enum class SyncKind : std::uint8_t { kNone, kCharge, kLease, kReturn };

// A call that an account needs to be sent to the store.
struct SyncRequest {
  SyncKind kind = SyncKind::kNone;
  Units units = 0;    // to charge, to ask for, or to give back
  Units granted = 0;  // for a return: the size of the original lease
  Ticket ticket{};
};

// This instance's local allowance for one rule and key. The store is charged either in advance
// (leases) or afterwards (unsent charges). `left` is always the remaining allowance that the store
// last reported.
//
// Leases never exceed the limit, because the store counts a lease as if it were all spent at the
// moment that it expires.
//
// Unsent charges exceed the limit by at most `max_unconfirmed` per instance. To see why, take the
// decision with the newest view of the store. The charges that it saw were within the limit, and
// any charge that it missed was still unconfirmed at the last decision of the instance that made
// it.
class Account {
 public:
  explicit Account(Consistency consistency) : is_leased_(consistency == Consistency::kLeased) {}

  [[nodiscard]] bool is_leased() const { return is_leased_; }

  // Whether this instance may allow the step by itself.
  [[nodiscard]] bool covers(const Step& step, Units left, Millis now_ms) const;
  // `ends_ms` is when the charge would stop counting.
  void spend(const Step& step, Millis ends_ms, Millis now_ms);
  // Counts a call that has been allowed, here or by the store, towards the size of the next lease.
  void note_demand(const Step& step, Millis now_ms);

  // What is really left, as far as this instance can tell.
  [[nodiscard]] Units estimate(Units left, Millis now_ms) const;
  // Whether other instances may be about to use up the rest, so that a stale view would mislead.
  [[nodiscard]] bool is_near_limit(const Step& step, Units left) const;

  // Whether a call that was just allowed has made a sync request due.
  [[nodiscard]] bool needs_sync(const Step& step, Units left, Millis now_ms) const;
  // Answer each request with `confirm` or `receive_lease`, even if the request fails.
  SyncRequest take_sync_request(SyncTrigger trigger, const Step& step, Units left, Millis now_ms);
  void confirm(SyncKind kind, Units units);
  // `verdict.granted` is 0 after a failure.
  void receive_lease(const Step& step, const Verdict& verdict, Millis now_ms);

  // Whether the account has no unsent charges or leased units, and has had no recent call.
  [[nodiscard]] bool is_idle(const Step& step, Millis now_ms) const;

 private:
  struct Lease {
    Units granted = 0;
    Units unspent = 0;
    Units limit = 0;  // the lease is valid only for calls with this same limit
    Millis ends_ms = 0;
    Ticket ticket{};
  };

  static constexpr std::size_t kNoLease = 2;

  [[nodiscard]] std::size_t lease_for(const Step& step, Millis now_ms) const;
  [[nodiscard]] std::size_t lease_to_return(SyncTrigger trigger, const Step& step, Units left,
                                            Millis now_ms) const;
  [[nodiscard]] Units lease_to_ask_for(SyncTrigger trigger, const Step& step, Units left,
                                       Millis now_ms) const;
  [[nodiscard]] bool is_charge_due(SyncTrigger trigger, const Step& step, Millis now_ms) const;

  bool is_leased_;
  bool awaits_lease_ = false;
  // Units of charges in flight, minus units of lease returns in flight.
  Units in_flight_ = 0;
  Millis called_ms_ = 0;
  // When the last charge was sent, or the last lease asked for.
  Millis sent_ms_ = -kNever / 2;

  Units unsent_ = 0;
  Millis unsent_ends_ms_ = 0;

  // The older one first.
  std::array<Lease, 2> leases_{};
  Units demand_ = 0;
  Millis demand_since_ms_ = 0;
  Millis round_trip_ms_ = 0;
  // Set by a flush, so that a lease that is still in flight is returned when it arrives.
  bool returns_next_lease_ = false;
};

// The longest that a charge stays unsent, and the interval of the timer.
Millis sync_interval_ms(const Step& step);

}  // namespace tidegate::limiter
