#include "keyspace/numbers.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cfloat>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "core/text.hpp"

namespace tidegate::keyspace {
namespace {

// The C library also reads hexadecimal, as Redis does.
template <class Number>
std::optional<Number> parse_with(Number (*parse)(const char*, char**), std::string_view text,
                                 bool is_strict) {
  WideText terminated;
  if (text.size() >= terminated.size()) return std::nullopt;
  if (is_strict && (text.empty() || trimmed(text).size() != text.size())) return std::nullopt;
  *std::ranges::copy(text, terminated.begin()).out = '\0';
  char* end = nullptr;
  errno = 0;
  const Number value = parse(terminated.data(), &end);
  const bool is_out_of_range = errno == ERANGE && (std::isinf(value) || value == 0);
  const bool is_whole_text = is_strict ? end == &terminated[text.size()] : *end == '\0';
  if (!is_whole_text || std::isnan(value) || (is_strict && is_out_of_range)) return std::nullopt;
  return value;
}

// For integers too: std::from_chars checks for overflow with 128-bit products, slow in Wasm.
template <class Number>
std::optional<Number> parse_quickly(std::string_view text) {
  Number value = 0;
  const char* end = std::to_address(text.end());
  const auto parsed = fast_float::from_chars(std::to_address(text.begin()), end, value);
  return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_double(std::string_view text, bool is_strict) {
  const auto value = parse_quickly<double>(text);
  return value && !std::isnan(*value) ? value : parse_with(std::strtod, text, is_strict);
}

}  // namespace

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if ((text.starts_with('0') && text.size() > 1) || text.starts_with("-0")) return std::nullopt;
  return parse_quickly<std::int64_t>(text);
}

std::optional<double> parse_score(std::string_view text) { return parse_double(text, true); }
std::optional<double> parse_score_bound(std::string_view text) { return parse_double(text, false); }

std::string_view format_integer(std::int64_t value, ShortText& buffer) {
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

std::string_view format_score(double value, ShortText& buffer) {
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  if (value == 0 && std::signbit(value)) return "-0";
  if (std::abs(value) <= 0x1p62 && value == std::trunc(value)) {
    return format_integer(static_cast<std::int64_t>(value), buffer);
  }
  // The shortest digits that read back alike, as "d.ddde+xx", then laid out as Redis does.
  ShortText shortest;
  char* const begin = shortest.data();
  const char* end =
      std::to_chars(begin, begin + shortest.size(), std::abs(value), std::chars_format::scientific)
          .ptr;
  std::string_view power(begin, end);
  const std::string_view mantissa = take_until(power, 'e');
  const int magnitude = parse_decimal<int>(power.substr(1)).value_or(0);
  const int exponent = power.starts_with('-') ? -magnitude : magnitude;
  const std::string_view later_digits = mantissa.substr(std::min<std::size_t>(2, mantissa.size()));
  const int later_count = static_cast<int>(later_digits.size());

  char* out = buffer.data();
  const auto put = [&out](std::string_view text) { out = std::ranges::copy(text, out).out; };
  if (value < 0) put("-");
  const int decimals = later_count - exponent;
  if (decimals <= 0 ? decimals < -7 : decimals >= 7 && magnitude >= 4) {
    put(mantissa);
    put(exponent < 0 ? "e-" : "e+");
    put(power.substr(power.find_first_not_of("+-0")));
  } else if (exponent < 0) {
    put("0.");
    out = std::fill_n(out, magnitude - 1, '0');
    put(mantissa.substr(0, 1));
    put(later_digits);
  } else {
    put(mantissa.substr(0, 1));
    put(later_digits.substr(0, exponent));
    if (decimals > 0) {
      put(".");
      put(later_digits.substr(exponent));
    }
    out = std::fill_n(out, std::max(-decimals, 0), '0');
  }
  return {buffer.data(), out};
}

Wide round_wide(Wide value) {
#if LDBL_MANT_DIG == 113
  // From the quadruple format of Wasm and Arm, to nearest with ties to even.
  using Bits = unsigned __int128;
  constexpr int kSpareBits = 113 - 64;
  if (std::isnan(value)) return value;
  const auto bits = std::bit_cast<Bits>(value);
  const Bits nudge = (Bits{1} << (kSpareBits - 1)) - 1 + ((bits >> kSpareBits) & 1);
  return std::bit_cast<Wide>((bits + nudge) >> kSpareBits << kSpareBits);
#else
  return value;
#endif
}

std::optional<Wide> parse_wide(std::string_view text) {
  return parse_with(std::strtold, text, true).transform(round_wide);
}

std::string_view format_wide(Wide value, WideText& buffer) {
  std::string_view text(buffer.data(),
                        std::snprintf(buffer.data(), buffer.size(), "%.17Lf", value));
  text = text.substr(0, text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.remove_suffix(1);
  return text == "-0" ? "0" : text;
}

}  // namespace tidegate::keyspace
