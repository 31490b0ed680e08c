// The part of KnownKeys that decides from accounts, without asking the store.
#include <algorithm>
#include <utility>

#include "limiter/known_keys.hpp"

namespace tidegate::limiter {
namespace {

// Static, because initialising these on each call would take longer than a decision.
constinit std::array<State, kMaxRules> states{};
std::array<Step, kMaxRules> changed_steps;
constinit std::array<const Step*, kMaxRules> effective_steps{};

}  // namespace

const Step* KnownKeys::load_effective_step(const Step* step, const Place& place, Millis now_ms,
                                           State& state, Step& copy) {
  place.stored().load_aged(state, now_ms);
  if (!memory_.has_manual_controls(place.fingerprint)) return step;
  Controls controls;
  memory_.load_controls(place.fingerprint, controls);
  controls.apply_to({.action = Action::kPeek, .now_ms = now_ms}, copy = *step, state);
  return &copy;
}

Target KnownKeys::near_limit_mark_of(const Place& place, std::uint32_t store_id) const {
  return {near_limit_marks_, mixed(place.fingerprint, place.tables->stored->shape_id() + store_id)};
}

bool KnownKeys::may_trust_cache(const Step& step, const Place& place, std::uint32_t store_id,
                                Millis now_ms) {
  const Target mark = near_limit_mark_of(place, store_id);
  if (const StateSlot* slot = near_limit_marks_->find(mark.fingerprint);
      slot != nullptr && slot->expiry_ms() > now_ms)
    return false;
  if (place.tables->stored->find(place.fingerprint) != nullptr) return true;
  std::uint64_t evictions = 0;
  for (const RuleTables& rule : std::span(rules_.data(), rule_count_))
    evictions += rule.stored->evictions();
  if (std::exchange(seen_evictions_, evictions) != evictions) evicted_ms_ = now_ms;
  return now_ms - evicted_ms_ >= step.window_ms;
}

KnownKeys::SpendResult KnownKeys::spend(Millis clock_ms, std::uint32_t store_id,
                                        std::span<const Step> steps, std::span<const Place> places,
                                        std::span<Account* const> accounts,
                                        std::span<Verdict> verdicts) {
  const Millis now_ms = now_at(clock_ms);
  steps = memory_.dated(steps);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = *load_effective_step(&steps[index], places[index], now_ms, states[index],
                                            changed_steps[index]);
    effective_steps[index] = &step;
    const Units left = units_left(states[index], step, now_ms);
    // After a pause, the store must confirm that an override that raises the limit is still there.
    const bool has_stale_override =
        step.limit > steps[index].limit && accounts[index]->is_idle(step, now_ms);
    const bool is_covered =
        !has_stale_override && states[index].head.blocked_until_ms == 0 &&
        accounts[index]->covers(step, left, now_ms) &&
        (accounts[index]->is_leased() || may_trust_cache(step, places[index], store_id, now_ms));
    if (!is_covered) return SpendResult::kAskStore;
    verdicts[index] = {
        .remaining = left, .has_usage = &step != &steps[index], .usage = {.limit = step.limit}};
  }
  bool needs_sync = false;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    const Step& step = *effective_steps[index];
    Account& account = *accounts[index];
    Verdict& verdict = verdicts[index];
    const Units left = verdict.remaining;
    // Only a copy of the state is charged, to learn when this call stops counting.
    State& state = states[index];
    if (!account.is_leased() || !state.has_charges())
      detail::charge(state, step, step.cost, now_ms);
    const bool is_bucket = step.algorithm == Algorithm::kTokenBucket;
    const Millis ends_ms = std::min(state.expiry_ms(), now_ms + horizon_ms(step));
    account.spend(step, is_bucket ? now_ms + horizon_ms(step) : ends_ms, now_ms);
    verdict.remaining =
        std::clamp<Units>(account.estimate(left, now_ms), 0, step.capacity - step.cost);
    verdict.reset_ms = ends_ms - now_ms;
    needs_sync = needs_sync || account.needs_sync(step, left, now_ms);
  }
  return needs_sync ? SpendResult::kAllowedNeedsSync : SpendResult::kAllowed;
}

SyncRequest KnownKeys::next_sync_request(SyncTrigger trigger, Millis clock_ms,
                                         std::uint32_t store_id, const Step& given,
                                         const Place& place, Account& account) {
  const Millis now_ms = now_at(clock_ms);
  State state;
  const Step& step = *load_effective_step(&given, place, now_ms, state, changed_steps[0]);
  const Units left = state.head.blocked_until_ms != 0 ? 0 : units_left(state, step, now_ms);
  if (state.has_charges() && account.is_near_limit(step, left)) {
    State mark;
    mark.append(
        {.ends_ms = now_ms + std::min(2 * step.window_ms, kMaxNearLimitMarkMs), .count = 1});
    memory_.write(near_limit_mark_of(place, store_id), mark);
  }
  return account.take_sync_request(trigger, step, left, now_ms);
}

}  // namespace tidegate::limiter
