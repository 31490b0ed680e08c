#include <catch2/catch_test_macros.hpp>
#include <string>

#include "core/base64.hpp"
#include "core/snapshot_frame.hpp"
#include "core/time.hpp"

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
  ByteWriter out;
  begin_snapshot(out, SnapshotKind::kLimiter);
  out.write_raw("payload");
  REQUIRE(end_snapshot(out) == Fault::kNone);
  CHECK(open_snapshot(out.view(), SnapshotKind::kLimiter).value() == "payload");
  for (std::size_t at = 0; at < out.size(); ++at) {
    std::string changed(out.view());
    changed[at] ^= 1;
    CHECK_FALSE(open_snapshot(changed, SnapshotKind::kLimiter).has_value());
    CHECK_FALSE(open_snapshot(out.view().substr(0, at), SnapshotKind::kLimiter).has_value());
  }
}
