#include "core/storage/staging.hpp"

#include "core/model/fail.hpp"
#include "core/storage/output_file.hpp"

namespace shardscope {

void replace_file(const Location& file, std::string_view bytes)
{
    replace_file_by(file, [&](const Location& staged) { write_whole_file(staged, bytes); });
}

void replace_file_by(const Location& file, const std::function<void(const Location&)>& write)
{
    if (const auto old = examine(file); old && old->kind != StoreEntry::Kind::File) {
        fail(ErrorKind::Usage, "{} is not an ordinary file; give the name of one", file);
    }
    const auto staging = file.store().stage(file, {});
    write(staging->path());
    staging->seal();
    staging->publish(true);
}

} // namespace shardscope
