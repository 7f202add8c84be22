#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/codecs/hdf5/isolated.hpp"
#include "core/formats/kit/stored_shards.hpp"
#include "core/formats/native/manifest.hpp"
#include "core/formats/native/native.hpp"
#include "core/formats/native/rank_index.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::native {

namespace {

constexpr std::uint64_t max_index_bytes = std::uint64_t{1} << 30U;

std::string digest_of_text(const std::string& bytes)
{
    return digest_text(digest_of(bytes_of(bytes)));
}

/// Loads its index when a shard is first read.
class RankFile {
public:
    RankFile(Location path, RankFileInfo info, std::shared_ptr<hdf5::IsolatedReader> library)
        : path_(std::move(path)), info_(std::move(info)), library_(std::move(library))
    {
        try {
            file_ = open_input(path_);
        } catch (const Error& error) {
            damage_ = damage_from(error);
        }
    }

    [[nodiscard]] const Message& damage() const { return damage_; }

    Chunk shard_chunk(std::size_t leaf, std::size_t shard, std::string_view path, const Box& box)
    {
        load();
        const auto [offset_bytes, blocks] = with_context(file_->name(), [&] { return index_->find(leaf, shard); });
        const std::uint64_t size_bytes = blocks.empty() ? 0 : blocks.back().end_bytes;
        const ByteSourcePtr bytes = rewritten_ ? library_->dataset(path_, shard_dataset_name(path, box))
                                               : byte_range(file_, offset_bytes, size_bytes);
        return {.bytes = checked_by_blocks(bytes, blocks), .unchecked = rewritten_ ? nullptr : bytes};
    }

    void check()
    {
        load();
        if (!rewritten_ && file_->size_bytes() < info_.size_bytes) {
            fail_truncated();
        }
    }

private:
    [[noreturn]] void fail_truncated() const
    {
        fail(Cause::Truncated, "{} is truncated: it has {} bytes, but {} were written; copy it again", file_->name(),
             file_->size_bytes(), info_.size_bytes);
    }

    void load()
    {
        const std::scoped_lock lock(mutex_);
        if (!failure_ && !index_) {
            try {
                const std::string bytes = find_index();
                index_ = with_context(file_->name(), [&] { return RankIndex::decode(bytes); });
            } catch (const Error& error) {
                failure_.emplace(damage_from(error), error.kind());
            }
        }
        if (failure_) {
            throw Error(*failure_);
        }
    }

    std::string find_index()
    {
        require_undamaged(damage_);
        const std::uint64_t size = file_->size_bytes();
        if (info_.index_offset_bytes <= size && info_.index_size_bytes <= size - info_.index_offset_bytes) {
            std::string bytes =
                read_all(*byte_range(file_, info_.index_offset_bytes, info_.index_size_bytes), max_index_bytes);
            if (digest_of_text(bytes) == info_.index_digest) {
                return bytes;
            }
        }
        reject_lfs_pointer(*file_);
        // Either it is damaged, or a tool such as h5repack has moved everything in it.
        std::string bytes;
        try {
            bytes = read_all(*library_->dataset(path_, index_dataset_name), info_.index_size_bytes);
        } catch (const Error& error) {
            rethrow_unless_bad_data(error);
            if (size < info_.size_bytes) {
                fail_truncated();
            }
        }
        if (digest_of_text(bytes) != info_.index_digest) {
            fail(Cause::Checksum,
                 "{} is corrupt or from another checkpoint: its index fails the manifest's checksum; copy it again",
                 file_->name());
        }
        rewritten_ = true;
        return bytes;
    }

