#include "core/expiring_table.hpp"

#include <catch2/catch_test_macros.hpp>
#include <map>
#include <random>

using namespace tidegate;

namespace {

struct Slot {
  std::uint64_t hash;
  Millis ends_ms;

  [[nodiscard]] Millis expiry_ms() const { return ends_ms; }
  void release(MemoryBudget& /*budget*/) const {}
};

Slot* find(const ExpiringTable<Slot>& table, std::uint64_t hash) {
  return table.find(hash, [](const Slot&) { return true; });
}

}  // namespace

TEST_CASE("The table agrees with a map through growth, erasure and expiry") {
  MemoryBudget budget(std::size_t{1} << 24);
  ExpiringTable<Slot> table(budget);
  std::map<std::uint64_t, Millis> model;
  std::mt19937_64 random(1);
  for (Millis now_ms = 0; now_ms < 60'000; ++now_ms) {
    const std::uint64_t hash = random() | 1;
    const Millis ends_ms = now_ms + 1 + static_cast<Millis>(random() % 20'000);
    REQUIRE(table.make_room(hash, now_ms));
    table.insert({.hash = hash, .ends_ms = ends_ms});
    model[hash] = ends_ms;
    if (now_ms % 64 == 0) table.sweep_next(now_ms);

    const auto other = model.lower_bound(random());
    if (other == model.end() || other->second <= now_ms) continue;
    Slot* slot = find(table, other->first);
    REQUIRE((slot != nullptr && slot->ends_ms == other->second));
    if (now_ms % 3 != 0) continue;
    table.erase(*slot);
    model.erase(other);
  }
  table.sweep_all(70'000);
  std::erase_if(model, [](const auto& entry) { return entry.second <= 70'000; });
  CHECK(table.size() == model.size());
  table.sweep_all(80'000);
  CHECK(budget.used_bytes() == 0);
}

TEST_CASE("The table stops growing at its budget, and keeps what it has") {
  constexpr std::size_t kMaxBytes = 100'000;
  MemoryBudget budget(kMaxBytes);
  ExpiringTable<Slot> table(budget);
  std::mt19937_64 random(2);
  for (std::uint64_t hash = random(); table.make_room(hash, 0); hash = random()) {
    table.insert({.hash = hash, .ends_ms = kNever});
  }
  CHECK(budget.used_bytes() <= kMaxBytes);
  CHECK(table.size() > 2000);
  random.seed(2);
  for (std::size_t index = 0; index < table.size(); ++index)
    REQUIRE(find(table, random()) != nullptr);
}
