#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "core/fault.hpp"
#include "core/keyed_hash.hpp"
#include "core/snapshot_frame.hpp"
#include "limiter/controls.hpp"
#include "limiter/rule_table.hpp"
#include "limiter/transition.hpp"

namespace tidegate::limiter {

// Where a step's state is kept.
struct Target {
  RuleTable* table;
  std::uint64_t fingerprint;

  void load(State& state) const { table->load(table->find(fingerprint), state); }

  [[gnu::noinline]] void load_aged(State& state, Millis now_ms) const {
    load(state);
    state.age(now_ms);
  }

  // Makes the key one of the last to be evicted, until it is next charged.
  void mark_refused() const {
    if (StateSlot* slot = table->find(fingerprint)) slot->bits |= StateSlot::kRefused;
  }
};

// The in-process store: a table per rule, and one for each part of the keys' controls, under one
// memory budget.
class MemoryStore {
 public:
  // KnownKeys needs two tables for each shape, and two more.
  static constexpr std::size_t kMaxTables = (2 * kMaxShapes) + 2;
  // A page, and room for some states that do not fit its slots.
  static constexpr std::size_t kLeastBytesPerTable = 8192;

  MemoryStore(HashKey hash_key, std::size_t max_bytes, std::size_t max_tables = kMaxShapes);
  MemoryStore(const MemoryStore&) = delete;
  MemoryStore& operator=(const MemoryStore&) = delete;
  ~MemoryStore();

  // Finds or adds the table of a rule. Null when there is no room for another.
  RuleTable* table_for(std::uint64_t shape_id, Algorithm algorithm, Millis window_ms);

  [[nodiscard]] std::uint64_t fingerprint(std::string_view key) const {
    return keyed_hash(hash_key_, key);
  }
  [[nodiscard, gnu::always_inline]] std::uint64_t inlined_fingerprint(std::string_view key) const {
    return inlined_keyed_hash(hash_key_, key);
  }

  // Applies an operation to up to kMaxRules steps.
  [[nodiscard]] Fault apply(Action action, Millis clock_ms, std::span<const Step> steps,
                            std::span<const Target> targets, std::span<Verdict> verdicts);

  // Like `apply`, for one plain step without a calendar, on a key without manual controls. It is
  // inlined, so the compiler specialises it for the caller's action and algorithm.
  [[nodiscard, gnu::always_inline]] Fault apply_one(Action action, Millis clock_ms,
                                                    const Step& step, const Target& target,
                                                    Verdict& verdict) {
    const Operation operation = begin(action, clock_ms);
    StateSlot* slot = target.table->find(target.fingerprint);
    State state;
    const bool is_summary = load(operation, step, target, slot, state);
    inlined_transition(operation, {&step, 1}, {&state, 1}, {&verdict, 1});
    if (store_in_place(operation, target, slot, is_summary, state, verdict)) return Fault::kNone;
    return write(Target(target), state) ? Fault::kNone : Fault::kOutOfMemory;
  }

  [[nodiscard, gnu::always_inline]] bool has_manual_controls(std::uint64_t fingerprint) const {
    return control_tables_[Controls::kManual].find(fingerprint) != nullptr;
  }
  [[nodiscard]] Target controls_target(std::size_t part, std::uint64_t fingerprint) {
    return {&control_tables_[part], fingerprint};
  }
  void load_controls(std::uint64_t fingerprint, Controls& controls);

  // Runs `controlled_transition` under the controls of the targets' keys, for a caller that loads
  // and writes states itself. Call `write_controls` afterwards to keep changes to the controls.
  void decide(const Operation& operation, std::span<const Step> steps,
              std::span<const Target> targets, std::span<State> states,
              std::span<Verdict> verdicts);
  [[nodiscard]] bool write_controls(std::span<const Target> targets);

  // Starts an operation for a caller that loads and writes states itself. The steps and targets,
  // if given, let calendar rules follow a clock that has been set.
  [[gnu::always_inline]] Operation begin(Action action, Millis clock_ms,
                                         std::span<const Step> steps = {},
                                         std::span<const Target> targets = {}) {
    if (!clock_.try_advance(clock_ms)) advance(clock_ms, steps, targets);
    if (sweep_schedule_.is_due()) sweep_next();
    operation_id_ += 2;
    return {.action = action,
            .id = operation_id_,
            .now_ms = clock_.now_ms(),
            .lag_ms = clock_.lag_ms(clock_ms)};
  }

  // Returns the steps with their calendar boundaries on this store's clock. The span is valid until
  // the next call.
  [[nodiscard]] std::span<const Step> dated(std::span<const Step> steps) const;
  [[nodiscard]] const SteadyClock& clock() const { return clock_; }