    Location path_;
    RankFileInfo info_;
    std::shared_ptr<hdf5::IsolatedReader> library_;
    ByteSourcePtr file_;
    Message damage_;
    std::mutex mutex_;
    std::optional<RankIndex> index_;
    std::optional<Error> failure_;
    bool rewritten_ = false;
};

using RankFiles = std::vector<std::unique_ptr<RankFile>>;
using ShardsByLeaf = std::vector<std::shared_ptr<const StoredShards>>;

class NativeSource final : public Source {
public:
    /// `shards` may be empty if no leaf is damaged, and are then listed when first needed.
    NativeSource(Manifest manifest, RankFiles files, ShardsByLeaf shards)
        : Source(std::move(manifest.checkpoint)), files_(std::move(files)),
          virtual_file_digest_(std::move(manifest.files.virtual_file_digest)), shards_(std::move(shards))
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        std::call_once(shards_listed_, [&] {
            if (shards_.empty()) {
                shards_ = stored_shards(checkpoint());
            }
        });
        if (!shards_.at(leaf)) {
            throw Error(damage_of(checkpoint().leaves[leaf]), ErrorKind::Corrupt);
        }
        const StoredShards& shards = *shards_[leaf];
        return {shards.index.boxes(), [this, leaf, &shards](std::size_t i) {
                    return files_[shards.ranks[i]]->shard_chunk(leaf, i, checkpoint().leaves[leaf].path,
                                                                shards.index.boxes()[i]);
                }};
    }

    [[nodiscard]] std::vector<Message> file_faults(bool /*reads_data*/,
                                                   const std::function<void()>& /*poll*/) const override
    {
        std::vector<Message> faults;
        const auto attempt = [&](const auto& check) {
            try {
                check();
            } catch (const Error& error) {
                faults.push_back(damage_from(error));
            }
        };
        for (const auto& file : files_) {
            attempt([&] { file->check(); });
        }
        attempt([&] {
            const Location file = Location(checkpoint().location) / virtual_file_name;
            if (!virtual_file_digest_.empty() && digest_text(digest_of(*open_input(file))) != virtual_file_digest_) {
                fail(Cause::Checksum, "{} fails its checksum; no tensor depends on it, and a restore writes a new one",
                     file);
            }
        });
        return faults;
    }

private:
    RankFiles files_;
    std::string virtual_file_digest_;
    mutable std::once_flag shards_listed_;
    mutable ShardsByLeaf shards_;
};

/// Gives the shards of all leaves, the lost ones included; none if no file is lost.
ShardsByLeaf mark_lost_leaves(Checkpoint& checkpoint, const RankFiles& files)
{
    if (std::ranges::all_of(files, [](const auto& file) { return file->damage().empty(); })) {
        return {};
    }
    with_context(checkpoint.location, [&] { validate(checkpoint); });
    auto shards = stored_shards(checkpoint);
    for (std::size_t i = 0; i < shards.size(); ++i) {
        for (std::size_t k = 0; shards[i] && k < shards[i]->ranks.size(); ++k) {
            mark_damaged(checkpoint.leaves[i], files[shards[i]->ranks[k]]->damage());
        }
    }
    return shards;
}

SourcePtr open_folder(const Location& folder)
{
    Manifest manifest = read_manifest(folder / manifest_name);
    manifest.checkpoint.format = "hdf5";
    manifest.checkpoint.location = folder.text();
    manifest.checkpoint.has_checksums = true;
    const auto library = std::make_shared<hdf5::IsolatedReader>();
    RankFiles files;
    for (const RankFileInfo& info : manifest.files.ranks) {
        files.push_back(std::make_unique<RankFile>(member_path(folder, info.name), info, library));
    }
    auto shards = mark_lost_leaves(manifest.checkpoint, files);
    return std::make_shared<NativeSource>(std::move(manifest), std::move(files), std::move(shards));
}

} // namespace

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        const bool ours =
            std::ranges::any_of(probe.names, is_rank_file_name) || is_manifest(probe.path / manifest_name);
        return ours ? open_folder(probe.path) : nullptr;
    }
    const std::string name = probe.path.name();
    const Location folder = folder_of(probe.path);
    const bool is_part = name == manifest_name || name == virtual_file_name || is_rank_file_name(name);
    return is_part ? try_open(Probe::of(folder)) : nullptr;
}

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    if (!existing.is_folder()) {
        return "it is a file, not a native checkpoint";
    }
    for (const std::string& name : existing.names) {
        if (!is_file(existing.path / name) ||
            (name != manifest_name && name != virtual_file_name && !is_rank_file_name(name))) {
            return fmt::format("it holds '{}', which is no part of a native checkpoint", name);
        }
    }
    if (!is_manifest(existing.path / manifest_name) && std::ranges::none_of(existing.names, is_rank_file_name)) {
        return "it is not a native checkpoint";
    }
    return std::nullopt;
}

} // namespace shardscope::native
