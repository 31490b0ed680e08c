#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "keyspace/request.hpp"

namespace tidegate::keyspace {

// A row of the table that drives dispatch, arity errors, help, the methods and the docs.
struct Command {
  std::string_view name;
  // As in Redis: it counts the name, and a negative one is a minimum.
  std::int8_t arity;
  void (*run)(const Request&);
  std::string_view syntax;
  std::string_view summary;
};

struct CommandGroup {
  std::string_view name;
  std::span<const Command> commands;
};

// Each is defined beside its commands, in commands/.
extern const CommandGroup kStringCommands;
extern const CommandGroup kCounterCommands;
extern const CommandGroup kKeyCommands;
extern const CommandGroup kExpiryCommands;
extern const CommandGroup kHashCommands;
extern const CommandGroup kSetCommands;
extern const CommandGroup kSortedSetCommands;
extern const CommandGroup kSortedSetRangeCommands;
extern const CommandGroup kAlgebraCommands;

std::span<const CommandGroup* const> command_groups();

// Resets the reply, and gives it the error that Redis would raise on queueing the command, if any.
bool check(const Command& command, Arguments args, Database& database, Reply& reply);
void execute(const Command& command, Arguments args, Database& database, Millis now_ms,
             Reply& reply);
void fail_unknown(std::string_view name, Arguments args, Reply& reply);

}  // namespace tidegate::keyspace
