#include "core/formats/safetensors/companions.hpp"
#include "core/formats/safetensors/file_writer.hpp"
#include "core/formats/safetensors/header.hpp"
#include "core/formats/safetensors/safetensors.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"

#include <algorithm>

namespace shardscope::safetensors {
namespace {

constexpr std::string_view suffix = ".safetensors";
constexpr std::string_view whole_name = "model.safetensors";
constexpr std::string_view index_name = "model.safetensors.index.json";

std::string shard_name(std::int64_t number, std::int64_t count)
{
    return fmt::format("model-{:05}-of-{:05}{}", number, count, suffix);
}

bool is_shard_name(std::string_view name)
{
    const auto words = split(name.substr(0, name.find('.')), '-');
    return words.size() == 4 &&
           name == shard_name(parse_integer(words[1]).value_or(0), parse_integer(words[3]).value_or(0));
}

/// Runs of `tensors` that each fill a file. There is at least one.
std::vector<std::span<const Leaf>> cut_into_files(std::span<const Leaf> tensors, std::uint64_t max_bytes)
{
    std::vector<std::span<const Leaf>> files;
    std::size_t first = 0;
    std::uint64_t filled = 0;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        const std::uint64_t size = stored_bytes(*tensors[i].type);
        if (size > 0 && filled > 0 && filled + size > max_bytes) {
            files.push_back(tensors.subspan(first, i - first));
            first = i;
            filled = 0;
        }
        filled += size;
    }
    files.push_back(tensors.subspan(first));
    return files;
}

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
        if (context.share.leads) {
            notices_ = carry_companions(target, path, context);
        }
        const auto runs = cut_into_files(target.leaves, context.max_shard_bytes.value_or(default_max_shard_bytes));
        std::vector<Shard> shards;
        shards.reserve(runs.size());
        for (const std::span<const Leaf> tensors : runs) {
            shards.push_back(
                {runs.size() == 1 ? path / whole_name : path / shard_name(std::ssize(shards) + 1, std::ssize(runs)),
                 tensors});
        }
        add_files(shards, context);
        if (context.share.leads && shards.size() > 1) {
            write_weight_map(path / index_name, shards);
        }
    }

    [[nodiscard]] bool owns(std::size_t leaf, std::size_t /*box*/) const override
    {
        return places_[leaf].file != nullptr;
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

    [[nodiscard]] std::vector<Notice> notices() const override { return notices_; }

private:
    struct Place {
        FileWriter* file;
        std::size_t tensor;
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
                places_.push_back({file, i});
            }
        }
    }

    std::string metadata_;
    std::vector<std::unique_ptr<FileWriter>> files_;
    std::vector<Location> paths_;
    std::vector<Notice> notices_;
    // By leaf.
    std::vector<BoxIndex> boxes_;
    std::vector<Place> places_;
};

} // namespace

bool names_one_file(const Location& path)
{
    return path.name().ends_with(suffix);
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
    for (const std::string& name : existing.names) {
        if (!is_file(existing.path / name) ||
            (name != whole_name && name != index_name && !is_shard_name(name) && !is_companion_name(name))) {
            return fmt::format("it holds '{}', which this job would not write", name);
        }
    }
    if (existing.holds(whole_name) == existing.holds(index_name)) {
        return existing.holds(whole_name) ? "it holds two checkpoints, one whole and one in shards"
                                          : "it is not a safetensors checkpoint";
    }
    return std::nullopt;
}

} // namespace shardscope::safetensors
