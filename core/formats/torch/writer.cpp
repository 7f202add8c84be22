#include "core/formats/torch/writer.hpp"

#include "core/formats/torch/rank_parts.hpp"
#include "core/formats/torch/saved_file.hpp"
#include "core/formats/torch/saved_writer.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/files.hpp"

namespace shardscope::torch {
namespace {

struct RankFile {
    RankFile(const Location& path, const Branch& top, const ShapeOf& shape_of, const WriterContext& context,
             std::set<std::string>& unsafe, ShardEmitter* shards)
        : saved(top, shape_of, context, 0, unsafe, shards), file(path, saved.zip().size_bytes())
    {
    }

    SavedWriter saved;
    OutputFile file;
};

class TorchWriter final : public CheckpointWriter {
public:
    TorchWriter(const Checkpoint& target, const Location& path, const WriterContext& context)
        : target_(target), poll_(context.poll), parts_(rank_parts(target))
    {
        const StepMember* const member =
            context.member != nullptr && context.member->has_rank_files() ? context.member : nullptr;
        const int ranks = target.mesh.ranks();
        if (ranks > 1) {
            create_folder(path);
        }
        for (int rank = 0; rank < ranks; ++rank) {
            poll_();
            bool has_content = member == nullptr;
            const Branches branches(target, [&](std::size_t position) {
                const Leaf& leaf = target.leaves[position];
                // A rank lists a ShardedTensor even if it holds none of it.
                const bool is_listed = member != nullptr && leaf.hints.contains(sharded_class_hint);
                const bool is_own = is_listed || (parts_[position] ? parts_[position]->shapes.contains(rank)
                                                                   : leaf.rank.value_or(rank) == rank);
                has_content = has_content || (is_own && leaf.kind != LeafKind::Placeholder);
                return is_own;
            });
            const ShapeOf shape_of = [&](std::size_t leaf) { return parts_[leaf]->shapes.at(rank); };
            ShardEmitter shards(target, rank);
            // A trainer starts a rank afresh if its file is absent, but fails on one that is empty.
            ranks_.push_back(!has_content ? nullptr
                                          : std::make_unique<RankFile>(member != nullptr
                                                                           ? path / member->file_of_rank(rank, ranks)
                                                                           : rank_file_path(path, rank, target.mesh),
                                                                       branches.top(), shape_of, context, unsafe_,
                                                                       member != nullptr ? &shards : nullptr));
        }
    }

    [[nodiscard]] std::size_t file_of(std::size_t leaf, std::size_t box) const override
    {
        return parts_[leaf]->places[box].rank;
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return parts_[leaf]->index; }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        const RankParts& parts = *parts_[leaf];
        const auto& [rank, start] = parts.places[box];
        const Shape& shape = parts.index.boxes()[box].shape;
        const Shape& joined = parts.shapes.at(rank);
        const std::uint64_t item = item_bytes(target_.leaves[leaf].type->dtype);
        // The box is contiguous in the joined tensor up to the last dimension that it does not span.
        std::uint64_t run_bytes = item;
        for (std::size_t d = shape.size(); d > 0; --d) {
            run_bytes *= shape[d - 1];
            if (shape[d - 1] != joined[d - 1]) {
                break;
            }
        }
        while (!bytes.empty()) {
            std::uint64_t rest = offset_bytes / item;
            std::uint64_t joined_offset_bytes = 0;
            for (std::uint64_t d = shape.size(), stride_bytes = item; d > 0; --d) {
                joined_offset_bytes += (start[d - 1] + rest % shape[d - 1]) * stride_bytes;
                rest /= shape[d - 1];
                stride_bytes *= joined[d - 1];
            }
            const auto run = bytes.first(std::min(bytes.size(), run_bytes - offset_bytes % run_bytes));
            ranks_[rank]->saved.write(ranks_[rank]->file, leaf, joined_offset_bytes, run);
            offset_bytes += run.size();
            bytes = bytes.subspan(run.size());
        }
    }

    void finish() override
    {
        for (const auto& rank : ranks_) {
            poll_();
            if (rank) {
                rank->saved.finish(rank->file);
                rank->file.close();
            }
        }
    }

    [[nodiscard]] std::vector<Notice> notices() const override
    {
        if (unsafe_.empty()) {
            return {};
        }
        return {{Notice::Level::Warning,
                 say("torch.load needs weights_only=False for this checkpoint, as it holds {}; that runs the "
                     "code behind these names, so load it only if you trust its source",
                     list_briefly(unsafe_))}};
    }

private:
    const Checkpoint& target_;
    std::function<void()> poll_;
    std::vector<std::shared_ptr<const RankParts>> parts_;
    /// Null for a rank that has no file.
    std::vector<std::unique_ptr<RankFile>> ranks_;
    std::set<std::string> unsafe_;
};

/// Neither TorchScript nor a data file of DCP, which both look like one.
bool is_whole_save(const Probe& file)
{
    if (!ZipArchive::has_signature(file.head)) {
        return SavedFile::has_legacy_signature(file.head);
    }
    try {
        const ZipArchive zip(file.file);
        const auto prefix = SavedFile::prefix_in(zip);
        return prefix && zip.find(*prefix + "constants.pkl") == nullptr && file.path.extension() != ".distcp";
    } catch (const Error&) {
        return false;
    }
}

bool is_rank_file(const Location& path)
{
    const std::string name = path.name();
    const auto parts = split(name, '.');
    return parts.size() == 3 && parts[0] == "consolidated" && parse_integer(parts[1]) && parts[2] == "pth" &&
           is_file(path) && is_whole_save(Probe::of(path));
}

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<TorchWriter>(target, path, context);
}

void rehearse_rank_files(const Checkpoint& target)
{
    require_shards_expressible(target);
    rank_parts(target);
}

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    for (const std::string& name : existing.names) {
        if (!is_rank_file(existing.path / name)) {
            return fmt::format("it holds '{}', which is not the torch.save file of a rank", name);
        }
    }
    if (existing.is_folder() ? existing.names.empty() : !is_whole_save(existing)) {
        return "it is not a torch.save file";
    }
    return std::nullopt;
}

} // namespace shardscope::torch
