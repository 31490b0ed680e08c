#include "limiter/known_keys.hpp"

#include <emscripten/bind.h>

#include "journal.hpp"
#include "steps.hpp"

namespace tidegate::wasm {
namespace {

using limiter::Account;
using limiter::Action;
using limiter::KnownKeys;

KnownKeys& known_at(Handle known) { return *object_at<KnownKeys>(known); }

template <class Run>
auto run_known(Handle known, std::size_t count, Run run) {
  return run_steps<KnownKeys::Place, const KnownKeys::RuleTables>(known_at(known).memory(), count,
                                                                  run);
}

Handle create_known_keys(std::size_t max_bytes) {
  return create<KnownKeys>(hash_key_from_host(), max_bytes);
}

Handle memory_of(Handle known) { return handle_of(&known_at(known).memory()); }

Handle known_tables_for(Handle known, double shape, int algorithm, double window_ms,
                        int is_dry_run) {
  const KnownKeys::RuleTables* tables = known_at(known).tables_for(
      whole(shape), static_cast<limiter::Algorithm>(algorithm), whole(window_ms));
  if (tables == nullptr) return 0;
  tables->stored->note_rule(is_dry_run != 0);
  tables->fallback->note_rule(is_dry_run != 0);
  return handle_of(tables);
}

std::size_t known_key_count(Handle tables) {
  return KnownKeys::key_count(*object_at<KnownKeys::RuleTables>(tables));
}

double known_eviction_count(Handle handle) {
  const auto& tables = *object_at<KnownKeys::RuleTables>(handle);
  return static_cast<double>(tables.stored->evictions() + tables.fallback->evictions());
}

// Caches the latest replay as the record of the key in the text area.
void learn(Handle handle, std::size_t key_bytes, double shift_ms, std::uint32_t store_id,
           int is_refused) {
  KnownKeys& known = known_at(handle);
  const std::uint64_t fingerprint = known.memory().fingerprint(text_between(0, key_bytes));
  known.learn(clock_ms(), whole(shift_ms), fingerprint, journal.record());
  if (is_refused != 0) known.note_refusal(clock_ms(), fingerprint, store_id);
}

double recall(Handle known, int action, std::size_t count, std::uint32_t store_id) {
  return static_cast<double>(run_known(known, count, [&](auto steps, auto places, auto verdicts) {
    return known_at(known).recall(static_cast<Action>(action), clock_ms(), store_id, steps, places,
                                  verdicts);
  }));
}

int apply_fallback(Handle known, int action, std::size_t count) {
  return result_of(known_at(known).memory(),
                   run_known(known, count, [&](auto steps, auto places, auto verdicts) {
                     return known_at(known).apply_fallback(static_cast<Action>(action), clock_ms(),
                                                           steps, places, verdicts);
                   }));
}

int amend_stored(Handle known, int action, std::size_t count, double shift_ms) {
  return negated(run_known(known, count, [&](auto steps, auto places, auto /*verdicts*/) {
    return known_at(known).amend_stored(static_cast<Action>(action), clock_ms(), whole(shift_ms),
                                        steps, places);
  }));
}

void take_fallback(Handle known) {
  run_known(known, 1, [&](auto steps, auto places, auto verdicts) {
    known_at(known).take_fallback(clock_ms(), steps[0], places[0], verdicts[0]);
    return 0;
  });
}

Handle create_account(int consistency) {
  return create<Account>(static_cast<limiter::Consistency>(consistency));
}

Account* account_of(std::size_t index) {
  return object_at<Account>(static_cast<Handle>(whole(step_fields(index)[StepField::kAccount])));
}

int spend(Handle known, std::size_t count, std::uint32_t store_id) {
  static std::array<Account*, limiter::kMaxRules> accounts;
  for (std::size_t index = 0; index < count; ++index) accounts[index] = account_of(index);
  return std::to_underlying(run_known(known, count, [&](auto steps, auto places, auto verdicts) {
    return known_at(known).spend(clock_ms(), store_id, steps, places, accounts, verdicts);
  }));
}

// The remaining functions take one step. This one returns the sync request's kind, and passes its
// other fields in the first verdict.
int next_sync_request(Handle known, int trigger, std::uint32_t store_id) {
  return std::to_underlying(run_known(known, 1, [&](auto steps, auto places, auto verdicts) {
    const limiter::SyncRequest request =
        known_at(known).next_sync_request(static_cast<limiter::SyncTrigger>(trigger), clock_ms(),
                                          store_id, steps[0], places[0], *account_of(0));
    verdicts[0] = {
        .remaining = request.units, .ticket = request.ticket, .granted = request.granted};
    return request.kind;
  }));
}

// Returns the units that the store counts as spent, but that this instance still holds.
double note_demand(Handle known) {
  const Millis now_ms = known_at(known).now_at(clock_ms());
  account_of(0)->note_demand(first_step(), now_ms);
  return static_cast<double>(std::max<limiter::Units>(account_of(0)->estimate(0, now_ms), 0));
}

// The result is passed in the first step, whose `cost` is the request's units. For a lease,
// `reserved` is the units granted, `ticket` is the lease's, and `block_ms` is its reset_ms.
void finish_sync_request(Handle known, int kind) {
  const limiter::Step& step = first_step();
  if (static_cast<limiter::SyncKind>(kind) != limiter::SyncKind::kLease) {
    account_of(0)->confirm(static_cast<limiter::SyncKind>(kind), step.cost);
    return;
  }
  account_of(0)->receive_lease(
      step, {.reset_ms = step.block_ms, .ticket = step.ticket, .granted = step.reserved},
      known_at(known).now_at(clock_ms()));
}

int is_account_idle(Handle known) {
  return account_of(0)->is_idle(first_step(), known_at(known).now_at(clock_ms())) ? 1 : 0;
}

double sync_interval_ms() { return static_cast<double>(limiter::sync_interval_ms(first_step())); }

}  // namespace

EMSCRIPTEN_BINDINGS(known_keys) {
  emscripten::function("createKnownKeys", create_known_keys);
  emscripten::function("destroyKnownKeys", destroy<KnownKeys>);
  emscripten::function("memoryOf", memory_of);
  emscripten::function("knownTablesFor", known_tables_for);
  emscripten::function("knownKeyCount", known_key_count);
  emscripten::function("knownEvictionCount", known_eviction_count);
  emscripten::function("learn", learn);
  emscripten::function("recall", recall);
  emscripten::function("applyFallback", apply_fallback);
  emscripten::function("amendStored", amend_stored);
  emscripten::function("takeFallback", take_fallback);
  emscripten::function("createAccount", create_account);
  emscripten::function("destroyAccount", destroy<Account>);
  emscripten::function("spend", spend);
  emscripten::function("nextSyncRequest", next_sync_request);
  emscripten::function("noteDemand", note_demand);
  emscripten::function("finishSyncRequest", finish_sync_request);
  emscripten::function("isAccountIdle", is_account_idle);
  emscripten::function("syncIntervalMs", sync_interval_ms);
}

}  // namespace tidegate::wasm
