#include "core/formats/kit/shard_names.hpp"
#include "core/formats/kit/weight_map.hpp"
#include "core/formats/torch/exported_program.hpp"
#include "core/formats/torch/torch.hpp"
#include "core/formats/torch/tree.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::torch {
namespace {

constexpr const char* format = "torch";
constexpr std::uint64_t max_pickles_in_file = 10'000;
constexpr std::string_view index_suffix = ".bin.index.json";

SourcePtr open_file(const Location& path)
{
    const ByteSourcePtr file = open_input(path);
    reject_lfs_pointer(*file);
    SavedFile saved(file);
    SourceBuilder builder(format, path);
    builder.checkpoint().fingerprint = Fingerprint().add(saved.fingerprinted()).add_file(path).text();
    builder.checkpoint().has_checksums = saved.has_checksums();
    graft(builder, saved, std::nullopt, std::nullopt);
    if (saved.is_torchscript()) {
        add_notice(builder.checkpoint(),
                   say(Cause::Unsupported, "Only the attributes of the TorchScript program are read, not its code."));
        SavedFile constants(file, "constants"); // Freezing a program moves its weights there.
        graft_if_it_has_data(builder, constants, "CONSTANTS");
    }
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

bool is_model_shard(const std::string& name)
{
    return name.find("pytorch_model") != std::string::npos && ShardName::parse(name);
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
    if (std::ranges::any_of(files, is_model_shard)) {
        return open_other_shards(folder, ".bin", format, open_file);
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

SourcePtr try_open_rare(const Probe& probe)
{
    return FirstFormat::has_signature(probe.head) ? open_file(probe.path) : try_open_exported(probe);
}

SourcePtr try_open_pickle(const Probe& probe)
{
    // Protocols 0 and 1 have no signature, but their writers use these names.
    const std::string extension = probe.path.extension();
    const bool is_named_so = extension == ".pkl" || extension == ".pickle" || extension == ".p";
    if (!pickle::has_signature(probe.head) && !(is_named_so && probe.head.find_first_of("}](c") == 0)) {
        return nullptr;
    }
    if (probe.head.find("joblib.numpy_pickle") != std::string::npos) {
        fail(ErrorKind::Unsupported, "{} was written by joblib, which is not supported; save it with pickle",
             probe.path);
    }
    SavedFile saved(probe.file, SavedFile::Plain{});
    SourceBuilder builder("pickle", probe.path);
    builder.checkpoint().fingerprint = Fingerprint().add(saved.fingerprinted()).add_file(probe.path).text();
    if (saved.pickle_bytes() == probe.file->size_bytes()) {
        graft(builder, saved, std::nullopt, std::nullopt);
    } else {
        // Several calls of pickle.dump on one file.
        builder.checkpoint().root->container = ContainerKind::List;
        for (std::uint64_t at = 0, position = 0; at < probe.file->size_bytes(); ++position) {
            if (position == max_pickles_in_file) {
                fail(ErrorKind::Unsupported, "{} passes the limit of {}", probe.path, count_of(position, "pickle"));
            }
            SavedFile next(probe.file, SavedFile::Plain{.offset_bytes = at});
            graft(builder, next, std::to_string(position), std::nullopt);
            at += next.pickle_bytes();
        }
    }
    if (std::ranges::none_of(builder.checkpoint().leaves, &Leaf::has_data)) {
        return nullptr;
    }
    return std::move(builder).build();
}

} // namespace shardscope::torch
