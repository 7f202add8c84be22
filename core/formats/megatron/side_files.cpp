#include "core/formats/megatron/megatron.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

namespace shardscope::megatron {

SourcePtr refuse_zarr(const Probe& probe)
{
    constexpr std::uint64_t most_bytes = 4096;
    const Location file = probe.path / "metadata.json";
    if (!probe.is_folder() || !probe.holds("common.pt") || !probe.holds("metadata.json") || !is_file(file)) {
        return nullptr;
    }
    const ByteSourcePtr bytes = open_input(file);
    if (RE2::PartialMatch(bytes->read_string(0, std::min(bytes->size_bytes(), most_bytes)),
                          RE2(R"("sharded_backend"\s*:\s*"zarr")", RE2::Latin1))) {
        fail(Cause::Unsupported,
             "{} was saved by Megatron's zarr backend, which is not supported; have Megatron save it as torch_dist",
             probe.path);
    }
    return nullptr;
}

void check_run_config(const Location& file)
{
    constexpr std::uint64_t most_bytes = std::uint64_t{16} << 20U;
    const std::string text = read_all(*open_input(file), most_bytes);
    // YAML that is cut short often still parses, but its writer ends every line.
    if (!text.ends_with('\n')) {
        fail(Cause::Truncated, "{} ends within a line, so it was truncated; copy it again", file);
    }
    try {
        YAML::Load(text);
    } catch (const YAML::Exception& error) {
        fail(Cause::Malformed, "{} is not YAML (see its line {}); copy it again", file, error.mark.line + 1);
    }
}

} // namespace shardscope::megatron
