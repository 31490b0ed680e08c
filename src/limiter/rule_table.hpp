#pragma once

#include <cstdint>
#include <span>

#include "core/expiring_table.hpp"
#include "limiter/state_slot.hpp"

namespace tidegate::limiter {

// The states of one rule by key fingerprint, and the choice of which to drop when memory is short.
class RuleTable {
 public:
  using Slots = ExpiringTable<StateSlot>;

  RuleTable(MemoryBudget& budget, std::uint64_t shape_id, Algorithm algorithm)
      : budget_(&budget), slots_(budget), shape_id_(shape_id), algorithm_(algorithm) {}

  [[nodiscard]] std::uint64_t shape_id() const { return shape_id_; }
  [[nodiscard]] Algorithm algorithm() const { return algorithm_; }
  [[nodiscard]] std::uint64_t evictions() const { return evictions_; }
  [[nodiscard]] Slots& slots() { return slots_; }

  [[nodiscard]] StateSlot* find(std::uint64_t fingerprint) const {
    return slots_.find(fingerprint, [](const StateSlot&) { return true; });
  }

  [[gnu::always_inline]] void load(const StateSlot* slot, State& state) const {
    if (slot != nullptr) {
      slot->load(state, packed_bucket_limit_);
    } else {
      state.head = {};
    }
  }

  // The common case of `write`: false if the state needs other memory than the slot has.
  [[nodiscard, gnu::always_inline]] bool overwrite(StateSlot& slot, const State& state) const {
    const bool is_packable = StateSlot::is_packable(state, packed_bucket_limit_);
    if (!slot.is_spilled()) {
      if (is_packable) slot.bits = StateSlot::packed(state.storage[0]);
      return is_packable;
    }
    if (is_packable || state.head.segment_count > slot.capacity()) return false;
    slot.fill_block(state);
    slot.bits &= ~StateSlot::kRefused;
    return true;
  }

  enum class Shortage : std::uint8_t { kNone, kBlock, kPage };

  // Stores a state, or erases an empty one. On a shortage the old state stays.
  [[nodiscard]] Shortage write(std::uint64_t fingerprint, const State& state, Millis now_ms);

  // Drops the least used entries of a full page. If that would leave hardly any room, it returns
  // false and drops nothing, or with `evict_protected` goes on to protected entries.
  bool thin_page(std::uint64_t position, Millis now_ms, bool evict_protected);

  // Frees memory by merging two pages, under the same terms.
  bool shrink(Millis now_ms, bool evict_protected);

 private:
  using Page = Slots::Page;

  struct Quota {
    std::size_t least;
    std::size_t wanted;
  };

  [[nodiscard]] std::uint64_t rank(const StateSlot& slot, Millis now_ms) const;
  bool evict(std::span<Page* const> pages, Quota quota, Millis now_ms, bool evict_protected);

  MemoryBudget* budget_;
  Slots slots_;
  Units packed_bucket_limit_ = 0;
  std::uint64_t shape_id_;
  std::uint64_t evictions_ = 0;
  std::uint64_t shrink_position_ = 0;
  Algorithm algorithm_;
};

}  // namespace tidegate::limiter
