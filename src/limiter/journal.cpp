#include "limiter/journal.hpp"

#include <boost/hash2/sha2.hpp>

#include "core/base64.hpp"
#include "core/text.hpp"

namespace tidegate::limiter {

template <class Read>
bool Journal::decode(std::string_view base64, Read read) {
  binary_.reset();
  if (!read_base64(binary_, base64)) return false;
  ByteReader in(binary_.view());
  read(in);
  return !in.failed();
}

// Most calls are the same as the one before.
bool Journal::decode_call(std::string_view base64) {
  if (!base64.empty() && base64 == call_text_.view()) return true;
  call_text_.reset();
  if (!decode(base64, [this](ByteReader& in) { read_call(in, call_); })) return false;
  call_text_.write_raw(base64);
  return true;
}

bool Journal::replay_entry(std::string_view entry, std::string_view own_id, ByteWriter& verdicts) {
  std::string_view calls = take_until(entry, '#');
  const auto time_ms = parse_decimal<std::uint64_t>(take_until(calls, ','));
  if (!time_ms || *time_ms > kMaxCallMs || entry.empty()) return false;
  const bool is_own = entry == own_id;
  ++summary_.entry_count;

  auto call_id = static_cast<std::uint32_t>(keyed_hash({.low = *time_ms}, entry)) | 1;
  while (!calls.empty()) {
    std::string_view run = take_until(calls, ',');
    if (!decode_call(take_until(run, '*'))) return false;
    const auto repeats = run.empty() ? 1 : parse_decimal<std::uint32_t>(run).value_or(0);
    if (repeats == 0 || repeats > kMaxRepeats) return false;
    summary_.call_count += repeats;
    for (std::uint32_t repeat = 0; repeat < repeats; ++repeat) {
      const bool changed =
          record_.apply(call_, call_id += 2, static_cast<Millis>(*time_ms), latest_);
      if (!is_own) continue;
      summary_.changed_state = summary_.changed_state || changed;
      verdicts.write_raw(
          {reinterpret_cast<const char*>(latest_.data()), call_.step_count * sizeof(Verdict)});
    }
  }
  return true;
}

Fault Journal::replay(std::string_view text, std::string_view own_id, ByteWriter& verdicts) {
  summary_ = {};
  bool is_intact = text.ends_with(';') &&
                   decode(take_until(text, ';'), [this](ByteReader& in) { record_.read(in); });
  while (is_intact && !text.empty())
    is_intact = replay_entry(take_until(text, ';'), own_id, verdicts);
  if (binary_.failed() || verdicts.failed()) return Fault::kOutOfMemory;
  return is_intact ? Fault::kNone : Fault::kDamaged;
}

void Journal::write_checkpoint(ByteWriter& out) {
  binary_.reset();
  record_.write(binary_);
  write_base64(out, binary_.view());
  out.write_byte(';');
  if (binary_.failed()) out.fail();
}

void Journal::write_call_text(ByteWriter& out, const Call& call) {
  binary_.reset();
  write_call(binary_, call);
  write_base64(out, binary_.view());
  if (binary_.failed()) out.fail();
}

void write_key_digest(ByteWriter& out, std::string_view key) {
  constexpr std::size_t kDigestBytes = 16;
  boost::hash2::sha2_256 hash;
  hash.update(key.data(), key.size());
  const auto digest = hash.result();
  write_base64(out, {reinterpret_cast<const char*>(digest.data()), kDigestBytes});
}

}  // namespace tidegate::limiter
