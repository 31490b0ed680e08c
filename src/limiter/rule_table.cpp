#include "limiter/rule_table.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace tidegate::limiter {
namespace {

// A rank is, from the top: 2 bits of tier, 20 of use, 42 of expiry. The lowest goes first.
constexpr std::uint64_t kHoldingTier = std::uint64_t{1} << 62;
constexpr std::uint64_t kRefusedTier = std::uint64_t{2} << 62;

// Kept for new clients even when all others are protected: if it were not, they would evict each
// other at once and never reach their limit.
constexpr std::size_t kNewcomerSlots = 8;

// A float's top bits order like the number itself.
std::uint64_t magnitude(Units used) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(used)) >> 11;
}

}  // namespace

RuleTable::Shortage RuleTable::write(std::uint64_t fingerprint, const State& state, Millis now_ms) {
  StateSlot* slot = find(fingerprint);
  if (state.expiry_ms() <= now_ms) {
    if (slot != nullptr) slots_.erase(*slot);
    return Shortage::kNone;
  }
  if (slot == nullptr && !slots_.make_room(fingerprint, now_ms)) return Shortage::kPage;
  if (slots_.size() == 0) packed_bucket_limit_ = state.head.bucket_limit;

  // The page's header is in another cache line, and so is touched only when it must be.
  const bool ends_sooner = slot != nullptr && state.expiry_ms() < slot->expiry_ms();
  if (slot == nullptr || !overwrite(*slot, state)) {
    StateSlot entry{.hash = fingerprint, .bits = 0};
    if (StateSlot::is_packable(state, packed_bucket_limit_)) {
      entry.bits = StateSlot::packed(state.storage[0]);
    } else {
      const std::size_t capacity = StateSlot::capacity_for(state.head.segment_count);
      void* block = budget_->allocate(StateSlot::block_bytes(capacity));
      if (block == nullptr) return Shortage::kBlock;
      entry.bits = StateSlot::spilled(block, capacity);
      entry.fill_block(state);
    }
    if (slot == nullptr) {
      slots_.insert(entry);
      return Shortage::kNone;
    }
    slot->release(*budget_);
    *slot = entry;
  }
  if (ends_sooner) slots_.note_expiry(*slot);
  return Shortage::kNone;
}

std::uint64_t RuleTable::rank(const StateSlot& slot, Millis now_ms) const {
  State state;
  load(&slot, state);
  state.age(now_ms);
  const auto expiry = static_cast<std::uint64_t>(
      std::min(state.expiry_ms(), (Millis{1} << StateSlot::kEndBits) - 1));
  if (slot.was_refused() || state.head.blocked_until_ms != 0) return kRefusedTier | expiry;
  if (state.head.open_holds != 0) return kHoldingTier | expiry;
  // A bucket's expiry is its debt.
  if (algorithm_ == Algorithm::kTokenBucket) return expiry;
  Units used = 0;
  for (const Segment& segment : state.segments()) used += segment.count;
  return (magnitude(used) << StateSlot::kEndBits) | expiry;
}

bool RuleTable::evict(std::span<Page* const> pages, Quota quota, Millis now_ms,
                      bool evict_protected) {
  std::array<std::uint64_t, std::size_t{2} * Page::kMaxEntries> ranks;
  std::size_t total = 0;
  std::size_t unprotected = 0;
  std::size_t unrefused = 0;
  for (const Page* page : pages) {
    std::array<StateSlot, Page::kMaxEntries + 1> entries;
    for (const StateSlot& entry : std::span(entries.data(), page->gather(entries))) {
      const std::uint64_t entry_rank = ranks[total++] = rank(entry, now_ms);
      unprotected += entry_rank < kHoldingTier ? 1 : 0;
      unrefused += entry_rank < kRefusedTier ? 1 : 0;
    }
  }
  if (unrefused < quota.least && !evict_protected) return false;
  // Holds go only when too little else is left, and refusals after them.
  const std::size_t candidates = unprotected >= quota.least ? unprotected : unrefused;
  const std::size_t count = std::min(std::clamp(candidates, quota.least, quota.wanted), total);
  if (count == 0) return false;

  const std::span all(ranks.data(), total);
  const auto last = all.begin() + static_cast<std::ptrdiff_t>(count) - 1;
  std::ranges::nth_element(all, last);
  const std::uint64_t threshold = *last;
  auto ties_left = std::count(all.begin(), last + 1, threshold);
  for (Page* page : pages) {
    evictions_ += slots_.erase_if(*page, [&](const StateSlot& entry) {
      const std::uint64_t entry_rank = rank(entry, now_ms);
      return entry_rank < threshold || (entry_rank == threshold && ties_left-- > 0);
    });
  }
  return true;
}

bool RuleTable::thin_page(std::uint64_t position, Millis now_ms, bool evict_protected) {
  if (slots_.page_count() == 0) return false;
  const std::array pages{&slots_.page_at(position)};
  // A quarter at once spreads the cost of ranking the page over many inserts.
  return slots_.sweep(*pages[0], now_ms) != 0 ||
         evict(pages, {.least = kNewcomerSlots, .wanted = Page::kMaxEntries / 4}, now_ms,
               evict_protected);
}

bool RuleTable::shrink(Millis now_ms, bool evict_protected) {
  if (slots_.page_count() <= 1) return thin_page(0, now_ms, evict_protected);
  // The deepest page always has a buddy.
  do {
    shrink_position_ = slots_.next_position(shrink_position_);
  } while (slots_.buddy_of(shrink_position_) == nullptr);

  const std::array pages{&slots_.page_at(shrink_position_), slots_.buddy_of(shrink_position_)};
  for (Page* page : pages) slots_.sweep(*page, now_ms);
  constexpr std::size_t kMergedEntries = Page::kMaxEntries - kNewcomerSlots;
  const std::size_t total = pages[0]->count + pages[1]->count;
  if (total > kMergedEntries) {
    const std::size_t excess = total - kMergedEntries;
    if (!evict(pages, {.least = excess, .wanted = excess}, now_ms, evict_protected)) return false;
  }
  slots_.merge(shrink_position_);
  return true;
}

}  // namespace tidegate::limiter