  // How many times the clock has been set back, or corrected after that.
  [[nodiscard]] std::uint32_t jump_count() const { return jump_count_; }

  // Stores a state, evicting others if necessary. Returns false if there is still no memory for it.
  [[gnu::noinline]] bool write(const Target& target, const State& state);

  // Returns true only once, after the first eviction of a live key.
  [[nodiscard]] bool take_eviction_notice() {
    if (notice_ != Notice::kDue) return false;
    notice_ = Notice::kGiven;
    return true;
  }

  // Drops all expired state, so that the tables' sizes count live keys.
  void sweep_all(Millis clock_ms);
  void set_max_bytes(std::size_t max_bytes);
  [[nodiscard]] const MemoryBudget& budget() const { return budget_; }

  [[gnu::noinline]] Fault write_snapshot(ByteSink& sink, Millis clock_ms);
  // Replaces all state. A snapshot that cannot be read changes nothing.
  [[gnu::noinline]] Fault restore(ByteSource& snapshot, Millis clock_ms);

 private:
  enum class Notice : std::uint8_t { kNone, kDue, kGiven };

  // Returns true if only a summary of the state was loaded; see StateBlock.
  [[gnu::always_inline]] static bool load(const Operation& operation, const Step& step,
                                          const Target& target, const StateSlot* slot,
                                          State& state) {
    const bool is_summary = slot != nullptr && slot->is_spilled() &&
                            slot->block().load_summary(state, slot->capacity(), operation.action,
                                                       step, operation.now_ms);
    if (!is_summary) target.table->load(slot, state);
    return is_summary;
  }

  // Stores a state without moving any slot. If that is impossible, expands a summary to the whole
  // state and returns false, and the caller must use `write`.
  [[gnu::always_inline]] static bool store_in_place(const Operation& operation,
                                                    const Target& target, StateSlot* slot,
                                                    bool is_summary, State& state,
                                                    const Verdict& verdict) {
    if (!verdict.changed_state) {
      const bool is_refusal = verdict.reason == Reason::kLimited && may_charge(operation.action);
      if (is_refusal && slot != nullptr) slot->bits |= StateSlot::kRefused;
      return true;
    }
    if (slot == nullptr) return false;
    // No request can bring an expiry closer.
    const bool ends_sooner = !is_request(operation.action) && state.expiry_ms() < slot->expiry_ms();
    if (is_summary && slot->block().store_summary(state, slot->capacity())) {
      slot->bits &= ~StateSlot::kRefused;
    } else {
      if (is_summary) slot->block().expand_summary(state, slot->capacity());
      if (!target.table->overwrite(*slot, state)) return false;
    }
    if (ends_sooner) target.table->slots().note_expiry(*slot);
    return true;
  }

  [[nodiscard]] std::span<RuleTable* const> tables() const {
    return {tables_.data(), table_count_};
  }
  [[nodiscard]] std::span<RuleTable* const> tables_after(Controls::Part part) const {
    return tables().subspan(part + 1);
  }
  [[gnu::noinline]] Fault apply_controlled(const Operation& operation, std::span<const Step> steps,
                                           std::span<const Target> targets,
                                           std::span<Verdict> verdicts);
  [[nodiscard]] RuleTable* find_table(std::uint64_t shape_id, Algorithm algorithm) const;
  RuleTable* find_or_add_table(std::uint64_t shape_id, Algorithm algorithm);
  [[nodiscard]] RuleTable& largest_table() const;
  [[gnu::noinline]] void advance(Millis clock_ms, std::span<const Step> steps,
                                 std::span<const Target> targets);
  [[gnu::noinline]] void sweep_next();
  [[gnu::noinline]] bool add_first_page(const Target& target);
  bool free_memory_for(const Target& target, RuleTable::Shortage shortage);
  bool shrink_dry_runs(std::size_t kept_pages);
  bool coarsen_next();
  bool shrink_largest(bool evict_protected);
  void note_evictions();
  Fault restore_tables(SnapshotReader& in, Millis now_ms);

  HashKey hash_key_;
  Notice notice_ = Notice::kNone;
  std::uint32_t operation_id_;  // odd, and so never 0
  SweepSchedule sweep_schedule_;
  SteadyClock clock_;
  std::uint32_t jump_count_ = 0;
  MemoryBudget budget_;
  std::size_t max_tables_;
  std::array<RuleTable, Controls::kPartCount> control_tables_;
  // The control tables come first.
  std::size_t table_count_ = Controls::kPartCount;
  std::array<RuleTable*, Controls::kPartCount + kMaxTables> tables_;
};

}  // namespace tidegate::limiter
