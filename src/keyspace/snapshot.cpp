// A keyspace snapshot's payload: for each key its type, text and deadline (0 for none), then a
// string, or a count of members and each one's name and value.
#include <cmath>
#include <limits>

#include "core/snapshot_frame.hpp"
#include "keyspace/database.hpp"
#include "keyspace/limits.hpp"

namespace tidegate::keyspace {
namespace {

bool is_sound(Type type, std::string_view value) {
  if (type == Type::kHash) return value.size() <= kMaxValueBytes;
  if (type == Type::kSet) return value.empty();
  return value.size() == sizeof(double) && !std::isnan(load_little_endian<double>(&value.front()));
}

// Null if memory is short, and also if the members are only to be skipped.
Collection::Owned read_members(ByteReader& in, Type type, Database* database) {
  // A member takes at least two bytes.
  auto left =
      static_cast<std::size_t>(in.read_varint(static_cast<std::int64_t>(in.rest().size() / 2)));
  in.require(left != 0);
  Collection::Owned members;
  if (database != nullptr)
    members = Collection::create(type, database->budget(), database->hash_key());
  if (members && database->budget().can_allocate(members->growth_bytes(left)))
    members->reserve(left);
  for (; left != 0 && !in.failed(); --left) {
    const std::string_view name = in.read_sized();
    const std::string_view value = in.read_sized();
    in.require(is_sound(type, value));
    if (members && !in.failed() && !members->try_put(name, value)) members.reset();
  }
  return members;
}

Fault read_entry(ByteReader& in, Database& database) {
  const auto type = static_cast<Type>(in.read_varint(static_cast<int>(Type::kSortedSet)));
  const Key key = database.key(in.read_sized());
  const Millis stored_ms = in.read_varint(kNever);
  const Millis expiry_ms = stored_ms == 0 ? kNever : stored_ms;
  const bool is_live = expiry_ms > database.now_ms();
  in.require(type != Type::kNone && key.text.size() <= kMaxKeyBytes &&
             database.find(key) == nullptr);
  const bool is_string = type == Type::kString;
  const std::string_view text = is_string ? in.read_sized() : "";
  in.require(text.size() <= kMaxValueBytes);
  Collection::Owned members;
  if (!is_string && !in.failed()) members = read_members(in, type, is_live ? &database : nullptr);
  if (in.failed()) return Fault::kDamaged;
  if (!is_live) return Fault::kNone;

  Entry* entry = is_string || members
                     ? database.reserve(key, is_string ? text.size() : Entry::kAddressBytes)
                     : nullptr;
  if (entry == nullptr) return Fault::kOverMaxMemory;
  if (is_string) {
    entry->assign(text);
  } else {
    entry->assign(std::move(members));
  }
  database.set_expiry(key, *entry, expiry_ms);
  return Fault::kNone;
}

}  // namespace

Fault write_snapshot(ByteWriter& out, Database& database) {
  begin_snapshot(out, SnapshotKind::kKeyspace);
  database.scan(0, std::numeric_limits<std::size_t>::max(), [&](const Entry& entry) {
    out.write_varint(static_cast<std::uint64_t>(entry.type));
    out.write_sized(entry.key());
    out.write_varint(entry.expiry_ms == kNever ? 0 : entry.expiry_ms);
    const Collection* members = entry.collection();
    if (members == nullptr) {
      out.write_sized(entry.value());
      return;
    }
    out.write_varint(members->size());
    for (std::size_t place = 0; place < members->size(); ++place) {
      out.write_sized(members->at(place).name());
      out.write_sized(members->at(place).value());
    }
  });
  return end_snapshot(out);
}

Fault read_snapshot(std::string_view snapshot, Database& database) {
  const auto payload = open_snapshot(snapshot, SnapshotKind::kKeyspace);
  if (!payload) return payload.error();
  Fault fault = Fault::kNone;
  for (ByteReader in(*payload); fault == Fault::kNone && !in.at_end();) {
    fault = read_entry(in, database);
  }
  return fault;
}

}  // namespace tidegate::keyspace
