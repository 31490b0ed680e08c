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

  void load(State& state) const { table->load(table->find(fingerprint), state); }

  // Makes the key one of the last to be evicted, until it is next charged.
  void mark_refused() const {
    if (StateSlot* slot = table->find(fingerprint)) slot->bits |= StateSlot::kRefused;
  }
};

// The in-process store: a table per rule under one memory budget.
class MemoryStore {
 public:
  // How many different rules the limiters of one name may have between them.
  static constexpr std::size_t kMaxShapes = 128;
  // KnownKeys needs two tables for each, and one more.
  static constexpr std::size_t kMaxTables = (2 * kMaxShapes) + 1;

  MemoryStore(HashKey hash_key, std::size_t max_bytes, std::size_t max_tables = kMaxShapes);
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

  // Starts an operation for a caller that loads and writes states itself.
  Operation begin(Action action, Millis clock_ms) {
    const Millis now_ms = advance(clock_ms);
    if (sweep_schedule_.is_due()) sweep_next();
    operation_id_ += 2;
    return {.action = action, .id = operation_id_, .now_ms = now_ms, .lag_ms = now_ms - clock_ms};
  }

  // Stores a state, evicting others if it must. False if there is no memory for it even so.
  [[gnu::noinline]] bool write(const Target& target, const State& state);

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

  [[gnu::always_inline]] Fault store(const Operation& operation, const Target& target,
                                     StateSlot* slot, const State& state, const Verdict& verdict) {
    if (!verdict.changed_state) {
      const bool is_refusal = verdict.reason == Reason::kLimited && may_charge(operation.action);
      if (is_refusal && slot != nullptr) slot->bits |= StateSlot::kRefused;
      return Fault::kNone;
    }
    // Only `write` notes an expiry that came closer, which no request can cause.
    if (is_request(operation.action) && slot != nullptr && target.table->overwrite(*slot, state)) {
      return Fault::kNone;
    }
    // Copies, so that the originals need no address and can stay in registers.
    State copy;
    copy.assign(state);
    return write(Target(target), copy) ? Fault::kNone : Fault::kOutOfMemory;
  }

  [[nodiscard]] std::span<RuleTable* const> tables() const {
    return {tables_.data(), table_count_};
  }
  [[nodiscard]] RuleTable* find_table(std::uint64_t shape_id) const;
  [[nodiscard]] RuleTable& largest_table() const;
  [[gnu::noinline]] void sweep_next();
  bool relieve(const Target& target, RuleTable::Shortage shortage);
  bool shrink_largest(bool evict_protected);
  Fault read_tables(ByteReader in, bool stores_states);

  HashKey hash_key_;
  Millis now_ms_ = 0;
  std::uint32_t operation_id_;  // odd, and so never 0
  SweepSchedule sweep_schedule_;
  MemoryBudget budget_;
  std::size_t max_tables_;
  std::size_t table_count_ = 0;
  std::array<RuleTable*, kMaxTables> tables_{};
};

}  // namespace tidegate::limiter
