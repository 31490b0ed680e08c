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

  [[nodiscard, gnu::always_inline]] std::uint64_t fingerprint(std::string_view key) const {
    return keyed_hash(hash_key_, key);
  }

  // Applies an operation to up to kMaxRules steps.
  [[nodiscard]] Fault apply(Action action, Millis clock_ms, std::span<const Step> steps,
                            std::span<const Target> targets, std::span<Verdict> verdicts);

  // The same for one consume, compiled for one algorithm and into its caller.
  template <Algorithm kAlgorithm>
  [[nodiscard, gnu::always_inline]] Fault consume(Millis clock_ms, const Step& step,
                                                  const Target& target, Verdict& verdict) {
    const Operation operation = begin(Action::kConsume, clock_ms);
    StateSlot* slot = target.table->find(target.fingerprint);
    const StateSlot found = slot != nullptr ? *slot : StateSlot{};
    const auto decide = [&] [[gnu::always_inline]] () {
      Step known = step;
      known.algorithm = kAlgorithm;
      State state;
      target.table->load(slot != nullptr ? &found : nullptr, state);
      transition(operation, {&known, 1}, {&state, 1}, {&verdict, 1});
      return store(operation, target, slot, state, verdict);
    };
    // Twice, so that the compiler knows of the first copy that the state is one live segment.
    if (slot != nullptr && !found.is_spilled() && found.expiry_ms() > operation.now_ms) {
      return decide();
    }
    return decide();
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

  Operation begin(Action action, Millis clock_ms) {
    const Millis now_ms = advance(clock_ms);
    if (sweep_schedule_.is_due()) sweep_next();
    operation_id_ += 2;
    return {.action = action, .id = operation_id_, .now_ms = now_ms, .lag_ms = now_ms - clock_ms};
  }

  [[gnu::always_inline]] Fault store(const Operation& operation, const Target& target,
                                     StateSlot* slot, const State& state, const Verdict& verdict) {
    if (!verdict.changed_state) {
      const bool is_refusal =
          verdict.reason == Reason::kLimited && operation.action != Action::kPeek;
      if (is_refusal && slot != nullptr) slot->bits |= StateSlot::kRefused;
      return Fault::kNone;
    }
    // Only `write` notes an expiry that came closer, which no request can cause.
    const bool is_request = operation.action <= Action::kPeek;
    if (is_request && slot != nullptr && target.table->overwrite(*slot, state)) return Fault::kNone;
    // Copies, so that the originals need no address and can stay in registers.
    State copy;
    copy.assign(state.head, state.storage.data());
    return write(Target(target), copy) ? Fault::kNone : Fault::kOutOfMemory;
  }

  [[nodiscard]] std::span<RuleTable* const> tables() const {
    return {tables_.data(), table_count_};
  }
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
