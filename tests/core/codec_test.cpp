#include <catch2/catch_test_macros.hpp>
#include <string>

#include "core/base64.hpp"
#include "core/time.hpp"
#include "snapshot_bytes.hpp"

using namespace tidegate;

TEST_CASE("Values read back as written, and nothing is read past the end") {
  ByteWriter out;
  out.write_varint(kNever);
  out.write_sized("text");
  out.write_varint(300);
  ByteReader in(out.view());
  CHECK(in.read_varint(kNever) == kNever);
  CHECK(in.read_sized() == "text");
  CHECK_FALSE(in.failed());
  CHECK(in.read_varint(299) == 0);
  CHECK(in.failed());
  CHECK(in.read_fixed64() == 0);
}

TEST_CASE("Base64 is the unpadded URL form") {
  ByteWriter text;
  write_base64(text, "\xfb\xff tide");
  CHECK(text.view() == "-_8gdGlkZQ");
  ByteWriter bytes;
  CHECK(read_base64(bytes, text.view()));
  CHECK(bytes.view() == "\xfb\xff tide");
  CHECK_FALSE(read_base64(bytes, "ab+d"));
}

TEST_CASE("Any changed or missing byte of a snapshot is noticed") {
  const SnapshotBytes sound(SnapshotKind::kLimiter, "payload");
  const auto is_refused = [](const std::string& bytes) {
    SnapshotBytes source;
    source.bytes = bytes;
    return SnapshotReader(source, SnapshotKind::kLimiter).fault() != Fault::kNone;
  };
  CHECK_FALSE(is_refused(sound.bytes));
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string changed = sound.bytes;
    changed[at] ^= 1;
    CHECK(is_refused(changed));
    CHECK(is_refused(sound.bytes.substr(0, at)));
  }
}

TEST_CASE("A snapshot in pieces has the checksum of the whole, at any length") {
  for (const std::size_t length : {0, 65'529, 65'530, 65'531, 131'066, 200'003}) {
    const std::string payload(length, 'x');
    SnapshotBytes snapshot(SnapshotKind::kLimiter, payload);
    const std::string_view framed(snapshot.bytes.data(), snapshot.size() - 8);
    CHECK(load_little_endian<std::uint64_t>(&snapshot.bytes[framed.size()]) ==
          keyed_hash({}, framed));
    SnapshotReader reader(snapshot, SnapshotKind::kLimiter);
    std::string_view read;
    CHECK(reader.read([&](ByteReader& in) { read = in.read_raw(length); }));
    CHECK((read == payload && reader.at_end()));
  }
}
