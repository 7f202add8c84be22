#include "core/formats/chunks/chunk_read.hpp"
#include "core/formats/dcp/dcp.hpp"
#include "core/formats/kit/saved_boxes.hpp"
#include "core/formats/safetensors/header.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <nlohmann/json.hpp>

#include <set>

namespace shardscope::dcp {
namespace {

constexpr std::string_view offsets_key = "DCP_SHARDING_INFO";

/// Of "shard-00002-model-00001-of-00003.safetensors": rank 1, group 1 of 3. Tensors are dealt out over the groups.
struct FileName {
    int rank;
    std::int64_t group;
    std::int64_t groups;
};

std::optional<FileName> parse_name(std::string_view name)
{
    constexpr std::string_view suffix = ".safetensors";
    if (!name.starts_with("shard-") || !name.ends_with(suffix)) {
        return std::nullopt;
    }
    const auto words = split(name.substr(0, name.size() - suffix.size()), '-');
    if (words.size() != 6 || words[4] != "of") {
        return std::nullopt;
    }
    const auto shard = parse_integer(words[1]);
    const auto group = parse_integer(words[3]);
    const auto groups = parse_integer(words[5]);
    if (!shard || !group || !groups || *shard < 1 || *shard > max_ranks) {
        return std::nullopt;
    }
    return FileName{static_cast<int>(*shard - 1), *group, *groups};
}

struct Tensor {
    Leaf leaf;
    PieceList pieces;
    std::vector<Chunk> chunks;
};

class ShardedReader {
public:
    explicit ShardedReader(const Probe& folder) : folder_(folder), builder_(format_name, folder.path) {}

    /// Null if the files are only named like DCP's.
    SourcePtr open(std::vector<Notice> notices) &&
    {
        int ranks = 0;
        std::int64_t groups = 0;
        std::map<std::int64_t, std::vector<int>> groups_seen;
        for (const std::string& name : folder_.names) {
            if (const auto parsed = parse_name(name)) {
                if (!read_file(folder_.path / name, parsed->rank, ranks == 0)) {
                    return nullptr;
                }
                if (ranks > 0 && parsed->groups != groups) {
                    fail(ErrorKind::Corrupt, "{} holds files of two saves: {} does not belong with those before it",
                         folder_.path, name);
                }
                ranks = std::max(ranks, parsed->rank + 1);
                groups = parsed->groups;
                groups_seen[parsed->group].push_back(parsed->rank);
            }
        }
        Checkpoint& checkpoint = builder_.checkpoint();
        checkpoint.mesh = Mesh::unnamed(ranks);
        checkpoint.fingerprint = fingerprint_.text();
        set_notices(checkpoint, std::move(notices));
        add_notice(checkpoint, say("These files record no whole shapes, so a lost last rank would look like "
                                   "smaller tensors; check that the save had {}.",
                                   count_of(ranks, "rank")));
        if (std::ssize(groups_seen) < groups) {
            const Message fault =
                say(Cause::Missing, "{} has files of only {} of its {} groups, so tensors may be missing", folder_.path,
                    groups_seen.size(), groups);
            add_notice(checkpoint, say("{}.", fault), Notice::Level::Warning);
            builder_.add_fault(fault);
        }
        note_absent_files(groups_seen, ranks, groups);
        PieceJoiner joiner(builder_);
        for (Tensor& tensor : tensors_) {
            if (!tensor.leaf.type) {
                builder_.add(std::move(tensor.leaf));
                continue;
            }
            tensor.leaf.type->shape = tensor.pieces.bounds();
            joiner.add(std::move(tensor.leaf), std::move(tensor.pieces), Holders::UnlessWhole,
                       [chunks = std::move(tensor.chunks)](std::size_t i, const TensorType&) { return chunks[i]; });
        }
        return std::move(builder_).build();
    }

private:
    /// A rank writes no file for a group of which it holds nothing, so an absent one is not certainly lost.
    void note_absent_files(const std::map<std::int64_t, std::vector<int>>& ranks_by_group, int ranks,
                           std::int64_t groups)
    {
        constexpr std::size_t max_named = 16;
        std::vector<std::string> absent;
        for (const auto& [group, present] : ranks_by_group) {
            for (int rank = 0; rank < ranks && absent.size() < max_named; ++rank) {
                if (!std::ranges::binary_search(present, rank)) {
                    absent.push_back(
                        fmt::format("shard-{:05}-model-{:05}-of-{:05}.safetensors", rank + 1, group, groups));
                }
            }
        }
        if (!absent.empty()) {
            add_notice(builder_.checkpoint(),
                       say("Missing, unless the rank held none of those tensors: {}{}.", join(absent, ", "),
                           absent.size() == max_named ? " and perhaps more" : ""),
                       Notice::Level::Warning);
        }
    }

