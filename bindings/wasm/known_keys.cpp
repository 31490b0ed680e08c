#include "limiter/known_keys.hpp"

#include <emscripten/bind.h>

#include "journal.hpp"
#include "steps.hpp"

namespace tidegate::wasm {
namespace {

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

Handle known_tables_for(Handle known, double shape, int algorithm, double window_ms) {
  return handle_of(known_at(known).tables_for(
      whole(shape), static_cast<limiter::Algorithm>(algorithm), whole(window_ms)));
}

std::size_t known_key_count(Handle tables) {
  return KnownKeys::key_count(*object_at<KnownKeys::RuleTables>(tables));
}

double known_eviction_count(Handle handle) {
  const auto& tables = *object_at<KnownKeys::RuleTables>(handle);
  return static_cast<double>(tables.stored->evictions() + tables.fallback->evictions());
}

// Takes in the latest replay, as the record of the key in the text area.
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
}

}  // namespace tidegate::wasm
