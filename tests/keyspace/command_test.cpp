#include "keyspace/command.hpp"

#include <algorithm>
#include <catch2/catch_test_macros.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "keyspace/glob.hpp"

using namespace tidegate;
using namespace tidegate::keyspace;

namespace {

const Command& command_named(std::string_view name) {
  for (const CommandGroup* group : command_groups()) {
    const auto found = std::ranges::find(group->commands, name, &Command::name);
    if (found != group->commands.end()) return *found;
  }
  throw std::invalid_argument("no such command");
}

struct Fixture {
  Database database{{}, std::size_t{1} << 20, Eviction::kNone};
  Reply reply;
  Millis now_ms = 0;

  // An integer's digits, or else all of the reply's text.
  std::string run(std::string_view name, const std::vector<std::string_view>& args) {
    execute(command_named(name), args, database, now_ms, reply);
    const Reply::Token first = reply.tokens().front();
    return first.kind == Reply::Kind::kInteger ? std::to_string(first.value)
                                               : std::string(reply.all_text());
  }
};

}  // namespace

TEST_CASE_METHOD(Fixture, "A string lives until its deadline") {
  run("setex", {"127.0.0.1", "30", "1"});
  CHECK(run("incr", {"127.0.0.1"}) == "2");
  now_ms = 10'000;
  CHECK(run("ttl", {"127.0.0.1"}) == "20");
  now_ms = 30'000;
  CHECK(run("exists", {"127.0.0.1"}) == "0");
}

TEST_CASE_METHOD(Fixture, "Each command has one row, which gives its arity error") {
  std::set<std::string_view> names;
  for (const CommandGroup* group : command_groups()) {
    for (const Command& command : group->commands) {
      CHECK(names.insert(command.name).second);
      if (std::abs(command.arity) == 1) continue;
      CHECK(run(command.name, {}) ==
            "ERR wrong number of arguments for '" + std::string(command.name) + "' command");
    }
  }
}

TEST_CASE_METHOD(Fixture, "Collections grow to the budget, and give all their memory back") {
  int count = 0;
  for (; !reply.failed(); ++count) run("zadd", {"z", "1", std::to_string(count)});
  CHECK(count > 5000);
  CHECK(run("zcard", {"z"}) == std::to_string(count - 1));
  run("zremrangebyrank", {"z", "10", "-1"});
  CHECK(database.budget().used_bytes() < 16'384);
  run("flushall", {});
  CHECK(database.budget().used_bytes() == 0);
}

TEST_CASE("Globs match as in Redis") {
  CHECK(Glob("h?l[a-m][^x]*\\*").matches("hello there*"));
  CHECK(Glob("*a*b").matches("xaxaxb"));
  CHECK(Glob("[z-a").matches("m"));
  CHECK_FALSE(Glob("a*b").matches("abc"));
  CHECK_FALSE(Glob("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b").matches(std::string(10'000, 'a')));
}

TEST_CASE("Scores are written as Redis writes them") {
  ShortText buffer;
  for (const std::string_view text :
       {"0.00001", "1.5e-7", "1.234567e-5", "-2.5", "1e+21", "123456789012345680000", "-inf"}) {
    CHECK(format_score(parse_score(text).value_or(0), buffer) == text);
  }
}
