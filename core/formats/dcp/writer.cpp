#include "core/formats/dcp/writer.hpp"

#include "core/formats/dcp/emit_metadata.hpp"
#include "core/formats/dcp/flattened.hpp"
#include "core/formats/dcp/metadata.hpp"
#include "core/formats/kit/stored_shards.hpp"
#include "core/formats/torch/saved_writer.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"

namespace shardscope::dcp {
namespace {

/// Each chunk is a torch.save in the file of the lowest rank that holds it. Whatever is no tensor goes to rank 0.
class DcpWriter final : public CheckpointWriter {
public:
    DcpWriter(const Checkpoint& target, Location folder, const WriterContext& context)
        : folder_(std::move(folder)), tag_(context.writes_beside_old ? '.' + context.share.id : ""),
          poll_(context.poll), branches_(target), entries_(flatten(branches_.top())), shards_(stored_shards(target)),
          leaves_(target.leaves.size()), ends_(target.mesh.ranks()), files_(ends_.size())
    {
        for (FlatEntry& entry : entries_) {
            poll_();
            if (entry.is_tensor) {
                if (const auto flattening =
                        context.member != nullptr ? Flattening::of(*entry.branch->leaf) : std::nullopt) {
                    store_flattened(entry, *flattening);
                }
                place_tensor(*entry.branch);
            } else {
                place_object(target, *entry.branch, context);
            }
        }
        create_folder(folder_);
        const std::vector<bool> own = context.share.claim(ends_);
        for (int rank = 0; rank < target.mesh.ranks(); ++rank) {
            if (own[rank]) {
                poll_();
                paths_.push_back(folder_ / data_file_name(rank, tag_));
                files_[rank] = std::make_unique<OutputFile>(paths_.back(), ends_[rank]);
            }
        }
        write_archives_without_data();
    }

    [[nodiscard]] bool owns(std::size_t leaf, std::size_t box) const override
    {
        return files_[shards_[leaf]->ranks[box]] != nullptr;
    }

    [[nodiscard]] std::size_t file_of(std::size_t leaf, std::size_t box) const override
    {
        return shards_[leaf]->ranks[box];
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return shards_[leaf]->index; }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        if (torch::SavedWriter* object = leaves_[leaf].object) {
            object->write(*files_.front(), leaf, offset_bytes, bytes);
        } else {
            const auto [member, part] = torch::Archive::first_storage;
            leaves_[leaf].chunks[box].write(*files_[shards_[leaf]->ranks[box]], member, part, offset_bytes, bytes);
        }
    }

    void finish() override
    {
        if (files_.front()) {
            for (auto& [branch, object] : objects_) {
                poll_();
                object.finish(*files_.front());
            }
        }
        for (const auto& file : files_) {
            if (file) {
                file->close();
            }
        }
    }

    [[nodiscard]] std::vector<Location> own_files() const override { return paths_; }

    void write_index(std::span<const std::string> /*receipts*/) override
    {
        write_whole_file(folder_ / written_metadata_name,
                         metadata_pickle(entries_, tag_, [this](const FlatEntry& entry) { return items_of(entry); }));
    }

    [[nodiscard]] std::vector<Notice> notices() const override
    {
        if (unsafe_.empty()) {
            return {};
        }
        return {{Notice::Level::Warning,
                 say("this checkpoint holds {}; dcp.load runs the code behind these names, so load it only if "
                     "you trust its source",
                     torch::list_briefly(unsafe_))}};
    }

private:
    struct LeafPlace {
        /// Of a tensor that is an entry of its own, one for each stored box.
        std::vector<ZipWriter> chunks;
        /// What those boxes are stored as, if the tensor is flattened.
        std::vector<Box> flat_boxes;
        /// Or else the item that holds it.
        torch::SavedWriter* object = nullptr;
    };

    /// The others are completed by their last bytes.
    void write_archives_without_data()
    {
        for (std::size_t leaf = 0; leaf < leaves_.size(); ++leaf) {
            for (std::size_t i = 0; i < leaves_[leaf].chunks.size(); ++i) {
                if (ZipWriter& chunk = leaves_[leaf].chunks[i]; chunk.is_full() && owns(leaf, i)) {
                    chunk.finish(*files_[file_of(leaf, i)]);
                }
            }
        }
        for (auto& [branch, object] : objects_) {
            if (object.zip().is_full() && files_.front()) {
                poll_();
                object.finish(*files_.front());
            }
        }
    }

    void store_whole(std::size_t leaf, const Shape& shape)
    {
        shards_[leaf] = std::make_shared<const StoredShards>(StoredShards{BoxIndex({Box::whole(shape)}), {0}});
    }

