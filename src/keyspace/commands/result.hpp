#pragma once

#include "keyspace/request.hpp"

namespace tidegate::keyspace {

// A collection that a command builds, to reply with or to store. It has a budget of its own, so
// that reading works at the memory cap.
class Result {
 public:
  Result(const Request& request, Type type);

  // Null once the request has failed.
  [[nodiscard]] const Collection* members() const {
    return request_->failed() ? nullptr : members_.get();
  }
  [[nodiscard]] std::size_t size() const { return members_ ? members_->size() : 0; }

  void put(std::string_view name, std::string_view value);
  // Replaces the key's value, or deletes the key if the result is empty. Returns the size.
  std::size_t store(const Key& key, Millis expiry_ms = kNever);

 private:
  const Request* request_;
  MemoryBudget budget_;
  Collection::Owned members_;
};

}  // namespace tidegate::keyspace
