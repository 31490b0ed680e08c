#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "core/byte_codec.hpp"
#include "core/fault.hpp"
#include "core/keyed_hash.hpp"
#include "limiter/rule_table.hpp"
#include "limiter/transition.hpp"

namespace tidegate::limiter {

// Where a step's state is kept.
struct Target {
  RuleTable* table;
  std::uint64_t fingerprint;
};

// The in-process store: a table per rule under one memory budget.
class MemoryStore {
 public:
  static constexpr std::size_t kMaxTables = 128;

  MemoryStore(HashKey hash_key, std::size_t max_bytes);
  MemoryStore(const MemoryStore&) = delete;
  MemoryStore& operator=(const MemoryStore&) = delete;
  ~MemoryStore();

  // Finds or adds the table of a rule. Null when there is no room for another.
  RuleTable* table_for(std::uint64_t shape_id, Algorithm algorithm);

  [[nodiscard]] std::uint64_t fingerprint(std::string_view key) const {
    return keyed_hash(hash_key_, key);
  }

  // kCapacity bounds the number of steps; 1 lets the compiler drop every loop.
  template <std::size_t kCapacity>
  [[nodiscard]] Fault apply(Action action, Millis clock_ms, std::span<const Step> steps,
                            std::span<const Target> targets, std::span<Verdict> verdicts) {
    const Millis now_ms = advance(clock_ms);
    if (sweep_schedule_.is_due()) sweep_next();

    std::array<State, kCapacity> states;
    std::array<StateSlot*, kCapacity> slots;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      slots[index] = targets[index].table->find(targets[index].fingerprint);
      targets[index].table->load(slots[index], states[index]);
    }
    operation_id_ += 2;
    transition({.action = action, .id = operation_id_, .now_ms = now_ms, .lag_ms = now_ms - clock_ms},
               steps, states, verdicts);

    // Only `write` notes an expiry that came closer, and it may move any slot.
    bool may_overwrite = action <= Action::kPeek;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      const Target& target = targets[index];
      StateSlot* slot = slots[index];
      if (!verdicts[index].changed_state) {
        if (verdicts[index].reason == Reason::kLimited && action != Action::kPeek) {
          mark_refused(target);
        }
      } else if (!may_overwrite || slot == nullptr || !target.table->overwrite(*slot, states[index])) {
        may_overwrite = false;
        if (!write(target, states[index])) return Fault::kOutOfMemory;
      }
    }
    return Fault::kNone;
  }

  // Drops all expired state, so that the tables' sizes count live keys.
  void sweep_all(Millis clock_ms);
  void set_max_bytes(std::size_t max_bytes);
  [[nodiscard]] const MemoryBudget& budget() const { return budget_; }

  Fault write_snapshot(ByteWriter& out, Millis clock_ms);
  // Replaces all state. A snapshot that cannot be read changes nothing.
  Fault restore(std::string_view snapshot, Millis clock_ms);

 private:
  // Time stands still while the clock is behind its own high mark.
  Millis advance(Millis clock_ms) { return now_ms_ = std::max(now_ms_, clock_ms); }

  static void mark_refused(const Target& target) {
    if (StateSlot* slot = target.table->find(target.fingerprint)) slot->bits |= StateSlot::kRefused;
  }

  [[nodiscard]] std::span<RuleTable* const> tables() const { return {tables_.data(), table_count_}; }
  [[nodiscard]] RuleTable* find_table(std::uint64_t shape_id) const;
  [[nodiscard]] RuleTable& largest_table() const;
  [[gnu::noinline]] void sweep_next();
  [[gnu::noinline]] bool write(const Target& target, const State& state);
  bool relieve(const Target& target, RuleTable::Shortage shortage);
  bool shrink_largest(bool spare_none);
  Fault read_tables(ByteReader in, bool stores_states);

  HashKey hash_key_;
  Millis now_ms_ = 0;
  std::uint32_t operation_id_;  // odd, and so never 0
  SweepSchedule sweep_schedule_;
  MemoryBudget budget_;
  std::size_t table_count_ = 0;
  std::array<RuleTable*, kMaxTables> tables_{};
};

}  // namespace tidegate::limiter
