// The conversions at the border with JavaScript, built natively so that the sanitizers see them.
#include "steps.hpp"

#include <catch2/catch_test_macros.hpp>
#include <random>

using namespace tidegate;
using namespace tidegate::wasm;

TEST_CASE("whole() truncates like a cast") {
  std::mt19937_64 random(6);
  for (int run = 0; run < 10'000; ++run) {
    const auto number = static_cast<double>(random() >> (2 + (random() % 62))) / 4;
    for (const double signed_number : {number, -number}) {
      REQUIRE(whole(signed_number) == static_cast<std::int64_t>(signed_number));
    }
  }
}

TEST_CASE("Steps with extreme figures cross in both directions") {
  limiter::MemoryStore store({}, std::size_t{1} << 20);
  const auto most = static_cast<double>(kMaxSafeInteger);
  for (std::size_t index = 0; index < limiter::kMaxRules; ++index) {
    using enum StepField;
    const auto fields = step_fields(index);
    const auto algorithm = static_cast<limiter::Algorithm>(index % 4);
    fields[kPlace] = static_cast<double>(handle_of(store.table_for(index, algorithm, 1)));
    fields[kKeyEnd] = 1;
    fields[kAlgorithm] = static_cast<double>(algorithm);
    fields[kWindowMs] = 0x1p41;
    fields[kLimit] = fields[kCapacity] = index == 0 ? 0 : most;
    fields[kCost] = most;
  }
  // Twice, as the numbers then hold the first verdicts, of which one says "never".
  for (int round = 0; round < 2; ++round) {
    const Fault fault = run_steps<limiter::Target, limiter::RuleTable>(
        store, limiter::kMaxRules, [&](auto steps, auto targets, auto verdicts) {
          return store.apply(limiter::Action::kReserve, 1, steps, targets, verdicts);
        });
    using enum VerdictField;
    REQUIRE(fault == Fault::kNone);
    CHECK(verdict_fields(0)[kSeverity] == static_cast<double>(limiter::Severity::kRefusal));
    CHECK(verdict_fields(limiter::kMaxRules - 1)[kRemaining] == most);
  }
}
