#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "core/expiring_table.hpp"
#include "limiter/state_slot.hpp"
#include "limiter/steady_clock.hpp"

namespace tidegate::limiter {

// The states of one rule by key fingerprint, with the eviction policy for when memory is short.
class RuleTable {
 public:
  using Slots = ExpiringTable<StateSlot>;

  RuleTable(MemoryBudget& budget, std::uint64_t shape_id, Algorithm algorithm)
      : budget_(&budget), slots_(budget), shape_id_(shape_id), algorithm_(algorithm) {}

  [[nodiscard]] std::uint64_t shape_id() const { return shape_id_; }
  [[nodiscard]] Algorithm algorithm() const { return algorithm_; }
  [[nodiscard]] std::uint64_t evictions() const { return evictions_; }
  [[nodiscard]] Slots& slots() { return slots_; }
  [[nodiscard]] const Slots& slots() const { return slots_; }

  // A table restored from a snapshot learns its window only when a limiter first uses it.
  void set_window(Millis window_ms) { window_ms_ = window_ms; }
  // Rules of one shape share a table, which is a dry run's only if all of them are.
  void note_rule(bool is_dry_run) { use_ = std::max(use_, is_dry_run ? Use::kDryRun : Use::kLive); }
  [[nodiscard]] bool is_dry_run() const { return use_ == Use::kDryRun; }
  // Sets the token bucket rate that an empty table packs inline. By default the first write sets
  // it.
  void expect_bucket_limit(Units limit) { expected_bucket_limit_ = limit; }

  // Records that keys have their own calendar anchors, so one call's boundaries do not fit others.
  void note_anchor() { has_anchors_ = true; }

  void clear() {
    slots_.clear();
    is_coarse_ = false;
  }

  [[nodiscard]] StateSlot* find(std::uint64_t fingerprint) const {
    return slots_.find(fingerprint, [](const StateSlot&) { return true; });
  }

  [[gnu::always_inline]] void load(const StateSlot* slot, State& state) const {
    if (slot == nullptr) {
      state.head = {};
    } else if (slot->is_spilled()) {
      slot->block().load(state, slot->capacity());
    } else {
      slot->load_packed(state, packed_bucket_limit_);
    }
  }

  [[nodiscard, gnu::always_inline]] bool overwrite_packed(StateSlot& slot,
                                                          const State& state) const {
    if (!StateSlot::is_packable(state, packed_bucket_limit_)) return false;
    slot.bits = StateSlot::packed(state.storage[0]);
    return true;
  }

  // The common case of `write`: false if the state needs other memory than the slot has.
  [[nodiscard, gnu::always_inline]] bool overwrite(StateSlot& slot, const State& state) const {
    if (!slot.is_spilled()) return overwrite_packed(slot, state);
    if (!slot.block().store(state, slot.capacity())) return false;
    slot.bits &= ~StateSlot::kRefused;
    return true;
  }

  enum class Shortage : std::uint8_t { kNone, kBlock, kPage };

  // Stores a state, or erases an empty one. On a shortage the old state stays.
  [[nodiscard]] Shortage write(std::uint64_t fingerprint, const State& state, Millis now_ms);

  // Frees memory without losing any charge, by merging the segments of one more page of keys.
  // States stay coarse from the first call until `end_coarsening`. Returns false once all pages are
  // done.
  bool coarsen_next(Millis now_ms);
  void end_coarsening() { is_coarse_ = false; }

  // Evicts the least used entries of a full page. If too few are unprotected, evicts nothing and
  // returns false, unless `evict_protected` allows evicting refused and blocked entries.
  bool evict_from_page(std::uint64_t position, Millis now_ms, bool evict_protected);

  // Frees memory by merging two pages, evicting as `evict_from_page` does.
  bool shrink(Millis now_ms, bool evict_protected);

  // For a calendar rule: see SteadyClock::redate.
  void redate(const SteadyClock& clock, const SteadyClock::Jump& jump,
              std::span<const Millis> boundaries_ms);

 private:
  using Page = Slots::Page;

  enum class Use : std::uint8_t { kUnknown, kDryRun, kLive };

  struct Quota {
    std::size_t least;
    std::size_t wanted;
  };

  // Stores the state in a slot that owns no block. Returns false if there is no memory for it.
  bool fill(StateSlot& entry, const State& state, Millis now_ms);
  void coarsen(State& state) const;
  void compact(StateSlot& slot, Millis now_ms);
  [[nodiscard]] std::uint64_t rank(const StateSlot& slot, Millis now_ms) const;
  bool evict(std::span<Page* const> pages, Quota quota, Millis now_ms, bool evict_protected);

  MemoryBudget* budget_;
  Slots slots_;
  Units packed_bucket_limit_ = 0;
  Units expected_bucket_limit_ = 0;
  Millis window_ms_ = 1;
  std::uint64_t shape_id_;
  std::uint64_t evictions_ = 0;
  std::uint64_t shrink_position_ = 0;
  std::uint64_t coarsen_position_ = 0;
  Algorithm algorithm_;
  Use use_ = Use::kUnknown;
  bool has_anchors_ = false;
  bool is_coarse_ = false;
  bool has_fine_blocks_ = false;  // blocks from coarsen_position_ on may still need coarsening
};

}  // namespace tidegate::limiter
