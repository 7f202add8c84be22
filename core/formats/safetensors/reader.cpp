#include "core/formats/kit/weight_map.hpp"
#include "core/formats/safetensors/header.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

namespace shardscope::safetensors {
namespace {

constexpr const char* format = "safetensors";

SourcePtr open_file(const Location& path)
{
    Header header = read_header(open_input(path));
    SourceBuilder builder(format, path);
    builder.checkpoint().metadata = std::move(header.metadata);
    builder.checkpoint().fingerprint = Fingerprint().add(digest_text(header.digest)).add_file(path).text();
    builder.checkpoint().leaves.reserve(header.entries.size());
    for (Entry& entry : header.entries) {
        entry.leaf.path = escape_key(entry.name);
        builder.add(std::move(entry.leaf), std::move(entry.chunk));
    }
    for (Message& fault : header.faults) {
        builder.add_fault(std::move(fault));
    }
    return std::move(builder).build();
}

std::vector<std::string> names_ending(const Probe& folder, std::string_view suffix)
{
    std::vector<std::string> names = folder.names;
    std::erase_if(names, [&](const std::string& name) { return !name.ends_with(suffix) || name.starts_with('.'); });
    return names;
}

SourcePtr open_folder(const Probe& folder)
{
    // The order in which transformers looks.
    if (folder.holds("model.safetensors")) {
        return open_file(folder.path / "model.safetensors");
    }
    const auto indexes = folder.holds("model.safetensors.index.json")
                             ? std::vector<std::string>{"model.safetensors.index.json"}
                             : names_ending(folder, ".safetensors.index.json");
    if (indexes.size() == 1) {
        return open_weight_map(folder.path / indexes.front(), format, open_file);
    }
    if (indexes.size() > 1) {
        fail(ErrorKind::Usage, "{} holds {}, such as {} and {}; name the one to open", folder.path,
             count_of(indexes.size(), "checkpoint"), indexes[0], indexes[1]);
    }
    // PEFT and diffusers keep these beside optimizer states and other variants of the weights.
    for (const char* name : {"adapter_model.safetensors", "diffusion_pytorch_model.safetensors"}) {
        if (folder.holds(name)) {
            return open_file(folder.path / name);
        }
    }
    return open_other_shards(folder, ".safetensors", format, open_file);
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        return open_folder(probe);
    }
    if (has_signature(probe.head)) {
        return open_file(probe.path);
    }
    if (is_weight_map(probe) && probe.head.find(".safetensors\"") != std::string::npos) {
        return open_weight_map(probe.path, format, open_file);
    }
    return nullptr;
}

} // namespace shardscope::safetensors
