#include "core/formats/open.hpp"

#include "core/formats/table.hpp"
#include "core/model/fail.hpp"
#include "core/storage/staging.hpp"

namespace shardscope {

SourcePtr open_checkpoint(const std::filesystem::path& path)
{
    const Probe probe = Probe::of(path);
    for (const auto& part : resolved_path(path)) {
        if (part.string().ends_with(staging_suffix)) {
            fail(ErrorKind::Corrupt,
                 "{} is an unfinished save, left by a job that is running or was killed; run that job again",
                 path.string());
        }
    }
    for (const TryOpen try_open : readers()) {
        if (SourcePtr source = try_open(probe)) {
            return source;
        }
    }
    if (probe.is_folder()) {
        fail(ErrorKind::Unsupported, "{} holds no checkpoint of a known format", path.string());
    }
    if (probe.head.empty()) {
        fail(ErrorKind::Corrupt, "{} is empty, so it was truncated or never written; copy it again", path.string());
    }
    fail(ErrorKind::Unsupported, "{} is not a checkpoint of a known format", path.string());
}

} // namespace shardscope
