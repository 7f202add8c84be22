#include "core/formats/codecs/zip_writer.hpp"
#include "core/formats/deepspeed/deepspeed.hpp"
#include "core/formats/deepspeed/rewrite.hpp"
#include "core/formats/torch/saved_writer.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/cast.hpp"
#include "core/model/step_contents.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <utility>

namespace shardscope::deepspeed {
namespace {

/// The most elements that are cast, or bytes of padding that are written, in one go.
constexpr std::int64_t max_step = std::int64_t{1} << 16;

torch::SavedWriter saved_writer_of(const FileDraft& draft, WriterContext context)
{
    context.read_start = [&draft, outer = context.read_start](std::size_t leaf, std::uint64_t size_bytes) {
        return outer(std::ranges::find(draft.feeds, leaf, &Feed::to)->from, size_bytes);
    };
    // DeepSpeed's own files need weights_only=False too.
    std::set<std::string> unsafe;
    const auto shape_of = [&](std::size_t leaf) { return draft.tree.leaves[leaf].type->shape; };
    return {torch::Branches(draft.tree).top(), shape_of, context, 0, unsafe};
}

class DraftedFile {
public:
    DraftedFile(FileDraft draft, const Location& path, const WriterContext& context)
        : draft_(std::move(draft)), saved_(saved_writer_of(draft_, context)), file_(path, saved_.zip().size_bytes())
    {
    }

    [[nodiscard]] const std::vector<Feed>& feeds() const { return draft_.feeds; }

    /// Puts elements of `dtype` into one of its leaves, from position `at` on.
    void write(std::size_t leaf, std::int64_t at, DType dtype, std::span<const std::byte> bytes)
    {
        const DType own = draft_.tree.leaves[leaf].type->dtype;
        if (own == dtype) {
            saved_.write(file_, leaf, at * item_bytes(own), bytes);
            return;
        }
        std::vector<std::byte> cast;
        for (; !bytes.empty(); at += max_step) {
            const std::size_t count = std::min<std::size_t>(max_step, bytes.size() / item_bytes(dtype));
            cast.resize(count * item_bytes(own));
            cast_elements(dtype, own, bytes.data(), cast.data(), count);
            saved_.write(file_, leaf, at * item_bytes(own), cast);
            bytes = bytes.subspan(count * item_bytes(dtype));
        }
    }

    void finish()
    {
        auto feed = draft_.feeds.begin();
        for (std::size_t leaf = 0; leaf < draft_.tree.leaves.size(); ++leaf) {
            std::int64_t end = 0;
            for (; feed != draft_.feeds.end() && feed->to == leaf; ++feed) {
                pad(leaf, end, feed->run.at);
                end = feed->run.at + feed->run.end - feed->run.begin;
            }
            if (draft_.tree.leaves[leaf].has_data()) {
                pad(leaf, end, element_count(draft_.tree.leaves[leaf].type->shape));
            }
        }
        saved_.finish(file_);
        file_.close();
    }

private:
    void pad(std::size_t leaf, std::int64_t begin, std::int64_t end)
    {
        const DType dtype = draft_.tree.leaves[leaf].type->dtype;
        for (; begin < end; begin += max_step) {
            write(leaf, begin, dtype, std::vector<std::byte>(std::min(max_step, end - begin) * item_bytes(dtype)));
        }
    }

    FileDraft draft_;
    torch::SavedWriter saved_;
    OutputFile file_;
};

/// Takes each leaf as one box, and hands each run of it to the files that hold it.
class ZeroWriter final : public CheckpointWriter {
public:
    ZeroWriter(const Checkpoint& target, const Location& folder, const WriterContext& context)
        : target_(target), poll_(context.poll), routes_(target.leaves.size())
    {
        const Location source = (context.saved_step / context.member->name).without_trailing_slash();
        const Rewrite rewrite(target, source);
        const FileSet names(source, list_folder(source));
        const bool is_stage_3 = rewrite.partitioning().stage == 3;
        create_folder(folder);
        for (int rank = 0; rank < target.mesh.ranks(); ++rank) {
            poll_();
            if (rank == 0 || is_stage_3) {
                files_.emplace_back(draft_model_file(rewrite, rank), folder / names.model_name(rank, is_stage_3),
                                    context);
            }
            files_.emplace_back(draft_optimizer_file(rewrite, rank), folder / names.optimizer_name(rank), context);
        }
        for (DraftedFile& file : files_) {
            for (const Feed& feed : file.feeds()) {
                routes_[feed.from].emplace_back(&file, &feed);
            }
        }
        for (const auto& [alias, first] : rewrite.ties()) {
            if (!rewrite.leaf(alias).tied_to) {
                const auto& tie = lost_ties_.emplace_back(rewrite.position_of(alias), rewrite.position_of(first));
                crcs_.insert({{tie.first, 0}, {tie.second, 0}});
            }
        }
        boxes_.reserve(target.leaves.size());
        for (const Leaf& leaf : target.leaves) {
            boxes_.emplace_back(leaf.has_data() ? std::vector{Box::whole(leaf.type->shape)} : std::vector<Box>());
        }
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return boxes_[leaf]; }

