#pragma once

#include "core/storage/local/pooled_file.hpp"
#include "core/storage/store.hpp"

#include <span>

namespace shardscope {

/// Positioned writes, from several threads at once, into a file that Staging will sync and publish.
class OutputFile {
public:
    /// Creates the file if need be, and reserves `size_bytes`, so that a full disk shows at once.
    OutputFile(const Location& path, std::uint64_t size_bytes);

    /// Long writes start on their way to the disk at once, so that the final sync has little left to wait for, and
    /// leave the page cache soon after.
    void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const;

    /// Throws if the system reports that an earlier write was lost.
    void close() const;

private:
    std::shared_ptr<const PooledFile> file_;
};

/// With any parents that it lacks.
void create_folder(const Location& path);

/// Writes a new, small file in one go.
void write_whole_file(const Location& path, std::string_view bytes);

/// Writes all of `bytes` to a new file, a little at a time. `poll` is called between the steps, and may throw.
void write_copy(const Location& path, const ByteSource& bytes, const std::function<void()>& poll = {});

} // namespace shardscope
