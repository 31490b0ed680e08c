#include <emscripten/bind.h>

#include "exchange.hpp"
#include "keyspace/command.hpp"
#include "snapshot.hpp"

namespace tidegate::wasm {
namespace {

using keyspace::Command;
using keyspace::Database;
using keyspace::Eviction;

// A restore swaps the database, while its users keep this address.
struct Holder {
  Handle database = 0;

  Holder() = default;
  Holder(const Holder&) = delete;
  Holder& operator=(const Holder&) = delete;
  ~Holder() {
    if (database != 0) destroy<Database>(database);
  }
};

keyspace::Reply reply;
ByteWriter argument_views;

Database& database_of(Handle holder) {
  return *object_at<Database>(object_at<Holder>(holder)->database);
}

Handle create_keyspace() {
  const Handle holder = create<Holder>();
  if (holder == 0) return 0;
  const Handle database = create<Database>(hash_key_from_host(), 0, Eviction::kNone);
  object_at<Holder>(holder)->database = database;
  if (database == 0) destroy<Holder>(holder);
  return database == 0 ? 0 : holder;
}

void configure(Handle holder, std::size_t max_bytes, int eviction) {
  database_of(holder).budget().set_max_bytes(max_bytes);
  database_of(holder).set_eviction(static_cast<Eviction>(eviction));
}

// A line for each command: its address, group, name, syntax and summary, between tabs.
int describe_commands() {
  output.reset();
  for (const keyspace::CommandGroup* group : keyspace::command_groups()) {
    for (const Command& command : group->commands) {
      keyspace::ShortText buffer;
      const auto address = keyspace::format_integer(handle_of(&command), buffer);
      for (const std::string_view field : {address, group->name, command.name, command.syntax}) {
        output.write_raw(field);
        output.write_byte('\t');
      }
      output.write_raw(command.summary);
      output.write_byte('\n');
    }
  }
  return output.failed() ? negated(Fault::kOutOfMemory) : 0;
}

// Each argument at `address` is a 32-bit length and its bytes. Without a command, the first is the
// name of an unknown one. A negative time only checks the command, as for queueing it. Gives the
// address of the reply's tokens, or 0 without memory for them; the numbers get the address and the
// size of its text.
Handle execute(Handle holder, Handle command, Handle address, std::size_t count, double now_ms) {
  argument_views.reset();
  const std::span args(
      reinterpret_cast<std::string_view*>(argument_views.extend(count * sizeof(std::string_view))),
      count);
  if (argument_views.failed()) return 0;
  const char* next = object_at<const char>(address);
  for (std::string_view& arg : args) {
    arg = {next + sizeof(std::uint32_t), load_little_endian<std::uint32_t>(next)};
    next = arg.data() + arg.size();
  }
  Database& database = database_of(holder);
  if (command == 0) {
    keyspace::fail_unknown(args[0], args.subspan(1), reply);
  } else if (now_ms >= 0) {
    keyspace::execute(*object_at<Command>(command), args, database, whole(now_ms), reply);
  } else if (keyspace::check(*object_at<Command>(command), args, database, reply)) {
    reply.ok();
  }
  exchange.numbers[1] = handle_of(reply.all_text().data());
  exchange.numbers[2] = reply.all_text().size();
  return reply.tokens().empty() ? 0 : handle_of(reply.tokens().data());
}

Handle execute_function() { return handle_of(execute); }

// Leaves the counts of keys, bytes and evictions in the numbers.
void measure(Handle holder) {
  Database& database = database_of(holder);
  database.begin_command(clock_ms());
  exchange.numbers[1] = database.live_count();
  exchange.numbers[2] = database.budget().used_bytes();
  exchange.numbers[3] = static_cast<double>(database.evictions());
}

int snapshot(Handle holder) {
  HostSink sink;
  database_of(holder).begin_command(clock_ms());
  return negated(keyspace::write_snapshot(sink, database_of(holder)));
}

int restore(Handle holder, std::size_t snapshot_bytes, std::size_t max_bytes) {
  HostSource source(snapshot_bytes);
  Holder fresh;
  fresh.database = create<Database>(database_of(holder).hash_key(), max_bytes, Eviction::kNone);
  if (fresh.database == 0) return negated(Fault::kOutOfMemory);
  Database& database = *object_at<Database>(fresh.database);
  database.begin_command(clock_ms());
  const Fault fault = keyspace::read_snapshot(source, database);
  if (fault == Fault::kNone) std::swap(fresh.database, object_at<Holder>(holder)->database);
  return negated(fault);
}

}  // namespace

EMSCRIPTEN_BINDINGS(keyspace) {
  emscripten::function("createKeyspace", create_keyspace);
  emscripten::function("destroyKeyspace", destroy<Holder>);
  emscripten::function("configure", configure);
  emscripten::function("describeCommands", describe_commands);
  emscripten::function("executeFunction", execute_function);
  emscripten::function("measure", measure);
  emscripten::function("snapshot", snapshot);
  emscripten::function("restore", restore);
}

}  // namespace tidegate::wasm
