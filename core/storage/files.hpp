#pragma once

#include "core/storage/store.hpp"

#include <functional>

/// Finding and reading files, in any store. Each function throws an Io error if the store cannot answer.
namespace shardscope {

/// Nothing if there is no such name.
std::optional<StoreEntry> examine(const Location& location);
bool is_file(const Location& location);
bool is_folder(const Location& location);

/// Whether both exist and are one file or folder, as through a link or a second mount.
bool is_same_file(const Location& a, const Location& b);

/// Equal on two machines only if they reach the very same file or folder there, and not each a copy. Empty if that
/// cannot be told.
std::string identity_among_machines(const Location& location);

/// The names in `folder` in natural order.
std::vector<std::string> list_folder(const Location& folder);

/// Store::resolve
Location resolved_path(const Location& location);

/// Notes the file's version, and opens it when it is first read. A read fails if the file has changed, been replaced or
/// been deleted since. Throws NotFound, calling the file missing.
ByteSourcePtr open_input(const Location& file);
/// The same, for a file that has been examined or listed already.
ByteSourcePtr open_input(const Location& file, const std::optional<StoreEntry>& entry);

/// Calls `body` with each number below `count`: side by side if the store of `near` is distant, and else in order.
void for_each_file(const Location& near, std::size_t count, const std::function<void(std::size_t)>& body);

/// Throws Corrupt, saying how to fetch the real file, if `file` is a Git LFS pointer.
void reject_lfs_pointer(const ByteSource& file);

/// The file that `message` is about; empty if it names none, or only a folder.
std::string file_at_fault(const Message& message);

/// Throws the error of Cause::Changed.
[[noreturn]] void fail_changed(const Message& file);

} // namespace shardscope