    /// A header that cannot be read stops the opening, since without it no shape is certain.
    bool read_file(const Location& path, int rank, bool is_first)
    {
        safetensors::Header header = safetensors::read_header(open_input(path));
        const auto offsets = std::ranges::find(header.metadata, offsets_key, &std::pair<std::string, Value>::first);
        if (offsets == header.metadata.end()) {
            if (is_first) {
                return false;
            }
            fail(ErrorKind::Corrupt, "{} lacks {}, which says where its pieces belong", path, offsets_key);
        }
        interpret_json(path, [&] {
            const Json json = parse_json(std::get<std::string>(offsets->second));
            for (safetensors::Entry& entry : header.entries) {
                with_context(leaf_name(entry.name),
                             [&] { add_piece(entry, rank, json_integers(json.at(entry.name).at("saved_offsets"))); });
            }
        });
        fingerprint_.add(digest_text(header.digest)).add_file(path);
        for (Message& fault : header.faults) {
            builder_.add_fault(std::move(fault));
        }
        if (is_first) {
            header.metadata.erase(offsets);
            builder_.checkpoint().metadata = std::move(header.metadata);
        }
        return true;
    }

    void add_piece(safetensors::Entry& entry, int rank, const Shape& offset)
    {
        const auto [position, is_new] = positions_.try_emplace(entry.name, tensors_.size());
        const std::optional<TensorType>& type = entry.leaf.type;
        if (is_new) {
            tensors_.push_back({Leaf{.path = escape_key(entry.name), .type = type}, PieceList(offset.size())});
        }
        Tensor& tensor = tensors_[position->second];
        mark_damaged(tensor.leaf, damage_of(entry.leaf));
        if (entry.leaf.kind != LeafKind::Tensor || !type) {
            tensor.leaf.type.reset();
            mark_damaged(tensor.leaf, say(Cause::Unsupported, "its dtype {} is not supported", entry.leaf.opaque_type));
        } else if (tensor.leaf.type) {
            validate(*type);
            tensor.pieces.add(rank, offset, type->shape);
            entry.chunk.strides = dense_strides(type->shape);
            mark_damaged(tensor.leaf, piece_damage(entry.chunk, *type, tensor.leaf.type->dtype));
            tensor.chunks.push_back(std::move(entry.chunk));
        }
    }

    static Message piece_damage(const Chunk& chunk, const TensorType& type, DType expected)
    {
        if (type.dtype != expected) {
            return fmt::format("its pieces are of both {} and {}", name_of(expected), name_of(type.dtype));
        }
        try {
            if (element_count(type.shape) > 0) {
                require_chunk_fits(chunk, type.shape, item_bytes(type.dtype));
            }
        } catch (const Error& error) {
            return error.message();
        }
        return {};
    }

    const Probe& folder_;
    SourceBuilder builder_;
    Fingerprint fingerprint_;
    std::vector<Tensor> tensors_;
    std::map<std::string, std::size_t> positions_;
};

} // namespace

SourcePtr try_open_safetensors(const Probe& probe)
{
    if (probe.is_folder()) {
        const bool is_consolidated = probe.holds("model.safetensors") || probe.holds("model.safetensors.index.json");
        const bool has_pieces = std::ranges::any_of(probe.names, [](const auto& name) { return !!parse_name(name); });
        return has_pieces && !is_consolidated ? ShardedReader(probe).open({}) : nullptr;
    }
    const std::string name = probe.path.name();
    if (!parse_name(name)) {
        return nullptr;
    }
    return ShardedReader(Probe::of(folder_of(probe.path)))
        .open({{.message = fmt::format("{} is one file of this checkpoint; all of it is open.", printable(name))}});
}

} // namespace shardscope::dcp
