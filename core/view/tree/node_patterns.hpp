#pragma once

#include "core/view/tree/outline.hpp"

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Names many nodes with few patterns, by putting `*` for the numbers in which their paths differ.
namespace shardscope {

/// Text and numbers by turns: "h.3.fc1" is "h.", "3", ".fc", "1" and "". The digits of an escape are text.
std::vector<std::string_view> parted_at_numbers(std::string_view path);

/// For each of `sets`, patterns that match exactly the leaves below its nodes, in the order of their first nodes. No
/// node of a set may lie below another of it.
std::vector<std::vector<std::string>> patterns_for(const Outline& outline, std::span<const std::vector<NodeId>> sets);
std::vector<std::string> patterns_for(const Outline& outline, const std::vector<NodeId>& nodes);

} // namespace shardscope
