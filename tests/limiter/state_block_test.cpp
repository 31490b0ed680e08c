// The memory store works on packed blocks and their summaries. It must give just what the plain
// function gives on a whole state.
#include <catch2/catch_test_macros.hpp>
#include <random>
#include <vector>

#include "limiter/memory_store.hpp"

using namespace tidegate;
using namespace tidegate::limiter;

namespace {

auto figures(const Verdict& verdict) {
  return std::tuple(verdict.reason, verdict.remaining, verdict.retry_after_ms, verdict.reset_ms,
                    verdict.ticket.mark_ms);
}

struct Hold {
  Units cost;
  Ticket in_store;
  Ticket in_model;
};

}  // namespace

TEST_CASE("Packed states give the verdicts of plain ones") {
  std::mt19937_64 random(8);
  for (int run = 0; run < 400; ++run) {
    const auto algorithm = static_cast<Algorithm>(run % 2 == 0 ? 0 : random() % 4);
    const Millis window_ms = Millis{100} << (random() % 34);
    const Units unit = run % 5 == 0 ? Units{1} << (random() % 46) : 1;
    const Units limit = unit * (1 + static_cast<Units>(random() % 120));
    MemoryStore store({}, std::size_t{1} << 20);
    const Target target{.table = store.table_for(1, algorithm, window_ms), .fingerprint = 1};
    State model;
    std::vector<Hold> holds;
    Millis now_ms = 0;
    for (int call = 0; call < 600; ++call) {
      now_ms += static_cast<Millis>(random() % (window_ms / (random() % 200 == 0 ? 1 : 24)));
      Step step{.algorithm = algorithm,
                .window_ms = window_ms,
                .limit = limit,
                .capacity = limit,
                .block_ms = run % 7 == 0 ? window_ms / 4 : 0,
                .cost = random() % 8 == 0 ? static_cast<Units>(random() % (5 * unit)) : unit};
      Step model_step = step;
      auto action = static_cast<Action>(random() % 2 == 0 ? 0 : random() % 5);
      if (action == Action::kSettle && holds.empty()) action = Action::kConsume;
      if (action == Action::kSettle) {
        std::swap(holds[random() % 2 == 0 ? random() % holds.size() : holds.size() - 1],
                  holds.back());
        step.reserved = model_step.reserved = holds.back().cost;
        step.ticket = holds.back().in_store;
        model_step.ticket = holds.back().in_model;
        holds.pop_back();
      }
      Verdict expected;
      Verdict actual;
      transition({.action = action, .id = 1U + call, .now_ms = now_ms}, {&model_step, 1},
                 {&model, 1}, {&expected, 1});
      const Fault fault = call % 2 == 0
                              ? store.apply_one(action, now_ms, step, target, actual)
                              : store.apply(action, now_ms, {&step, 1}, {&target, 1}, {&actual, 1});
      REQUIRE((fault == Fault::kNone && figures(actual) == figures(expected)));
      if (actual.ticket.generation != 0)
        holds.push_back({step.cost, actual.ticket, expected.ticket});
    }
  }
}

TEST_CASE("A block holds the largest counts and times") {
  State state;
  state.head = {.blocked_until_ms = kMaxSafeInteger, .generation = ~0U, .open_holds = 65'535};
  for (Millis index = 0; index < State::kMaxSegments; ++index) {
    state.append(
        {.ends_ms = 1 + (index * (kMaxSafeInteger / 33)), .count = State::kMaxCount - index});
  }
  MemoryStore store({}, std::size_t{1} << 20);
  const Target target{.table = store.table_for(1, Algorithm::kSlidingWindow, 1), .fingerprint = 1};
  REQUIRE(store.write(target, state));
  State loaded;
  target.load(loaded);
  CHECK((loaded.head.generation == ~0U && loaded.expiry_ms() == kMaxSafeInteger));
  CHECK(std::ranges::equal(loaded.segments(), state.segments(), [](Segment one, Segment other) {
    return one.ends_ms == other.ends_ms && one.count == other.count;
  }));
}
