#include "core/storage/staging.hpp"

#include "core/model/fail.hpp"
#include "core/storage/output_file.hpp"

namespace shardscope {

void replace_file(const Location& file, std::string_view bytes)
{
    if (const auto old = examine(file); old && old->kind != StoreEntry::Kind::File) {
        fail(ErrorKind::Usage, "{} is not an ordinary file; give the name of one", file);
    }
    const auto staging = file.store().stage(file, {});
    write_whole_file(staging->path(), bytes);
    staging->seal();
    staging->publish(true);
}

} // namespace shardscope
