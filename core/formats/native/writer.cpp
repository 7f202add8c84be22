#include "core/formats/native/native.hpp"
#include "core/formats/native/rank_file_writer.hpp"
#include "core/formats/native/virtual_file.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/input_file.hpp"

#include <random>

namespace shardscope::native {
namespace {

std::string random_id()
{
    std::random_device device;
    return digest_text(std::uniform_int_distribution<std::uint64_t>()(device));
}

class NativeWriter final : public CheckpointWriter {
public:
    NativeWriter(const Checkpoint& target, std::filesystem::path folder, std::function<void()> poll)
        : target_(target), folder_(std::move(folder)), poll_(std::move(poll)), shards_(stored_shards(target))
    {
        std::vector<std::vector<RankFileWriter::Slot>> slots(target.mesh.ranks());
        for (std::uint32_t leaf = 0; leaf < shards_.size(); ++leaf) {
            for (std::uint32_t i = 0; shards_[leaf] && i < shards_[leaf]->ranks.size(); ++i) {
                slots[shards_[leaf]->ranks[i]].push_back({leaf, i, &shards_[leaf]->index.boxes()[i]});
            }
        }
        create_folder(folder_);
        for (int rank = 0; rank < target.mesh.ranks(); ++rank) {
            poll_();
            ranks_.push_back(std::make_unique<RankFileWriter>(folder_ / rank_file_name(rank, id_), target,
                                                              std::move(slots[rank]), poll_));
        }
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return shards_[leaf]->index; }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        ranks_[shards_[leaf]->ranks[box]]->write(leaf, box, offset_bytes, bytes);
    }

    void finish() override
    {
        FileList files{.id = id_};
        for (const auto& rank : ranks_) {
            poll_();
            files.ranks.push_back(rank->finish());
        }
        if (target_.mesh.ranks() <= max_ranks_with_virtual_file) {
            const auto file = folder_ / virtual_file_name;
            with_context(file.string(), [&] { write_virtual_file(file, target_, shards_, files, poll_); });
            files.virtual_file_digest = digest_text(digest_of(*open_input(file)));
        }
        write_whole_file(folder_ / manifest_name, manifest_text(target_, files));
    }

private:
    const Checkpoint& target_;
    std::filesystem::path folder_;
    std::function<void()> poll_;
    std::vector<std::shared_ptr<const StoredShards>> shards_;
    std::string id_ = random_id();
    std::vector<std::unique_ptr<RankFileWriter>> ranks_;
};

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const std::filesystem::path& path,
                                                const WriterContext& context)
{
    return std::make_unique<NativeWriter>(target, path, context.poll);
}

} // namespace shardscope::native
