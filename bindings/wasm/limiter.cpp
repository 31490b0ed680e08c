#include <emscripten/bind.h>

#include "limiter/memory_store.hpp"
#include "steps.hpp"

namespace tidegate::wasm {
namespace {

using limiter::Action;
using limiter::kMaxRules;
using limiter::MemoryStore;
using limiter::RuleTable;

MemoryStore& store_at(Handle store) { return *object_at<MemoryStore>(store); }

Handle create_store(std::size_t max_bytes) {
  return create<MemoryStore>(hash_key_from_host(), max_bytes);
}

void set_max_bytes(Handle store, std::size_t max_bytes) { store_at(store).set_max_bytes(max_bytes); }

double shape_id(std::size_t text_bytes) {
  return static_cast<double>(limiter::shape_id(text_between(0, text_bytes)));
}

Handle table_for(Handle store, double shape, int algorithm) {
  return handle_of(
      store_at(store).table_for(whole(shape), static_cast<limiter::Algorithm>(algorithm)));
}

template <std::size_t kCapacity>
int apply_steps(Handle handle, Action action, std::size_t count) {
  MemoryStore& store = store_at(handle);
  std::array<limiter::Step, kCapacity> steps;
  std::array<limiter::Target, kCapacity> targets;
  std::array<limiter::Verdict, kCapacity> verdicts;
  for (std::size_t index = 0; index < count; ++index) {
    const double* fields = fields_of(index);
    steps[index] = read_step(fields);
    targets[index].table = object_at<RuleTable>(static_cast<Handle>(fields[kPlace]));
    const bool repeats_key = index != 0 && fields[kKeyStart] == fields_of(index - 1)[kKeyStart];
    targets[index].fingerprint =
        repeats_key ? targets[index - 1].fingerprint
                    : store.fingerprint(text_between(static_cast<std::size_t>(fields[kKeyStart]),
                                                     static_cast<std::size_t>(fields[kKeyEnd])));
  }
  const Fault fault = store.apply<kCapacity>(action, clock_ms(), {steps.data(), count},
                                             {targets.data(), count}, {verdicts.data(), count});
  if (fault != Fault::kNone) return -static_cast<int>(fault);
  for (std::size_t index = 0; index < count; ++index) {
    write_verdict(fields_of(index) + kVerdict, verdicts[index]);
  }
  return static_cast<int>(limiter::deciding_rule({steps.data(), count}, {verdicts.data(), count}));
}

// Both give the index of the deciding rule, or a negated fault.
[[gnu::flatten]] int consume_one(Handle store) { return apply_steps<1>(store, Action::kConsume, 1); }

int apply(Handle store, int action, std::size_t count) {
  // Clearing the arrays for sixteen rules would take as long as deciding two.
  constexpr std::size_t kFewRules = 2;
  return count <= kFewRules ? apply_steps<kFewRules>(store, static_cast<Action>(action), count)
                            : apply_steps<kMaxRules>(store, static_cast<Action>(action), count);
}

std::size_t sweep_and_measure(Handle store) {
  store_at(store).sweep_all(clock_ms());
  return store_at(store).budget().used_bytes();
}

std::size_t key_count(Handle table) { return object_at<RuleTable>(table)->slots().size(); }

double eviction_count(Handle table) {
  return static_cast<double>(object_at<RuleTable>(table)->evictions());
}

int snapshot(Handle store) {
  output.reset();
  return -static_cast<int>(store_at(store).write_snapshot(output, clock_ms()));
}

int restore(Handle store) {
  return -static_cast<int>(store_at(store).restore(input.view(), clock_ms()));
}

}  // namespace

EMSCRIPTEN_BINDINGS(limiter) {
  emscripten::function("createStore", create_store);
  emscripten::function("destroyStore", destroy<MemoryStore>);
  emscripten::function("setMaxBytes", set_max_bytes);
  emscripten::function("shapeId", shape_id);
  emscripten::function("tableFor", table_for);
  emscripten::function("consumeOne", consume_one);
  emscripten::function("apply", apply);
  emscripten::function("sweepAndMeasure", sweep_and_measure);
  emscripten::function("keyCount", key_count);
  emscripten::function("evictionCount", eviction_count);
  emscripten::function("snapshot", snapshot);
  emscripten::function("restore", restore);
}

}  // namespace tidegate::wasm
