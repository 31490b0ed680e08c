#include "limiter/journal.hpp"

#include <emscripten/bind.h>

#include "limiter/transition.hpp"
#include "steps.hpp"

namespace tidegate::wasm {
namespace {

using limiter::kMaxRules;
using limiter::Verdict;

limiter::Journal journal;
limiter::Call call;
ByteWriter verdicts;

// Moves a short output to the text area. Gives its length, or a negated fault.
template <class Write>
int answer_with_text(Write write) {
  output.reset();
  write();
  if (output.failed()) return -static_cast<int>(Fault::kOutOfMemory);
  std::ranges::copy(output.view(), exchange.text.begin());
  return static_cast<int>(output.size());
}

int digest_key(std::size_t key_bytes) {
  return answer_with_text([&] { limiter::write_key_digest(output, text_between(0, key_bytes)); });
}

// A negative clock stands for the store's.
int encode_call(int action, std::size_t count) {
  call.action = static_cast<limiter::Action>(action);
  call.clock_ms = clock_ms() < 0 ? std::nullopt : std::optional(clock_ms());
  call.step_count = count;
  for (std::size_t index = 0; index < count; ++index) {
    call.steps[index] = read_step(fields_of(index));
    call.shape_ids[index] = whole(fields_of(index)[kPlace]);
  }
  return answer_with_text([] { journal.write_call_text(output, call); });
}

// At `address` lie the own entry's id and then the journal. Gives the address of the own verdicts,
// as doubles, or a negated fault; the first numbers get the summary.
int replay(Handle address, std::size_t id_bytes, std::size_t all_bytes) {
  verdicts.reset();
  const std::string_view text(object_at<const char>(address), all_bytes);
  const Fault fault = journal.replay(text.substr(id_bytes), text.substr(0, id_bytes), verdicts);
  if (fault != Fault::kNone) return -static_cast<int>(fault);
  const std::span all(reinterpret_cast<const Verdict*>(verdicts.data()),
                      verdicts.size() / sizeof(Verdict));
  output.reset();
  auto* fields =
      reinterpret_cast<double*>(output.extend(all.size() * kVerdictFields * sizeof(double)));
  if (output.failed()) return -static_cast<int>(Fault::kOutOfMemory);
  for (std::size_t index = 0; index < all.size(); ++index) {
    write_verdict(fields + (index * kVerdictFields), all[index]);
  }
  exchange.numbers[0] = static_cast<double>(all.size());
  exchange.numbers[1] = journal.summary().changed_state ? 1 : 0;
  exchange.numbers[2] = journal.summary().entry_count;
  exchange.numbers[3] = journal.summary().call_count;
  exchange.numbers[4] = static_cast<double>(journal.lifetime_ms());
  return static_cast<int>(handle_of(fields));
}

int checkpoint() {
  return answer_with_text([] { journal.write_checkpoint(output); });
}

std::size_t deciding_rule(std::size_t count) {
  std::array<Verdict, kMaxRules> given;
  for (std::size_t index = 0; index < count; ++index) {
    call.steps[index] = read_step(fields_of(index));
    given[index] = read_verdict(fields_of(index) + kVerdict);
  }
  return limiter::deciding_rule({call.steps.data(), count}, {given.data(), count});
}

}  // namespace

EMSCRIPTEN_BINDINGS(journal) {
  emscripten::function("digestKey", digest_key);
  emscripten::function("encodeCall", encode_call);
  emscripten::function("replay", replay);
  emscripten::function("checkpoint", checkpoint);
  emscripten::function("decidingRule", deciding_rule);
}

}  // namespace tidegate::wasm
