#include "core/formats/safetensors/file_writer.hpp"
#include "core/formats/safetensors/header.hpp"
#include "core/formats/safetensors/model_folder.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace shardscope::safetensors {
namespace {

struct Shard {
    Location path;
    std::span<const Leaf> tensors;

    [[nodiscard]] std::uint64_t data_bytes() const
    {
        std::uint64_t bytes = 0;
        for (const Leaf& leaf : tensors) {
            bytes += stored_bytes(*leaf.type);
        }
        return bytes;
    }
};

void write_weight_map(const Location& file, const std::vector<Shard>& shards)
{
    std::vector<std::string> lines;
    std::uint64_t total_bytes = 0;
    for (const Shard& shard : shards) {
        total_bytes += shard.data_bytes();
        for (const Leaf& leaf : shard.tensors) {
            lines.push_back(fmt::format(R"(    {}: "{}")", quoted_key(leaf), shard.path.name()));
        }
    }
    constexpr std::string_view index = R"({{
  "metadata": {{
    "total_size": {}
  }},
  "weight_map": {{
{}
  }}
}}
)";
    write_whole_file(file, fmt::format(index, total_bytes, join(lines, ",\n")));
}

class Writer final : public CheckpointWriter {
public:
    Writer(const Checkpoint& target, const Location& path, const WriterContext& context)
        : metadata_(metadata_json(target))
    {
        boxes_.reserve(target.leaves.size());
        for (const Leaf& leaf : target.leaves) {
            boxes_.emplace_back(std::vector{Box::whole(leaf.type->shape)});
        }
        if (names_one_file(path)) {
            add_files({{path, target.leaves}}, context);
            return;
        }
        create_folder(path);
        const FolderLayout layout = folder_layout(target, context.source, context.max_shard_bytes);
        std::vector<Shard> shards;
        shards.reserve(layout.files.size());
        for (const auto& [name, tensors] : layout.files) {
            shards.push_back({path / name, tensors});
        }
        add_files(shards, context);
        if (context.share.leads && shards.size() > 1) {
            write_weight_map(path / layout.name.index(), shards);
        }
    }

    [[nodiscard]] bool owns(std::size_t leaf, std::size_t /*box*/) const override
    {
        return places_[leaf].file != nullptr;
    }
    [[nodiscard]] std::size_t file_of(std::size_t leaf, std::size_t /*box*/) const override
    {
        return places_[leaf].file_number;
    }
    [[nodiscard]] std::vector<Location> own_files() const override { return paths_; }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return boxes_[leaf]; }

    void write(std::size_t leaf, std::size_t /*box*/, std::uint64_t offset_bytes,
               std::span<const std::byte> bytes) override
    {
        places_[leaf].file->write(places_[leaf].tensor, offset_bytes, bytes);
    }

    void finish() override
    {
        for (const auto& file : files_) {
            file->close();
        }
    }

private:
    struct Place {
        FileWriter* file;
        std::size_t tensor;
        std::size_t file_number;
    };

    void add_files(const std::vector<Shard>& shards, const WriterContext& context)
    {
        std::vector<std::uint64_t> sizes(shards.size());
        std::ranges::transform(shards, sizes.begin(), &Shard::data_bytes);
        const std::vector<bool> own = context.share.claim(sizes);
        for (std::size_t k = 0; k < shards.size(); ++k) {
            FileWriter* file = nullptr;
            if (own[k]) {
                context.poll();
                paths_.push_back(shards[k].path);
                file = files_.emplace_back(std::make_unique<FileWriter>(shards[k].path, shards[k].tensors, metadata_))
                           .get();
            }
            for (std::size_t i = 0; i < shards[k].tensors.size(); ++i) {
                places_.push_back({file, i, k});
            }
        }
    }

    std::string metadata_;
    std::vector<std::unique_ptr<FileWriter>> files_;
    std::vector<Location> paths_;
    // By leaf.
    std::vector<BoxIndex> boxes_;
    std::vector<Place> places_;
};

} // namespace

bool names_one_file(const Location& path)
{
    return RE2::FullMatch(path.name(), RE2(R"((?is).*\.safetensors)", RE2::Latin1));
}

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<Writer>(target, path, context);
}

std::optional<std::string> overwrite_objection(const Probe& existing)
{
    if (existing.is_folder() == names_one_file(existing.path)) {
        return existing.is_folder() ? "it is a folder, and a name that ends in .safetensors is for one file"
                                    : "it is a file, and a name that does not end in .safetensors is for a folder";
    }
    if (!existing.is_folder()) {
        return has_signature(existing.head) ? std::nullopt : std::optional("it is not a safetensors file");
    }
    return folder_objection(existing.path);
}

} // namespace shardscope::safetensors
