#include "core/formats/kit/rank_bytes.hpp"
#include "core/formats/native/native.hpp"
#include "core/formats/native/rank_file_writer.hpp"
#include "core/formats/native/virtual_file.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

namespace shardscope::native {
namespace {

class NativeWriter final : public CheckpointWriter {
public:
    NativeWriter(const Checkpoint& target, Location folder, const WriterContext& context)
        : target_(target), folder_(std::move(folder)), poll_(context.poll), shards_(stored_shards(target)),
          id_(context.share.id), own_(context.share.claim(bytes_by_rank(target, shards_))), ranks_(own_.size())
    {
        std::vector<std::vector<RankFileWriter::Slot>> slots(target.mesh.ranks());
        for (std::uint32_t leaf = 0; leaf < shards_.size(); ++leaf) {
            for (std::uint32_t i = 0; shards_[leaf] && i < shards_[leaf]->ranks.size(); ++i) {
                if (owns(leaf, i)) {
                    slots[shards_[leaf]->ranks[i]].push_back({leaf, i, &shards_[leaf]->index.boxes()[i]});
                }
            }
        }
        create_folder(folder_);
        for (int rank = 0; rank < target.mesh.ranks(); ++rank) {
            if (own_[rank]) {
                poll_();
                paths_.push_back(folder_ / rank_file_name(rank, id_));
                ranks_[rank] = std::make_unique<RankFileWriter>(paths_.back(), target, std::move(slots[rank]), poll_);
            }
        }
    }

    [[nodiscard]] bool owns(std::size_t leaf, std::size_t box) const override
    {
        return own_[shards_[leaf]->ranks[box]];
    }

    [[nodiscard]] std::size_t file_of(std::size_t leaf, std::size_t box) const override
    {
        return shards_[leaf]->ranks[box];
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return shards_[leaf]->index; }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        ranks_[shards_[leaf]->ranks[box]]->write(leaf, box, offset_bytes, bytes);
    }

    void finish() override
    {
        for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
            if (own_[rank]) {
                poll_();
                const RankFileInfo file = ranks_[rank]->finish();
                receipt_.push_back({rank, file.name, file.size_bytes, file.index_offset_bytes, file.index_size_bytes,
                                    file.index_digest});
            }
        }
    }

    [[nodiscard]] std::vector<Location> own_files() const override { return paths_; }
    [[nodiscard]] std::string receipt() const override { return receipt_.dump(); }

    void write_index(std::span<const std::string> receipts) override
    {
        FileList files{id_, std::vector<RankFileInfo>(ranks_.size())};
        for (const std::string& receipt : receipts) {
            for (const Json& file : parse_json(receipt)) {
                files.ranks.at(file.at(0)) = {file.at(1), file.at(2), file.at(3), file.at(4), file.at(5)};
            }
        }
        for (std::size_t rank = 0; rank < files.ranks.size(); ++rank) {
            if (files.ranks[rank].index_digest.empty()) {
                fail(ErrorKind::Conflict, "no process wrote the file of rank {}", rank);
            }
        }
        // In a bucket, a file of a fixed name could not be replaced in one step with the manifest.
        if (target_.mesh.ranks() <= max_ranks_with_virtual_file && !folder_.store().is_distant()) {
            const auto file = folder_ / virtual_file_name;
            with_context(file, [&] { write_virtual_file(file, target_, shards_, files, poll_); });
            files.virtual_file_digest = digest_text(digest_of(*open_input(file)));
        }
        write_whole_file(folder_ / manifest_name, manifest_text(target_, files));
    }

private:
    const Checkpoint& target_;
    Location folder_;
    std::function<void()> poll_;
    std::vector<std::shared_ptr<const StoredShards>> shards_;
    std::string id_;
    std::vector<Location> paths_;
    Json receipt_ = Json::array();
    // By rank.
    std::vector<bool> own_;
    std::vector<std::unique_ptr<RankFileWriter>> ranks_;
};

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<NativeWriter>(target, path, context);
}

} // namespace shardscope::native
