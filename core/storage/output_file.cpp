#include "core/storage/output_file.hpp"

#include "core/model/fail.hpp"
#include "core/storage/local/local_store.hpp"
#include "core/storage/read_ahead.hpp"

#include <algorithm>

namespace shardscope {

void create_folder(const Location& path)
{
    path.store().create_folder(path);
}

const std::string& local_path(const Location& file, std::string_view library)
{
    if (!is_local(file)) {
        fail(Cause::Unsupported,
             "cannot write {}: {} needs a local or mounted folder; choose one, or another format with {}", file,
             library, remedy("to"));
    }
    return file.key();
}

void write_whole_file(const Location& path, std::string_view bytes)
{
    const OutputFile file(path, 0);
    file.write_at(0, bytes_of(bytes));
    file.close();
}

void write_copy(const Location& path, const ByteSource& bytes, const std::function<void()>& poll)
{
    constexpr std::uint64_t step_bytes = std::uint64_t{1} << 20U;
    const OutputFile file(path, bytes.size_bytes());
    const auto cursor = bytes.open_cursor();
    const ByteSource& from = cursor ? *cursor : bytes;
    Streaming streaming(bytes);
    for (std::uint64_t at = 0; at < bytes.size_bytes(); at += step_bytes) {
        if (poll) {
            poll();
        }
        streaming.reach(at);
        file.write_at(at, bytes_of(from.read_string(at, std::min(step_bytes, bytes.size_bytes() - at))));
    }
    file.close();
}

} // namespace shardscope
