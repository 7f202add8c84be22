#pragma once

#include <string>
#include <string_view>
#include <vector>

/// A path is its keys joined with `/`. Inside a key `%` is `%25`, `/` is `%2F`, and a byte that is not UTF-8 is `%NN`.
namespace shardscope {

std::string escape_key(std::string_view key);
std::string unescape_key(std::string_view escaped);

/// The path of `key`, which is not yet escaped, under `parent`. A null parent is the root.
std::string child_path(const std::string* parent, std::string_view key);

std::string path_of(const std::vector<std::string>& keys);
std::vector<std::string> keys_of(std::string_view path);

/// Length of the fold (`/`, `.` or `%2F`) that starts at `position`, or 0. Views branch and patterns end at folds.
std::size_t fold_length(std::string_view path, std::size_t position);

} // namespace shardscope
