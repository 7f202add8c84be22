#pragma once

#include "core/storage/store.hpp"

#include <functional>
#include <span>

namespace shardscope {

/// Store::create, as a value.
class OutputFile {
public:
    OutputFile(const Location& path, std::uint64_t size_bytes) : sink_(path.store().create(path, size_bytes)) {}

    void write_at(std::uint64_t offset_bytes, std::span<const std::byte> bytes) const
    {
        sink_->write_at(offset_bytes, bytes);
    }
    void close() const { sink_->close(); }

private:
    std::unique_ptr<const ByteSink> sink_;
};

/// Store::create_folder
void create_folder(const Location& path);

/// For a library that writes only through a path of this machine. Throws Unsupported if `file` is in another store.
const std::string& local_path(const Location& file, std::string_view library);

/// Writes a new, small file in one go.
void write_whole_file(const Location& path, std::string_view bytes);

/// Writes all of `bytes` to a new file, a little at a time. `poll` is called between the steps, and may throw.
void write_copy(const Location& path, const ByteSource& bytes, const std::function<void()>& poll = {});

} // namespace shardscope
