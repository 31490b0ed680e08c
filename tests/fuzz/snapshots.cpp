// Any payload, under a valid checksum, is either refused or gives an instance that works.
#include "keyspace/database.hpp"
#include "limiter/memory_store.hpp"
#include "snapshot_bytes.hpp"
#include "target.hpp"

using namespace tidegate;

namespace {

constexpr std::size_t kMaxBytes = 65'536;

void restore_keyspace(std::string_view payload) {
  SnapshotBytes bytes(SnapshotKind::kKeyspace, payload);
  keyspace::Database database({}, kMaxBytes, keyspace::Eviction::kNone);
  database.begin_command(50);
  if (read_snapshot(bytes, database) != Fault::kNone) return;
  bytes.bytes.clear();
  write_snapshot(bytes, database);
  database.clear();
  expect(read_snapshot(bytes, database) == Fault::kNone);
}

void restore_limiter(std::string_view payload) {
  using namespace limiter;
  SnapshotBytes bytes(SnapshotKind::kLimiter, payload);
  MemoryStore store({}, kMaxBytes);
  for (std::uint64_t shape = 0; shape < 5; ++shape)
    store.table_for(shape, static_cast<Algorithm>(shape), 100);
  if (store.restore(bytes, 50) != Fault::kNone) return;
  for (std::uint64_t shape = 0; shape < 5; ++shape) {
    const Step step{.algorithm = static_cast<Algorithm>(shape),
                    .window_ms = 100,
                    .limit = 9,
                    .capacity = 9,
                    .cost = 2};
    const Target target{.table = store.table_for(shape, step.algorithm, 100), .fingerprint = 1};
    Verdict verdict;
    expect(store.apply(Action::kReserve, 50, {&step, 1}, {&target, 1}, {&verdict, 1}) ==
           Fault::kNone);
  }
  bytes.bytes.clear();
  store.write_snapshot(bytes, 50);
  expect(store.restore(bytes, 50) == Fault::kNone);
}

}  // namespace

void fuzz(std::string_view input) {
  restore_keyspace(input);
  restore_limiter(input);
}
