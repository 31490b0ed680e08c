#include "limiter/known_keys.hpp"

#include <catch2/catch_test_macros.hpp>
#include <memory>
#include <random>

using namespace tidegate;
using namespace tidegate::limiter;

namespace {

constexpr std::uint64_t kShape = 7;
constexpr std::uint64_t kKey = 1;
constexpr std::uint32_t kStore = 1;
// How far this instance's clock is ahead of the store's.
constexpr Millis kShiftMs = 123'456;

// One key on a store, and one instance that has seen it.
struct Pair {
  std::unique_ptr<Record> record = std::make_unique<Record>();
  KnownKeys known{{}, std::size_t{1} << 20};
  Call call;
  KnownKeys::Place place;

  Pair(Algorithm algorithm, Units limit)
      : place{.tables = known.tables_for(kShape, algorithm, 1000), .fingerprint = kKey} {
    call.step_count = 1;
    call.shape_ids[0] = kShape;
    call.steps[0] = {
        .algorithm = algorithm, .window_ms = 1000, .limit = limit, .capacity = limit, .cost = 1};
  }

  Verdict on_store(Millis now_ms) {
    Verdict verdict;
    record->apply(call, 1, now_ms, {&verdict, 1});
    return verdict;
  }

  void learn(Millis now_ms) { known.learn(now_ms + kShiftMs, kShiftMs, kKey, *record); }

  Verdict on_fallback(Millis now_ms) {
    Verdict verdict;
    REQUIRE(known.apply_fallback(call.action, now_ms + kShiftMs, {call.steps.data(), 1},
                                 {&place, 1}, {&verdict, 1}) == Fault::kNone);
    return verdict;
  }

  Units recall(Millis now_ms, std::uint32_t store_id) {
    Verdict verdict;
    return known.recall(call.action, now_ms + kShiftMs, store_id, {call.steps.data(), 1},
                        {&place, 1}, {&verdict, 1});
  }
};

}  // namespace

TEST_CASE("The fallback goes on just as the store would have") {
  std::mt19937 random(5);
  for (int run = 0; run < 300; ++run) {
    Pair pair(static_cast<Algorithm>(run % 3), 1 + static_cast<Units>(random() % 32));
    pair.call.steps[0].block_ms = run % 5 == 0 ? 700 : 0;
    Millis now_ms = 0;
    for (int call = 0; call < 120; ++call) {
      now_ms += static_cast<Millis>(random() % 40);
      pair.call.steps[0].cost = 1 + static_cast<Units>(random() % 2);
      const Verdict expected = pair.on_store(now_ms);
      if (call < 40) {
        pair.learn(now_ms);
        continue;
      }
      const Verdict actual = pair.on_fallback(now_ms);
      REQUIRE(std::tuple(actual.reason, actual.remaining, actual.retry_after_ms) ==
              std::tuple(expected.reason, expected.remaining, expected.retry_after_ms));
    }
  }
}

TEST_CASE("Two full sets of segments are added without losing a charge") {
  Pair pair(Algorithm::kSlidingWindow, 1000);
  for (Millis now_ms = 0; now_ms < 990; now_ms += 10) {
    pair.on_store(now_ms);
    pair.learn(now_ms);
    CHECK(pair.on_fallback(now_ms + 5).remaining == 1000 - (2 * ((now_ms / 10) + 1)));
  }
}

TEST_CASE("A refusal is repeated for its own store, and for a limited time") {
  Pair pair(Algorithm::kSlidingWindow, 1);
  pair.call.steps[0].window_ms = 60'000;
  pair.on_store(0);
  pair.learn(0);
  CHECK(pair.recall(0, kStore) == 0);
  pair.known.note_refusal(kShiftMs, kKey, kStore);
  CHECK(pair.recall(KnownKeys::kRefusalLifetimeMs - 1, kStore) == 1);
  CHECK(pair.recall(KnownKeys::kRefusalLifetimeMs - 1, kStore + 1) == 0);
  CHECK(pair.recall(KnownKeys::kRefusalLifetimeMs, kStore) == 0);
}