    /// Each block is one chunk, whatever the layout, and the ranks' files take them in turn.
    void store_flattened(FlatEntry& entry, const Flattening& flattening)
    {
        const std::size_t leaf = entry.branch->position;
        std::vector<Box> blocks = flattening.blocks();
        std::vector<int> ranks(blocks.size());
        for (std::size_t i = 0; i < blocks.size(); ++i) {
            ranks[i] = static_cast<int>((leaf + i) % ends_.size());
            leaves_[leaf].flat_boxes.push_back(flattening.stored_box(blocks[i]));
        }
        shards_[leaf] =
            std::make_shared<const StoredShards>(StoredShards{BoxIndex(std::move(blocks)), std::move(ranks)});
        entry.stored_shape = flattening.stored_shape();
    }

    [[nodiscard]] const Box& box_in_file(std::size_t leaf, std::size_t box) const
    {
        return leaves_[leaf].flat_boxes.empty() ? shards_[leaf]->index.boxes()[box] : leaves_[leaf].flat_boxes[box];
    }

    void place_tensor(const torch::Branch& branch)
    {
        const auto& [dtype, shape] = *branch.leaf->type;
        if (element_count(shape) == 0) {
            store_whole(branch.position, shape);
        }
        const StoredShards& shards = *shards_[branch.position];
        std::vector<ZipWriter>& chunks = leaves_[branch.position].chunks;
        chunks.reserve(shards.ranks.size());
        for (std::size_t i = 0; i < shards.ranks.size(); ++i) {
            const Shape& size = box_in_file(branch.position, i).shape;
            std::shared_ptr<const ZipLayout>& layout = layouts_[{dtype, size}];
            if (!layout) {
                layout = torch::single_tensor_layout({dtype, size});
            }
            std::uint64_t& end = ends_[shards.ranks[i]];
            end += chunks.emplace_back(layout, end).size_bytes();
        }
    }

    void place_object(const Checkpoint& target, const torch::Branch& branch, const WriterContext& context)
    {
        const torch::ShapeOf shape_of = [&](std::size_t leaf) { return target.leaves[leaf].type->shape; };
        torch::SavedWriter& object =
            objects_.try_emplace(&branch, branch, shape_of, context, ends_.front(), unsafe_).first->second;
        ends_.front() += object.zip().size_bytes();
        for (const auto& [leaf, place] : object.places()) {
            leaves_[leaf].object = &object;
            store_whole(leaf, shape_of(leaf));
        }
    }

    [[nodiscard]] std::vector<WrittenItem> items_of(const FlatEntry& entry) const
    {
        poll_();
        if (!entry.is_tensor) {
            const ZipWriter& zip = objects_.at(entry.branch).zip();
            return {{.offset_bytes = zip.offset_bytes(), .size_bytes = zip.size_bytes()}};
        }
        const StoredShards& shards = *shards_[entry.branch->position];
        const std::vector<ZipWriter>& chunks = leaves_[entry.branch->position].chunks;
        std::vector<WrittenItem> items(chunks.size());
        for (std::size_t i = 0; i < items.size(); ++i) {
            items[i] = {&box_in_file(entry.branch->position, i), shards.ranks[i], chunks[i].offset_bytes(),
                        chunks[i].size_bytes()};
        }
        return items;
    }

    Location folder_;
    std::string tag_;
    std::function<void()> poll_;
    torch::Branches branches_;
    std::vector<FlatEntry> entries_;
    std::vector<std::shared_ptr<const StoredShards>> shards_;
    std::vector<LeafPlace> leaves_;
    /// By rank, the size of its file.
    std::vector<std::uint64_t> ends_;
    std::map<std::pair<DType, Shape>, std::shared_ptr<const ZipLayout>> layouts_;
    std::map<const torch::Branch*, torch::SavedWriter> objects_;
    /// By rank; null unless it is this writer's.
    std::vector<std::unique_ptr<OutputFile>> files_;
    std::vector<Location> paths_;
    std::set<std::string> unsafe_;
};

bool is_part(const Location& path)
{
    const std::string name = path.name();
    if (!is_file(path)) {
        return false;
    }
    if (name.ends_with(".metadata")) {
        return (name == ".metadata" || rank_in(name)) && has_signature(Probe::of(path).head);
    }
    return name.ends_with(".distcp") && rank_in(name);
}

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<DcpWriter>(target, path, context);
}

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    for (const std::string& name : existing.names) {
        if (!is_part(existing.path / name)) {
            return fmt::format("it holds '{}', which is no part of a DCP checkpoint", name);
        }
    }
    if (existing.names.empty()) {
        return "it is not a DCP checkpoint";
    }
    return std::nullopt;
}

} // namespace shardscope::dcp
