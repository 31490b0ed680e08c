#include <emscripten/bind.h>

#include "limiter/memory_store.hpp"
#include "snapshot.hpp"
#include "steps.hpp"

namespace tidegate::wasm {
namespace {

using limiter::Action;
using limiter::Algorithm;
using limiter::MemoryStore;
using limiter::RuleTable;

MemoryStore& store_at(Handle store) { return *object_at<MemoryStore>(store); }

Handle create_store(std::size_t max_bytes) {
  return create<MemoryStore>(hash_key_from_host(), max_bytes);
}

void set_max_bytes(Handle store, std::size_t max_bytes) {
  store_at(store).set_max_bytes(max_bytes);
}

double shape_id(std::size_t text_bytes) {
  return static_cast<double>(limiter::shape_id(text_between(0, text_bytes)));
}

Handle table_for(Handle store, double shape, int algorithm, double window_ms, int is_dry_run) {
  RuleTable* table =
      store_at(store).table_for(whole(shape), static_cast<Algorithm>(algorithm), whole(window_ms));
  if (table != nullptr) table->note_rule(is_dry_run != 0);
  return handle_of(table);
}

// For a rule whose lockouts grow, and which so keeps strikes.
void note_strikes(Handle store, int is_dry_run) {
  store_at(store).controls_target(limiter::Controls::kStrikes, 0).table->note_rule(is_dry_run != 0);
}

int apply(Handle store, int action, std::size_t count) {
  return result_of(store_at(store),
                   run_steps<limiter::Target, RuleTable>(
                       store_at(store), count, [&](auto steps, auto targets, auto verdicts) {
                         return store_at(store).apply(static_cast<Action>(action), clock_ms(),
                                                      steps, targets, verdicts);
                       }));
}

// The next two functions read the first step in the exchange.
int is_always_refused() {
  const limiter::Step& step = first_step();
  return limiter::never_fits(step) && !step.dry_run ? 1 : 0;
}

double horizon_ms() { return static_cast<double>(limiter::horizon_ms(first_step())); }

std::size_t sweep_and_measure(Handle store) {
  store_at(store).sweep_all(clock_ms());
  return store_at(store).budget().used_bytes();
}

std::size_t key_count(Handle table) { return object_at<RuleTable>(table)->slots().size(); }

double eviction_count(Handle table) {
  return static_cast<double>(object_at<RuleTable>(table)->evictions());
}

int snapshot(Handle store) {
  HostSink sink;
  return negated(store_at(store).write_snapshot(sink, clock_ms()));
}

int restore(Handle store, std::size_t snapshot_bytes) {
  HostSource source(snapshot_bytes);
  return result_of(store_at(store), store_at(store).restore(source, clock_ms()));
}

}  // namespace

EMSCRIPTEN_BINDINGS(limiter) {
  emscripten::function("createStore", create_store);
  emscripten::function("destroyStore", destroy<MemoryStore>);
  emscripten::function("setMaxBytes", set_max_bytes);
  emscripten::function("shapeId", shape_id);
  emscripten::function("tableFor", table_for);
  emscripten::function("noteStrikes", note_strikes);
  emscripten::function("apply", apply);
  emscripten::function("isAlwaysRefused", is_always_refused);
  emscripten::function("horizonMs", horizon_ms);
  emscripten::function("sweepAndMeasure", sweep_and_measure);
  emscripten::function("keyCount", key_count);
  emscripten::function("evictionCount", eviction_count);
  emscripten::function("snapshot", snapshot);
  emscripten::function("restore", restore);
}

}  // namespace tidegate::wasm
