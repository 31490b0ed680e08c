// Any stored record and calls are either refused, or leave a record that reads back alike.
#include <memory>

#include "limiter/record.hpp"
#include "target.hpp"

using namespace tidegate;
using namespace tidegate::limiter;

void fuzz(std::string_view input) {
  static const auto record = std::make_unique<Record>();
  ByteReader parts(input);
  ByteReader stored(parts.read_sized());
  record->read(stored);
  if (stored.failed()) return;
  Call call;
  std::array<Verdict, kMaxRules> verdicts;
  for (std::uint32_t id = 1; !parts.at_end(); ++id) {
    ByteReader encoded(parts.read_sized());
    read_call(encoded, call);
    if (encoded.failed()) break;
    record->apply(call, id, id, verdicts);
    expect(verdicts[0].remaining >= 0 && verdicts[0].retry_after_ms >= 0);
  }
  ByteWriter first;
  record->write(first);
  ByteReader again(first.view());
  record->read(again);
  ByteWriter second;
  record->write(second);
  expect(!again.failed() && first.view() == second.view());
}
