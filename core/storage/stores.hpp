#pragma once

#include "core/storage/store.hpp"

/// Which store an address belongs to.
namespace shardscope {

/// Whatever has no "scheme://" is a local path, or a member if the path leads through an archive. Throws Unsupported if
/// no store serves the address.
Location locate(const std::string& address);

/// Distant stores remember what they have listed. Whatever starts a piece of work for a person calls this first, so
/// that it sees them as they are now.
void forget_listings();

/// Lets locate() find `store` by its address, for as long as the store lives.
void add_store(const std::shared_ptr<const Store>& store);

} // namespace shardscope
