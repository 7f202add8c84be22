#include "core/formats/keras/keras.hpp"
#include "core/formats/keras/sharded.hpp"
#include "core/formats/keras/weights_file.hpp"
#include "core/formats/kit/weight_map.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::keras {
namespace {

constexpr std::string_view weights_member = "model.weights.h5";
constexpr std::uint64_t max_config_bytes = std::uint64_t{256} << 20U;

WeightsFile list_once(const Location& path, ByteSourcePtr bytes, hdf5::Extent extent = {})
{
    const auto library = std::make_shared<hdf5::IsolatedReader>();
    WeightsFile file(library, path, std::move(bytes), extent);
    library->rest();
    return file;
}

SourceBuilder builder_of(WeightsFile file, const Location& path, std::string format)
{
    SourceBuilder builder(std::move(format), path);
    Fingerprint fingerprint;
    for (const Leaf& leaf : file.tree().leaves) {
        fingerprint.add(leaf.path);
    }
    builder.checkpoint().fingerprint = fingerprint.add_file(path).text();
    std::move(file).add_to(builder);
    return builder;
}

SourcePtr open_archive(const Probe& probe)
{
    const ZipArchive archive(probe.file);
    // A repack may have put everything in a folder.
    const auto weights = std::ranges::find_if(archive.members(), [](const ZipArchive::Member& member) {
        return member.name.substr(member.name.rfind('/') + 1) == weights_member;
    });
    if (weights == archive.members().end()) {
        if (archive.find("model.weights.npz") != nullptr) {
            fail(ErrorKind::Unsupported, "{} keeps its weights as NumPy arrays; unzip it and open model.weights.npz",
                 probe.path);
        }
        return nullptr;
    }
    if (weights->is_compressed()) {
        fail(ErrorKind::Unsupported,
             "{} was repacked with {} compressed, which Keras does not do; unzip it and open that file", probe.path,
             weights->name);
    }
    const ByteSourcePtr bytes = archive.open(*weights);
    if (!is_hdf5(*bytes)) {
        fail(ErrorKind::Corrupt, "{} is corrupt: its {} is not an HDF5 file", probe.path, weights->name);
    }
    SourceBuilder builder = builder_of(
        list_once(probe.path, bytes, {archive.data_offset_bytes(*weights), bytes->size_bytes()}), probe.path, "keras");
    builder.checkpoint().has_checksums = true;
    for (const char* const name : {"metadata.json", "config.json"}) {
        if (const auto* const member = archive.find(weights->name.substr(0, weights->name.rfind('/') + 1) + name)) {
            try {
                builder.checkpoint().metadata.emplace_back(
                    name, text_or_bytes(read_all(*archive.open(*member), max_config_bytes)));
            } catch (const Error& error) {
                builder.add_fault(damage_from(error));
                add_notice(builder.checkpoint(), say("Left out {}: {}.", name, error), Notice::Level::Warning);
            }
        }
    }
    return std::move(builder).build();
}

bool is_map_name(const std::string& name)
{
    return !name.starts_with('.') && (name.ends_with(".weights.json") || name.ends_with(".h5.index.json"));
}

/// Keras names a shard STEM_00000.weights.h5, and transformers STEM-00001-of-00002.h5.
SourcePtr open_whole_of(const Location& shard)
{
    const std::string name = shard.name();
    const std::size_t of = name.rfind("-of-");
    for (const std::string& map : {name.substr(0, name.rfind('_')) + ".weights.json",
                                   name.substr(0, name.rfind('-', of - 1)) + ".h5.index.json"}) {
        if (const Location index = shard.parent() / map; is_file(index)) {
            return open_sharded(index, name);
        }
    }
    return nullptr;
}

SourcePtr open_file(const Probe& probe)
{
    if (ZipArchive::has_signature(probe.head)) {
        return open_archive(probe);
    }
    if (is_weight_map(probe) && probe.head.find(".h5\"") != std::string::npos) {
        return open_sharded(probe.path);
    }
    if (!is_hdf5(*probe.file)) {
        return nullptr;
    }
    if (SourcePtr whole = open_whole_of(probe.path)) {
        return whole;
    }
    WeightsFile file = list_once(probe.path, probe.file);
    const char* const format = file.is_from_keras() ? "keras" : "h5";
    return builder_of(std::move(file), probe.path, format).build();
}

SourcePtr open_folder(const Probe& folder)
{
    std::vector<std::string> names;
    std::ranges::copy_if(folder.names, std::back_inserter(names), is_map_name);
    if (names.size() == 1) {
        return open_sharded(folder.path / names.front());
    }
    std::ranges::copy_if(folder.names, std::back_inserter(names), [&](const std::string& name) {
        return !name.starts_with('.') &&
               (name.ends_with(".h5") || name.ends_with(".hdf5") || name.ends_with(".keras")) &&
               is_file(folder.path / name);
    });
    return names.size() == 1 ? open_file(Probe::of(folder.path / names.front())) : nullptr;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    return probe.is_folder() ? open_folder(probe) : open_file(probe);
}

} // namespace shardscope::keras
