#include "limiter/memory_store.hpp"

#include <algorithm>
#include <cstdlib>
#include <new>

namespace tidegate::limiter {
namespace {

// How many pairs of pages are searched for unprotected entries before protected ones are evicted.
constexpr int kShrinkAttempts = 8;

}  // namespace

MemoryStore::MemoryStore(HashKey hash_key, std::size_t max_bytes, std::size_t max_tables)
    : hash_key_(hash_key),
      // Start at a random id, to avoid the ids in a snapshot that another store wrote.
      operation_id_(static_cast<std::uint32_t>(keyed_hash(hash_key, {})) | 1),
      budget_(max_bytes),
      max_tables_(Controls::kPartCount + std::min(max_tables, kMaxTables)),
      control_tables_{
          RuleTable(budget_, Controls::shape_id_of(Controls::kManual), Algorithm::kSlidingWindow),
          RuleTable(budget_, Controls::shape_id_of(Controls::kStrikes), Algorithm::kSlidingWindow)},
      tables_{&control_tables_[Controls::kManual], &control_tables_[Controls::kStrikes]} {}

MemoryStore::~MemoryStore() {
  for (RuleTable* table : tables_after(Controls::kStrikes)) {
    table->~RuleTable();
    std::free(table);
  }
}

RuleTable* MemoryStore::find_table(std::uint64_t shape_id, Algorithm algorithm) const {
  for (RuleTable* table : tables()) {
    if (table->shape_id() == shape_id && table->algorithm() == algorithm) return table;
  }
  return nullptr;
}

RuleTable* MemoryStore::find_or_add_table(std::uint64_t shape_id, Algorithm algorithm) {
  if (RuleTable* table = find_table(shape_id, algorithm)) return table;
  void* block = table_count_ < max_tables_ ? std::malloc(sizeof(RuleTable)) : nullptr;
  if (block == nullptr) return nullptr;
  return tables_[table_count_++] = new (block) RuleTable(budget_, shape_id, algorithm);
}

RuleTable* MemoryStore::table_for(std::uint64_t shape_id, Algorithm algorithm, Millis window_ms) {
  RuleTable* table = find_or_add_table(shape_id, algorithm);
  if (table != nullptr) table->set_window(window_ms);
  return table;
}

void MemoryStore::advance(Millis clock_ms, std::span<const Step> steps,
                          std::span<const Target> targets) {
  const SteadyClock::Jump jump = clock_.advance(clock_ms);
  if (jump.offset_change_ms == 0) return;
  ++jump_count_;
  for (RuleTable* table : tables()) {
    if (table->algorithm() != Algorithm::kCalendar) continue;
    std::span<const Millis> boundaries_ms;
    for (std::size_t index = 0; index < steps.size(); ++index) {
      if (targets[index].table == table) boundaries_ms = steps[index].boundaries_ms;
    }
    table->redate(clock_, jump, boundaries_ms);
  }
}

std::span<const Step> MemoryStore::dated(std::span<const Step> steps) const {
  if (clock_.offset_ms() == 0) return steps;
  static std::array<Step, kMaxRules> copies;
  std::ranges::transform(steps, copies.begin(),
                         [&](const Step& step) { return clock_.dated(step); });
  return {copies.data(), steps.size()};
}

// Manual controls are dropped last, so their table is left out.
RuleTable& MemoryStore::largest_table() const {
  return **std::ranges::max_element(tables_after(Controls::kManual), {}, [](RuleTable* table) {
    return std::pair(table->slots().page_count(), table->slots().size());
  });
}

void MemoryStore::sweep_next() {
  bool freed_enough = false;
  for (RuleTable* table : tables())
    freed_enough = table->slots().sweep_next(clock_.now_ms()) || freed_enough;
  sweep_schedule_.record(freed_enough);
  if (budget_.free_bytes() < budget_.max_bytes() / 4) return;
  for (RuleTable* table : tables()) table->end_coarsening();
}

void MemoryStore::sweep_all(Millis clock_ms) {
  advance(clock_ms, {}, {});
  for (RuleTable* table : tables()) table->slots().sweep_all(clock_.now_ms());
}

void MemoryStore::set_max_bytes(std::size_t max_bytes) {
  budget_.set_max_bytes(max_bytes);
  while (budget_.used_bytes() > max_bytes &&
         (shrink_dry_runs(1) || coarsen_next() || shrink_largest(true))) {
  }
  note_evictions();
}

bool MemoryStore::write(const Target& target, const State& state) {
  while (true) {
    const auto shortage = target.table->write(target.fingerprint, state, clock_.now_ms());
    if (shortage == RuleTable::Shortage::kNone) return true;
    if (!free_memory_for(target, shortage)) return false;
    note_evictions();
  }
}

bool MemoryStore::add_first_page(const Target& target) {
  while (!target.table->slots().make_room(target.fingerprint, clock_.now_ms())) {
    if (!free_memory_for(target, RuleTable::Shortage::kPage)) return false;
    note_evictions();
  }
  return true;
}

void MemoryStore::note_evictions() {
  const auto lost_live_keys = [](const RuleTable* table) {
    return table->evictions() != 0 && !table->is_dry_run();
  };
  if (notice_ == Notice::kNone && std::ranges::any_of(tables(), lost_live_keys)) {
    notice_ = Notice::kDue;
  }
}

// Coarsens a dry run's table, or shrinks one that has more than `kept_pages`.
bool MemoryStore::shrink_dry_runs(std::size_t kept_pages) {
  return std::ranges::any_of(tables(), [&](RuleTable* table) {
    return table->is_dry_run() &&
           (table->coarsen_next(clock_.now_ms()) ||
            (table->slots().page_count() > kept_pages && table->shrink(clock_.now_ms(), true)));
  });
}

bool MemoryStore::coarsen_next() {
  return std::ranges::any_of(
      tables(), [&](RuleTable* table) { return table->coarsen_next(clock_.now_ms()); });
}

bool MemoryStore::shrink_largest(bool evict_protected) {
  RuleTable& largest = largest_table();
  RuleTable& manual = control_tables_[Controls::kManual];
  // Each rule keeps one page of counts. Otherwise many manual blocks could evict all counts, which
  // would disable the limiter.
  if (largest.slots().page_count() <= 1 &&
      (manual.slots().page_count() > 1 || largest.slots().size() == 0)) {
    return evict_protected && manual.shrink(clock_.now_ms(), true);
  }
  for (int attempt = 0; attempt < kShrinkAttempts; ++attempt) {
    if (largest.shrink(clock_.now_ms(), false)) return true;
  }
  return evict_protected && largest.shrink(clock_.now_ms(), true);
}

// Frees memory for a write. Each success coarsens a page, or evicts an entry or a page, so the
// retry loop in `write` always ends.
bool MemoryStore::free_memory_for(const Target& target, RuleTable::Shortage shortage) {
  RuleTable& table = *target.table;
  const std::size_t pages = table.slots().page_count();
  // Clients must not notice a dry run, so beyond one page it has only what live rules leave unused.
  const bool grows_dry_run =
      table.is_dry_run() && pages != 0 && shortage == RuleTable::Shortage::kPage;
  if (shrink_dry_runs(grows_dry_run ? 2 * pages : 1)) return true;
  if (grows_dry_run) return table.evict_from_page(target.fingerprint, clock_.now_ms(), true);
  if (coarsen_next()) return true;
  if (pages == 0) {
    // Each table keeps its last page, so evicting helps only if those leave room for another.
    const auto paged_count = std::ranges::count_if(
        tables(), [](RuleTable* other) { return other->slots().page_count() != 0; });
    return (paged_count + 1) * RuleTable::Slots::least_bytes(1) <= budget_.max_bytes() &&
           shrink_largest(true);
  }
  if (shortage == RuleTable::Shortage::kBlock) return shrink_largest(true);
  if (&table == &control_tables_[Controls::kManual]) {
    return largest_table().slots().page_count() > 1
               ? shrink_largest(true)
               : table.evict_from_page(target.fingerprint, clock_.now_ms(), true);
  }
  // A flood on one rule must not starve another.
  const bool is_starved = largest_table().slots().page_count() > 2 * pages;
  return (is_starved && shrink_largest(false)) ||
         table.evict_from_page(target.fingerprint, clock_.now_ms(), false) ||
         shrink_largest(false) || table.evict_from_page(target.fingerprint, clock_.now_ms(), true);
}

}  // namespace tidegate::limiter
