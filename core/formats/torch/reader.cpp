#include "core/formats/kit/weight_map.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::torch {
namespace {

constexpr const char* format = "torch";
constexpr std::string_view index_suffix = ".bin.index.json";

SourcePtr open_file(const Location& path)
{
    const ByteSourcePtr file = open_input(path);
    reject_lfs_pointer(*file);
    SavedFile saved(file);
    SourceBuilder builder(format, path);
    builder.checkpoint().fingerprint = Fingerprint().add(saved.pickle_bytes()).add_file(path).text();
    builder.checkpoint().has_checksums = saved.has_checksums();
    graft(builder, saved, std::nullopt, std::nullopt);
    return std::move(builder).build();
}

bool is_saved_file(const Probe& probe)
{
    if (!ZipArchive::has_signature(probe.head)) {
        return SavedFile::has_legacy_signature(probe.head);
    }
    try {
        return SavedFile::prefix_in(ZipArchive(probe.file)).has_value();
    } catch (const Error& error) {
        rethrow_unless_bad_data(error);
        // torch writes the pickle first, so even a truncated file shows whose it is.
        return probe.head.find("/data.pkl") != std::string::npos;
    }
}

/// The one that transformers takes, or else all that end like it.
std::vector<std::string> indexes_in(const Probe& folder)
{
    const std::string usual = "pytorch_model" + std::string(index_suffix);
    std::vector<std::string> names = folder.holds(usual) ? std::vector{usual} : folder.names;
    std::erase_if(names,
                  [](const std::string& name) { return !name.ends_with(index_suffix) || name.starts_with('.'); });
    return names;
}

bool holds_weights(const std::string& name)
{
    const auto suffix = Location(name).extension();
    return (suffix == ".pt" || suffix == ".pth" || suffix == ".bin" || suffix == ".ckpt") && !name.starts_with('.') &&
           name != "training_args.bin";
}

SourcePtr open_folder(const Probe& folder)
{
    if (folder.holds("pytorch_model.bin")) {
        return open_file(folder.path / "pytorch_model.bin");
    }
    if (const auto indexes = indexes_in(folder); indexes.size() == 1) {
        return open_weight_map(folder.path / indexes.front(), format, open_file);
    }
    std::vector<std::string> files;
    std::ranges::copy_if(folder.names, std::back_inserter(files), holds_weights);
    for (const std::string& name : files) {
        if (name.starts_with("pytorch_model") && name.find("-of-") != std::string::npos) {
            fail(Cause::Missing,
                 "{} holds shard files such as {}, but their index is missing; copy the *.index.json file too",
                 folder.path, name);
        }
    }
    // Beside subfolders, which may be the steps of a run, a lone file need not be the checkpoint.
    const auto is_subfolder = [&](const std::string& name) {
        return !name.starts_with('.') && is_folder(folder.path / name);
    };
    if (files.size() == 1 && std::ranges::none_of(folder.names, is_subfolder) &&
        is_saved_file(Probe::of(folder.path / files.front()))) {
        return open_file(folder.path / files.front());
    }
    return nullptr;
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        return open_folder(probe);
    }
    if (is_saved_file(probe)) {
        return open_file(probe.path);
    }
    const auto lists = [&](std::string_view ending) { return probe.head.find(ending) != std::string::npos; };
    if (is_weight_map(probe) && !lists(".safetensors\"") && !lists(".h5\"") && !lists(".msgpack\"")) {
        return open_weight_map(probe.path, format, open_file);
    }
    return nullptr;
}

} // namespace shardscope::torch
