#include "limiter/account.hpp"

#include <algorithm>
#include <utility>

#include "limiter/transition.hpp"

namespace tidegate::limiter {
namespace {

// Leases leave enough allowance for this many calls on the store, which keeps small limits exact.
constexpr Units kExactCalls = 8;
// If round trips are too slow for leases to be useful, try again after this long.
constexpr Millis kLeasePauseMs = 1000;

// An unlimited rule must still sync now and then, or it would never learn of a block.
constexpr Units kUnlimitedUnconfirmedUnits = 1024;

Units max_unconfirmed(const Step& step) {
  if (step.limit == kUnlimited) return std::max(step.cost, kUnlimitedUnconfirmedUnits);
  return std::max(step.cost, std::min(step.limit, step.capacity) / 32);
}

}  // namespace

Millis sync_interval_ms(const Step& step) {
  return std::clamp<Millis>(step.window_ms / 16, 10, kMaxLeaseMs / 2);
}

std::size_t Account::lease_for(const Step& step, Millis now_ms) const {
  const auto found = std::ranges::find_if(leases_, [&](const Lease& lease) {
    return lease.unspent >= step.cost && lease.ends_ms > now_ms && lease.limit == step.limit;
  });
  return static_cast<std::size_t>(found - leases_.begin());
}

bool Account::is_near_limit(const Step& step, Units left) const {
  const Units margin = std::max(step.capacity / 8, std::min(step.capacity / 2, 4 * step.cost));
  return !is_leased_ && left - in_flight_ - unsent_ - step.cost < std::max<Units>(margin, 1);
}

bool Account::covers(const Step& step, Units left, Millis now_ms) const {
  if (step.cost == 0 || never_fits(step)) return false;
  if (is_leased_) return lease_for(step, now_ms) != kNoLease;
  return in_flight_ + unsent_ + step.cost <= max_unconfirmed(step) && !is_near_limit(step, left);
}

void Account::spend(const Step& step, Millis ends_ms, Millis now_ms) {
  note_demand(step, now_ms);
  if (is_leased_) {
    leases_[lease_for(step, now_ms)].unspent -= step.cost;
    return;
  }
  unsent_ = (unsent_ends_ms_ > now_ms ? unsent_ : 0) + step.cost;
  unsent_ends_ms_ = ends_ms;
}

void Account::note_demand(const Step& step, Millis now_ms) {
  if (now_ms - called_ms_ >= lease_ms(step)) {
    demand_ = 0;
    demand_since_ms_ = now_ms;
  }
  demand_ = std::min(demand_ + step.cost, kMaxSafeInteger);
  called_ms_ = now_ms;
}

Units Account::estimate(Units left, Millis now_ms) const {
  const Units unsent = unsent_ends_ms_ > now_ms ? unsent_ : 0;
  return left - in_flight_ - unsent + leases_[0].unspent + leases_[1].unspent;
}

bool Account::is_charge_due(SyncTrigger trigger, const Step& step, Millis now_ms) const {
  if (unsent_ == 0) return false;
  if (trigger != SyncTrigger::kAllowed) return true;
  // Send at half of the bound, so that the other half covers calls until the store confirms.
  return in_flight_ == 0 && (2 * (unsent_ + step.cost) > max_unconfirmed(step) ||
                             now_ms - sent_ms_ >= 2 * sync_interval_ms(step));
}

Units Account::lease_to_ask_for(SyncTrigger trigger, const Step& step, Units left,
                                Millis now_ms) const {
  if (!is_leased_ || trigger != SyncTrigger::kAllowed || awaits_lease_) return 0;
  const Lease& newest = leases_[1];
  const Millis length_ms = lease_ms(step);
  if (2 * round_trip_ms_ >= length_ms && (length_ms == 0 || now_ms - sent_ms_ < kLeasePauseMs))
    return 0;
  // Use doubles, because these are estimates and their products could overflow.
  const double rate = static_cast<double>(demand_) /
                      static_cast<double>(std::max<Millis>(now_ms - demand_since_ms_, 1));
  const Millis lead_ms = (2 * round_trip_ms_) + 1;
  const bool lasts = newest.limit == step.limit &&
                     newest.ends_ms - now_ms > std::max(lead_ms, length_ms / 8) &&
                     newest.unspent > newest.granted / 4 &&
                     static_cast<double>(newest.unspent) > rate * static_cast<double>(lead_ms);
  if (lasts || demand_ < 2 * step.cost) return 0;
  const Units most =
      std::min(2 * std::max(demand_, newest.granted), (left - (kExactCalls * step.cost)) / 2);
  const auto wanted = static_cast<Units>(
      std::min(rate * static_cast<double>(length_ms), static_cast<double>(most)));
  return wanted >= 2 * step.cost ? wanted : 0;
}

std::size_t Account::lease_to_return(SyncTrigger trigger, const Step& step, Units left,
                                     Millis now_ms) const {
  // A call must not be refused over allowance that this instance holds itself.
  const bool may_cause_refusal =
      trigger == SyncTrigger::kBeforeStoreCall &&
      left < (kExactCalls * step.cost) + leases_[0].unspent + leases_[1].unspent;
  for (std::size_t index = 0; index < leases_.size(); ++index) {
    const Lease& lease = leases_[index];
    if (lease.unspent == 0) continue;
    // An expired lease is returned by the timer or with the next renewal, to save a round trip.
    const bool has_ended = lease.ends_ms <= now_ms && trigger != SyncTrigger::kAllowed;
    const bool makes_room = index == 0 && lease_to_ask_for(trigger, step, left, now_ms) != 0;
    if (trigger == SyncTrigger::kFlush || may_cause_refusal || has_ended || makes_room)
      return index;
  }
  return kNoLease;
}

bool Account::needs_sync(const Step& step, Units left, Millis now_ms) const {
  return is_charge_due(SyncTrigger::kAllowed, step, now_ms) ||
         lease_to_ask_for(SyncTrigger::kAllowed, step, left, now_ms) != 0;
}

SyncRequest Account::take_sync_request(SyncTrigger trigger, const Step& step, Units left,
                                       Millis now_ms) {
  if (unsent_ends_ms_ <= now_ms) unsent_ = 0;
  if (trigger == SyncTrigger::kFlush) returns_next_lease_ = awaits_lease_;
  if (is_charge_due(trigger, step, now_ms)) {
    in_flight_ += unsent_;
    sent_ms_ = now_ms;
    return {.kind = SyncKind::kCharge, .units = std::exchange(unsent_, 0)};
  }
  if (const std::size_t index = lease_to_return(trigger, step, left, now_ms); index != kNoLease) {
    Lease& lease = leases_[index];
    in_flight_ -= lease.unspent;
    return {.kind = SyncKind::kReturn,
            .units = std::exchange(lease.unspent, 0),
            .granted = lease.granted,
            .ticket = lease.ticket};
  }
  const Units wanted = lease_to_ask_for(trigger, step, left, now_ms);
  if (wanted == 0) return {};
  awaits_lease_ = true;
  sent_ms_ = demand_since_ms_ = now_ms;
  demand_ = 0;
  return {.kind = SyncKind::kLease, .units = wanted};
}

void Account::confirm(SyncKind kind, Units units) {
  in_flight_ += kind == SyncKind::kReturn ? units : -units;
}

void Account::receive_lease(const Step& step, const Verdict& verdict, Millis now_ms) {
  awaits_lease_ = false;
  round_trip_ms_ = now_ms - sent_ms_;
  const bool is_unwanted = std::exchange(returns_next_lease_, false);
  if (verdict.granted == 0) return;
  // Count from when the lease was requested, which was no later than the grant. A fixed window may
  // end the lease sooner.
  const Millis ends_ms = sent_ms_ + std::min(lease_ms(step), verdict.reset_ms);
  leases_[0] = leases_[1];
  leases_[1] = {.granted = verdict.granted,
                .unspent = verdict.granted,
                .limit = step.limit,
                .ends_ms = is_unwanted ? now_ms : ends_ms,
                .ticket = verdict.ticket};
}

bool Account::is_idle(const Step& step, Millis now_ms) const {
  return unsent_ == 0 && leases_[0].unspent == 0 && leases_[1].unspent == 0 &&
         now_ms - called_ms_ >= 2 * sync_interval_ms(step);
}

}  // namespace tidegate::limiter
