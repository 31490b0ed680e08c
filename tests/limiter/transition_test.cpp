#include "limiter/transition.hpp"

#include <catch2/catch_test_macros.hpp>
#include <deque>
#include <memory>
#include <random>
#include <vector>

#include "limiter/journal.hpp"
#include "limiter/memory_store.hpp"

using namespace tidegate;
using namespace tidegate::limiter;

namespace {

Step rule(Algorithm algorithm, Units limit, Millis window_ms) {
  return {
      .algorithm = algorithm, .window_ms = window_ms, .limit = limit, .capacity = limit, .cost = 1};
}

Verdict apply(State& state, const Step& step, Millis now_ms, Action action = Action::kConsume) {
  Verdict verdict;
  transition({.action = action, .now_ms = now_ms}, {&step, 1}, {&state, 1}, {&verdict, 1});
  return verdict;
}

}  // namespace

TEST_CASE("A large sliding window never passes its limit, and admits nearly all that it could") {
  constexpr Units kLimit = 500;
  constexpr Millis kWindowMs = 10'000;
  constexpr int kWindows = 30;
  State state;
  std::deque<Millis> in_window;
  std::mt19937 random(1);
  int admitted = 0;
  for (Millis now_ms = 0; now_ms < kWindows * kWindowMs;
       now_ms += static_cast<Millis>(random() % 20)) {
    if (apply(state, rule(Algorithm::kSlidingWindow, kLimit, kWindowMs), now_ms).reason !=
        Reason::kOk)
      continue;
    ++admitted;
    in_window.push_back(now_ms);
    while (in_window.front() <= now_ms - kWindowMs) in_window.pop_front();
    REQUIRE(std::ssize(in_window) <= kLimit);
  }
  CHECK(admitted >= kWindows * kLimit * 96 / 100);
}

TEST_CASE("Debt without end saturates rather than overflows") {
  for (const Algorithm algorithm :
       {Algorithm::kSlidingWindow, Algorithm::kFixedWindow, Algorithm::kTokenBucket}) {
    State state;
    Step step = rule(algorithm, 1, Millis{1} << 41);
    step.cost = kMaxSafeInteger;
    for (Millis now_ms = 0; now_ms < 5000; ++now_ms) apply(state, step, now_ms, Action::kSettle);
    step.cost = 1;
    const Verdict verdict = apply(state, step, 5000);
    CHECK(verdict.reason == Reason::kLimited);
    CHECK((verdict.retry_after_ms > 0 && verdict.retry_after_ms <= kMaxSafeInteger));
  }
}

TEST_CASE("The memory store and a journal give the same verdicts, across checkpoints") {
  std::mt19937 random(3);
  MemoryStore store({}, std::size_t{1} << 20);
  const auto journal = std::make_unique<Journal>();
  std::string text = ";";
  Call call;
  call.step_count = 1;
  for (Millis now_ms = 0; now_ms < 20'000; now_ms += 1 + static_cast<Millis>(random() % 9)) {
    const auto algorithm = static_cast<Algorithm>(random() % 3);
    call.action = random() % 50 == 0 ? Action::kReset : Action::kConsume;
    call.shape_ids[0] = static_cast<std::uint64_t>(algorithm);
    call.steps[0] = rule(algorithm, 10 + static_cast<Units>(random() % 40), 1000);
    call.steps[0].block_ms = random() % 20 == 0 ? 100 : 0;
    const Target target{.table = store.table_for(call.shape_ids[0], algorithm, 1000),
                        .fingerprint = 1};
    Verdict expected;
    REQUIRE(store.apply(call.action, now_ms, {call.steps.data(), 1}, {&target, 1},
                        {&expected, 1}) == Fault::kNone);

    ByteWriter out;
    journal->write_call_text(out, call);
    const std::string id = std::to_string(now_ms);
    static Verdict actual;
    const auto keep = [](const Call& /*call*/, std::span<const Verdict> made) { actual = made[0]; };
    REQUIRE(journal->replay(text) == Fault::kNone);
    REQUIRE(journal->apply(now_ms, out.view(), id, keep) == Fault::kNone);
    text.append(id).append(",").append(out.view()).append("#").append(id).append(";");
    REQUIRE(std::tuple(actual.reason, actual.remaining, actual.retry_after_ms, actual.reset_ms) ==
            std::tuple(expected.reason, expected.remaining, expected.retry_after_ms,
                       expected.reset_ms));
    if (random() % 5 != 0) continue;
    out.reset();
    journal->write_checkpoint(out);
    text = out.view();
  }
}

TEST_CASE("Several rules under a flood stay within one budget") {
  constexpr std::size_t kMaxBytes = std::size_t{128} * 1024;
  MemoryStore store({}, kMaxBytes);
  std::vector<Step> steps{rule(Algorithm::kSlidingWindow, 20, 1'000'000),
                          rule(Algorithm::kTokenBucket, 3, 1'000'000)};
  std::vector<Verdict> verdicts(2);
  std::mt19937 random(4);
  for (Millis now_ms = 0; now_ms < 40'000; ++now_ms) {
    const std::vector<Target> targets{
        {.table = store.table_for(1, steps[0].algorithm, 1'000'000),
         .fingerprint = store.fingerprint(std::to_string(random() % 5000))},
        {.table = store.table_for(2, steps[1].algorithm, 1'000'000),
         .fingerprint = store.fingerprint(std::to_string(random()))}};
    const Action action = now_ms % 4 == 0 ? Action::kReserve : Action::kConsume;
    REQUIRE(store.apply(action, now_ms, steps, targets, verdicts) == Fault::kNone);
    REQUIRE(store.budget().used_bytes() <= kMaxBytes);
  }
  store.sweep_all(5'000'000);
  CHECK(store.budget().used_bytes() == 0);
}