    void write(std::size_t leaf, std::size_t /*box*/, std::uint64_t offset_bytes,
               std::span<const std::byte> bytes) override
    {
        const DType dtype = target_.leaves[leaf].type->dtype;
        if (const auto crc = crcs_.find(leaf); crc != crcs_.end()) {
            add_to_crc(crc->second, target_.leaves[leaf].size_bytes(), offset_bytes, bytes);
        }
        const std::size_t item = item_bytes(dtype);
        const auto first = static_cast<std::int64_t>(offset_bytes / item);
        const auto last = first + static_cast<std::int64_t>(bytes.size() / item);
        for (const auto& [file, feed] : routes_[leaf]) {
            const std::int64_t begin = std::max(first, feed->run.begin);
            if (const std::int64_t end = std::min(last, feed->run.end); begin < end) {
                file->write(feed->to, feed->run.at + begin - feed->run.begin, dtype,
                            bytes.subspan((begin - first) * item, (end - begin) * item));
            }
        }
    }

    void finish() override
    {
        for (const auto& [alias, first] : lost_ties_) {
            if (crcs_.at(alias) != crcs_.at(first)) {
                fail(ErrorKind::Conflict,
                     "{} is tied to {} in the model, but their new values differ; change both alike",
                     named(target_.leaves[alias]), named(target_.leaves[first]));
            }
        }
        for (DraftedFile& file : files_) {
            poll_();
            file.finish();
        }
    }

private:
    const Checkpoint& target_;
    std::function<void()> poll_;
    std::deque<DraftedFile> files_;
    /// Both by leaf of the target.
    std::vector<std::vector<std::pair<DraftedFile*, const Feed*>>> routes_;
    std::vector<BoxIndex> boxes_;
    /// Weights that are stored once although the plan does not vouch that they are equal, and the CRC of each.
    std::vector<std::pair<std::size_t, std::size_t>> lost_ties_;
    std::map<std::size_t, std::uint32_t> crcs_;
};

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& folder,
                                                const WriterContext& context)
{
    return std::make_unique<ZeroWriter>(target, folder, context);
}

void rehearse(const Checkpoint& target)
{
    const Rewrite rewrite(target, Location(target.location));
    draft_model_file(rewrite, 0);
    draft_optimizer_file(rewrite, 0);
}

SourcePtr read_back(const Checkpoint& target, const Location& folder)
{
    const SourcePtr written = source_of(read_tag(folder, list_folder(folder)), folder);
    // With round_robin_gradients the order of a group's parameters depends on the number of ranks.
    const auto list_of = [](const Leaf& leaf) {
        const bool is_name =
            leaf.path.starts_with("optimizer/param_groups/") && std::holds_alternative<std::string>(leaf.value);
        const std::size_t end = is_name ? leaf.path.find("/params/") : std::string::npos;
        return end == std::string::npos
                   ? std::nullopt
                   : std::optional(std::pair(leaf.path.substr(0, end), std::get<std::string>(leaf.value)));
    };
    std::map<std::pair<std::string, std::string>, std::string> planned_paths;
    for (const Leaf& leaf : target.leaves) {
        if (const auto key = list_of(leaf)) {
            planned_paths.emplace(*key, leaf.path);
        }
    }
    SourceBuilder builder("deepspeed", folder);
    builder.checkpoint().mesh = written->checkpoint().mesh;
    for (std::size_t i = 0; i < written->checkpoint().leaves.size(); ++i) {
        Leaf leaf = written->checkpoint().leaves[i];
        if (const auto key = list_of(leaf); key && planned_paths.contains(*key)) {
            leaf.path = planned_paths.at(*key);
        }
        builder.add(std::move(leaf), [written, i] { return written->stored(i); });
    }
    return std::move(builder).build();
}

} // namespace shardscope::deepspeed
