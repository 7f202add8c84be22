#include "core/formats/flax/flax.hpp"
#include "core/formats/flax/msgpack.hpp"
#include "core/formats/kit/weight_map.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

namespace shardscope::flax {
namespace {

constexpr const char* format = "flax";

SourcePtr open_file(const Location& path)
{
    const ByteSourcePtr file = open_input(path);
    reject_lfs_pointer(*file);
    SourceBuilder builder(format, path);
    add_tree(builder, read_msgpack(file), {});
    Fingerprint fingerprint;
    for (const Leaf& leaf : builder.checkpoint().leaves) {
        const auto* text = std::get_if<std::string>(&leaf.value);
        if (text != nullptr && text->starts_with("//GDAPlaceholder:")) {
            fail(ErrorKind::Unsupported,
                 "{}: {} is in the '_gda' folder of Flax's multi-process checkpoints, which is not supported", path,
                 named(leaf));
        }
        fingerprint.add(leaf.path).add(plain_json(leaf.value));
    }
    builder.checkpoint().fingerprint = fingerprint.add_file(path).text();
    return std::move(builder).build();
}

/// An index joins the keys of the tree with slashes.
std::string path_of_name(std::string_view name)
{
    const std::vector<std::string_view> keys = split(name, '/');
    return path_of({keys.begin(), keys.end()});
}

SourcePtr open_folder(const Probe& folder)
{
    if (folder.holds("flax_model.msgpack")) {
        return open_file(folder.path / "flax_model.msgpack");
    }
    if (folder.holds("flax_model.msgpack.index.json")) {
        return open_weight_map(folder.path / "flax_model.msgpack.index.json", format, open_file, path_of_name);
    }
    std::vector<std::string> files = folder.names;
    std::erase_if(files, [](const std::string& name) {
        return !name.ends_with(".msgpack") || name.starts_with('.') || name.find("-of-") != std::string::npos;
    });
    return files.size() == 1 ? open_file(folder.path / files.front()) : nullptr;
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
    if (is_weight_map(probe) && probe.head.find(".msgpack\"") != std::string::npos) {
        return open_weight_map(probe.path, format, open_file, path_of_name);
    }
    return nullptr;
}

} // namespace shardscope::flax
