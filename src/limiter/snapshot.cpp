// A limiter snapshot's payload: hash key, time, then for each rule its shape id, algorithm and
// entries, each a fingerprint, a refused flag and a state. The clock's open steps, if it has any,
// come as a rule with one entry, and each part of the keys' controls as a rule of its own.
#include <algorithm>

#include "limiter/memory_store.hpp"
#include "limiter/state_codec.hpp"

namespace tidegate::limiter {
namespace {

struct TableHeader {
  std::uint64_t shape_id = 0;
  Algorithm algorithm = Algorithm::kSlidingWindow;
  std::int64_t entry_count = 0;
};

struct Entry {
  std::uint64_t fingerprint = 0;
  bool was_refused = false;
  State state;
};

void write_header(ByteWriter& out, const TableHeader& header) {
  out.write_fixed64(header.shape_id);
  out.write_varint(static_cast<std::uint64_t>(header.algorithm));
  out.write_varint(header.entry_count);
}

void write_entry(ByteWriter& out, const Entry& entry) {
  out.write_fixed64(entry.fingerprint);
  out.write_varint(entry.was_refused ? 1 : 0);
  write_state(out, entry.state);
}

TableHeader read_header(SnapshotReader& reader) {
  TableHeader header;
  reader.read([&](ByteReader& in) {
    header = {.shape_id = in.read_fixed64(),
              .algorithm = read_algorithm(in),
              .entry_count = in.read_varint(kMaxSafeInteger)};
  });
  return header;
}

template <class Visit>
void read_entries(SnapshotReader& reader, const TableHeader& header, Visit visit) {
  Entry entry;
  const auto parse = [&](ByteReader& in) {
    entry.fingerprint = in.read_fixed64();
    in.require(entry.fingerprint != 0);
    entry.was_refused = in.read_varint(1) != 0;
    read_state(in, header.algorithm, entry.state);
  };
  for (auto left = header.entry_count; left > 0 && reader.read(parse); --left) visit(entry);
}

// A table packs token buckets of only one rate, and the others take more memory. Restoring must
// pick the most common rate, or the saved data might no longer fit. This finds that rate with the
// Space-Saving algorithm.
Units commonest_bucket_limit(SnapshotReader& reader, const TableHeader& header) {
  struct Tally {
    Units limit = 0;
    std::size_t count = 0;
  };
  std::array<Tally, 16> tallies;
  const std::size_t start = reader.position();
  read_entries(reader, header, [&](const Entry& entry) {
    const Units limit = entry.state.head.bucket_limit;
    if (!StateSlot::is_packable(entry.state, limit)) return;
    auto tally = std::ranges::find(tallies, limit, &Tally::limit);
    if (tally == tallies.end()) tally = std::ranges::min_element(tallies, {}, &Tally::count);
    *tally = {.limit = limit, .count = tally->count + 1};
  });
  reader.seek(start);
  return std::ranges::max_element(tallies, {}, &Tally::count)->limit;
}

}  // namespace

Fault MemoryStore::write_snapshot(ByteSink& sink, Millis clock_ms) {
  sweep_all(clock_ms);
  SnapshotWriter writer(sink, SnapshotKind::kLimiter);
  writer.next().write_fixed64(hash_key_.low);
  writer.next().write_fixed64(hash_key_.high);
  writer.next().write_varint(clock_.now_ms());
  Entry entry;
  if (clock_.offset_ms() != 0) {
    entry.fingerprint = 1;
    clock_.save_steps(entry.state, 0);
    write_header(writer.next(), {.shape_id = SteadyClock::kShapeId, .entry_count = 1});
    write_entry(writer.next(), entry);
  }
  for (RuleTable* table : tables()) {
    const bool holds_controls = Controls::part_of(table->shape_id()) < Controls::kPartCount;
    if (holds_controls && table->slots().size() == 0) continue;
    write_header(writer.next(), {.shape_id = table->shape_id(),
                                 .algorithm = table->algorithm(),
                                 .entry_count = static_cast<std::int64_t>(table->slots().size())});
    table->slots().for_each([&](const StateSlot& slot) {
      entry.fingerprint = slot.hash;
      entry.was_refused = slot.was_refused();
      table->load(&slot, entry.state);
      // Drop expired segments, so that the snapshot does not depend on when a block last did so.
      entry.state.age(clock_.now_ms());
      write_entry(writer.next(), entry);
    });
  }
  return writer.finish();
}

Fault MemoryStore::restore_tables(SnapshotReader& reader, Millis now_ms) {
  bool has_memory = true;
  while (!reader.at_end()) {
    const TableHeader header = read_header(reader);
    const bool is_bucket = header.algorithm == Algorithm::kTokenBucket;
    const Units bucket_limit = is_bucket ? commonest_bucket_limit(reader, header) : 0;
    RuleTable* table = nullptr;
    read_entries(reader, header, [&](Entry& entry) {
      if (header.shape_id == SteadyClock::kShapeId || entry.state.expiry_ms() <= now_ms) return;
      if (table == nullptr) {
        // Restore rules that no limiter has used yet too, as a limiter of the same name may later.
        // But every table keeps a page, so too many of them would leave none for the rules in use.
        const bool has_room = (table_count_ + 1) * kLeastBytesPerTable <= budget_.max_bytes();
        table = has_room ? find_or_add_table(header.shape_id, header.algorithm)
                         : find_table(header.shape_id, header.algorithm);
        if (table == nullptr) return;
        table->expect_bucket_limit(bucket_limit);
        // Until a live rule uses them, these counts give way as a dry run's do.
        if (table != &control_tables_[Controls::kManual]) table->note_rule(true);
      }
      const Target target{.table = table, .fingerprint = entry.fingerprint};
      entry.state.age(clock_.now_ms());
      has_memory = write(target, entry.state) && has_memory;
      if (entry.was_refused) target.mark_refused();
    });
  }
  return has_memory ? reader.fault() : Fault::kOutOfMemory;
}

Fault MemoryStore::restore(ByteSource& snapshot, Millis clock_ms) {
  SnapshotReader reader(snapshot, SnapshotKind::kLimiter);
  HashKey hash_key;
  SteadyClock clock;
  reader.read([&](ByteReader& in) {
    hash_key = {.low = in.read_fixed64(), .high = in.read_fixed64()};
    clock = SteadyClock(in.read_varint(kMaxSafeInteger / 2));
  });
  // Validate in a first pass, because building new tables beside the old would exceed the budget.
  const std::size_t start = reader.position();
  bool has_sound_clock = true;
  while (!reader.at_end()) {
    const TableHeader header = read_header(reader);
    read_entries(reader, header, [&](const Entry& entry) {
      if (header.shape_id == SteadyClock::kShapeId)
        has_sound_clock &= clock.load_steps(entry.state);
    });
  }
  if (reader.fault() != Fault::kNone) return reader.fault();
  if (!has_sound_clock) return Fault::kDamaged;

  for (RuleTable* table : tables()) table->clear();
  hash_key_ = hash_key;
  // The next call moves the clock on, as only a call knows the calendar's boundaries.
  clock_ = clock;
  clock.advance(clock_ms);
  reader.seek(start);
  return restore_tables(reader, clock.now_ms());
}

}  // namespace tidegate::limiter
