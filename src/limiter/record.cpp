#include "limiter/record.hpp"

#include <algorithm>

#include "limiter/state_codec.hpp"
#include "limiter/transition.hpp"

namespace tidegate::limiter {

void Record::read(ByteReader& in) {
  clock_ms_ = now_ms_ = in.at_end() ? 0 : in.read_varint(kMaxCallMs);
  for (entry_count_ = 0; !in.at_end() && entry_count_ < kMaxShapes; ++entry_count_) {
    Entry& entry = entries_[entry_count_];
    entry.shape_id = in.read_varint(kMaxShapeId);
    entry.algorithm = read_algorithm(in);
    read_state(in, entry.algorithm, entry.state);
  }
  in.require(in.at_end());
}

void Record::write(ByteWriter& out) const {
  out.write_varint(now_ms_);
  for (const Entry& entry : entries()) {
    if (entry.state.expiry_ms() <= now_ms_) continue;
    out.write_varint(entry.shape_id);
    out.write_varint(static_cast<std::uint64_t>(entry.algorithm));
    write_state(out, entry.state);
  }
}

// entry_count_ if there is none.
std::size_t Record::index_of(std::uint64_t shape_id, Algorithm algorithm) const {
  const auto found = std::ranges::find_if(entries(), [&](const Entry& entry) {
    return entry.shape_id == shape_id && entry.algorithm == algorithm;
  });
  return static_cast<std::size_t>(found - entries().begin());
}

const State* Record::state_of(std::uint64_t shape_id, Algorithm algorithm) const {
  const std::size_t index = index_of(shape_id, algorithm);
  return index == entry_count_ ? nullptr : &entries_[index].state;
}

Record::Entry& Record::add(std::uint64_t shape_id, Algorithm algorithm) {
  Entry& entry = entry_count_ < kMaxShapes
                     ? entries_[entry_count_++]
                     : *std::ranges::min_element(
                           entries_, {},
                           [](const Entry& candidate) {
                             return std::pair(candidate.state.expiry_ms(), candidate.shape_id);
                           });
  entry.shape_id = shape_id;
  entry.algorithm = algorithm;
  return entry;
}

bool Record::apply(const Call& call, std::uint32_t id, Millis store_clock_ms,
                   std::span<Verdict> verdicts) {
  clock_ms_ = call.clock_ms.value_or(store_clock_ms);
  now_ms_ = std::max(now_ms_, clock_ms_);
  const std::span steps(call.steps.data(), call.step_count);
  for (std::size_t index = 0; index < steps.size(); ++index) {
    working_states_[index].head = {};
    if (const State* state = state_of(call.shape_ids[index], steps[index].algorithm)) {
      working_states_[index].assign(*state);
    }
  }
  transition({.action = call.action, .id = id, .now_ms = now_ms_, .lag_ms = now_ms_ - clock_ms_},
             steps, working_states_, verdicts);
  bool changed = false;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (!verdicts[index].changed_state) continue;
    changed = true;
    const std::size_t at = index_of(call.shape_ids[index], steps[index].algorithm);
    Entry& entry =
        at == entry_count_ ? add(call.shape_ids[index], steps[index].algorithm) : entries_[at];
    entry.state.assign(working_states_[index]);
  }
  return changed;
}

Millis Record::lifetime_ms() const {
  Millis expiry_ms = clock_ms_;
  for (const Entry& entry : entries()) expiry_ms = std::max(expiry_ms, entry.state.expiry_ms());
  return expiry_ms - clock_ms_;
}

}  // namespace tidegate::limiter
