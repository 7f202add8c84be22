#pragma once

#include "core/storage/location.hpp"

#include <functional>
#include <span>

/// Asking a distant store side by side what a reader is about to ask it one by one. The store remembers the answers.
/// For any other store these do nothing.
namespace shardscope {

/// Calls `body` with each number below `count`. Damage is left for the reader to meet in its turn.
void look_ahead(const Location& near, std::size_t count, const std::function<void(std::size_t)>& body);

/// `files` are of one store.
void examine_ahead(std::span<const Location> files);

} // namespace shardscope
