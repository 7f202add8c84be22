#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/dcp/dcp.hpp"
#include "core/formats/dcp/flattened.hpp"
#include "core/formats/dcp/items.hpp"
#include "core/formats/kit/tree_order.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/look_ahead.hpp"

#include <set>

namespace shardscope::dcp {
namespace {

constexpr std::string_view metadata_name = ".metadata";

bool is_data_file(std::string_view name)
{
    return name.ends_with(".distcp") && !name.starts_with('.');
}

bool is_rank_metadata(std::string_view name)
{
    return name.ends_with(metadata_name) && rank_in(name);
}

/// What the ranks' metadata files say of one name: a single entry, unless each rank saved on its own.
struct Versions {
    std::string path;
    std::vector<std::pair<int, Entry>> by_rank;
};

class Reader {
public:
    explicit Reader(const Probe& folder, Shapes shapes = Shapes::AsStored)
        : folder_(folder), shapes_(shapes), files_(std::make_shared<DataFiles>(folder.path)),
          builder_(format_name, folder.path)
    {
    }

    SourcePtr open(const std::vector<std::string>& metadata_files, std::vector<std::string> notes) &&
    {
        Checkpoint& checkpoint = builder_.checkpoint();
        for (std::size_t rank = 0; rank < metadata_files.size(); ++rank) {
            read_metadata(folder_.path / metadata_files[rank], static_cast<int>(rank));
        }
        count_idle_ranks();
        checkpoint.mesh = Mesh::unnamed(ranks_);
        checkpoint.has_checksums = true;
        checkpoint.notes = std::move(notes);
        files_->add_to(fingerprint_);
        checkpoint.fingerprint = fingerprint_.text();
        const bool uncoordinated = metadata_files.size() > 1;
        if (uncoordinated) {
            TreeOrder().sort(names_);
            checkpoint.notes.emplace_back("Each rank saved on its own, so whatever is not sharded is per-rank state.");
        }
        fetch_objects_ahead();
        for (Versions& versions : names_) {
            add(versions, uncoordinated);
        }
        return std::move(builder_).build();
    }

private:
    void read_metadata(const Location& path, int rank)
    {
        const ByteSourcePtr file = open_input(path);
        reject_lfs_pointer(*file);
        const std::string bytes = read_all(*file, pickle::max_pickle_bytes);
        if (!has_signature(bytes)) {
            fail(Cause::Truncated, "{} is truncated or is not DCP's metadata; copy it again", path);
        }
        fingerprint_.add(bytes);
        Metadata metadata = with_context(path, [&] { return parse_metadata(bytes, *files_, shapes_); });
        ranks_ = std::max({ranks_, metadata.ranks, rank + 1});
        builder_.checkpoint().metadata = std::move(metadata.properties);
        for (const std::string& list : metadata.lists) {
            builder_.checkpoint().nodes[list].container = ContainerKind::List;
        }
        for (Entry& entry : metadata.entries) {
            const auto [position, is_new] = positions_.try_emplace(entry.name, names_.size());
            if (is_new) {
                names_.push_back({entry.path});
            }
            names_[position->second].by_rank.emplace_back(rank, std::move(entry));
        }
    }

    /// Whatever is no tensor is read as the checkpoint opens, and is nearly always short.
    void fetch_objects_ahead() const
    {
        constexpr std::uint64_t head_bytes = std::uint64_t{16} << 10U;
        std::vector<DataFiles::Extent> objects;
        for (const Versions& versions : names_) {
            for (const auto& [rank, entry] : versions.by_rank) {
                if (!entry.is_tensor && entry.damage.empty()) {
                    objects.push_back(entry.items.front().extent);
                }
            }
        }
        look_ahead(folder_.path, objects.size(), [&](std::size_t i) {
            std::ignore = files_->open(objects[i])->read_string(0, std::min(objects[i].size_bytes, head_bytes));
        });
    }

    /// A rank with nothing to save leaves an empty file, which the metadata does not name.
    void count_idle_ranks()
    {
        for (const std::string& name : folder_.names) {
            const int rank = is_data_file(name) ? rank_in(name).value_or(0) : 0;
            const auto file = rank >= ranks_ ? examine(folder_.path / name) : std::nullopt;
            if (file && file->size_bytes == 0) {
                ranks_ = rank + 1;
            }
        }
    }

    void add(Versions& versions, bool uncoordinated)
    {
        const auto is_partial = [](const std::pair<int, Entry>& version) {
            const Entry& entry = version.second;
            return entry.type && (entry.pieces.size() != 1 || entry.pieces.box(0) != Box::whole(entry.type->shape));
        };
        if (!uncoordinated) {
            add(std::move(versions.by_rank.front().second), std::nullopt);
        } else if (std::ranges::any_of(versions.by_rank, is_partial)) {
            add(pooled(versions), std::nullopt);
        } else {
            for (auto& [rank, entry] : versions.by_rank) {
                add(std::move(entry), rank);
            }
        }
    }

    static Entry pooled(Versions& versions)
    {
        Entry whole = std::move(versions.by_rank.front().second);
        for (const auto& [rank, entry] : std::span(versions.by_rank).subspan(1)) {
            if (entry.type != whole.type || !whole.type) {
                whole.damage = say("ranks {} and {} disagree on its dtype or shape", versions.by_rank[0].first, rank);
                break;
            }
            for (std::size_t i = 0; i < entry.items.size(); ++i) {
                whole.pieces.add(rank, entry.pieces.offset(i), entry.pieces.shape(i));
                whole.items.push_back(entry.items[i]);
            }
            if (whole.damage.empty()) {
                whole.damage = entry.damage;
            }
        }
        return whole;
    }

    void add(Entry entry, std::optional<int> rank)
    {
        if (!entry.is_tensor) {
            add_object(builder_, entry.path, rank, [&] {
                require_undamaged(entry.damage);
                return open_item(*files_, entry.items.front());
            });
            builder_.checkpoint().nodes[entry.path].hints[item_hint] = "true";
            return;
        }
        Leaf leaf = damaged({.path = entry.path, .type = entry.type, .rank = rank}, entry.damage);
        if (!leaf.type) {
            builder_.add(std::move(leaf));
            return;
        }
        for (std::size_t i = 0; i < entry.items.size() && leaf.damage.empty(); ++i) {
            if (!entry.pieces.is_empty(i)) {
                mark_damaged(leaf, files_->damage(entry.items[i].extent));
            }
        }
        const bool sequential = std::ranges::any_of(entry.items, &Item::is_compressed);
        if (entry.true_shape) {
            add_unflattened(std::move(leaf), std::move(entry), sequential);
            return;
        }
        // A torch.save is always larger than its elements.
        const auto is_bare = [&](std::size_t i) {
            const TensorType type{leaf.type->dtype, entry.pieces.box(i).shape};
            return !entry.items[i].is_compressed && entry.items[i].extent.size_bytes == type.size_bytes();
        };
        if (leaf.damage.empty() && !entry.items.empty() && is_bare(0)) {
            joiner_.add(std::move(leaf), entry.pieces, Holders::UnlessWhole,
                        [files = files_, bare = bare_items_, entry](std::size_t piece, const TensorType& type) {
                            return bare->chunk(*files, entry.items[piece], entry.name, entry.pieces.box(piece).offset,
                                               type);
                        });
            return;
        }
        const auto items = std::make_shared<const std::vector<Item>>(std::move(entry.items));
        const auto open = [files = files_, items](std::size_t piece, const TensorType& type) {
            return saved_chunk(open_item(*files, (*items)[piece], type.size_bytes()), type);
        };
        const PieceJoiner::EnvelopeOf envelope = [files = files_, items](std::size_t piece) {
            return files->open((*items)[piece].extent);
        };
        joiner_.add(std::move(leaf), std::move(entry.pieces), Holders::UnlessWhole, open, sequential,
                    sequential ? nullptr : envelope);
    }

    /// A stored piece is a run of one block, and so a few boxes of the true tensor.
    void add_unflattened(Leaf leaf, Entry entry, bool sequential)
    {
        PieceList pieces(entry.true_shape->size());
        // For each of `pieces`, the stored piece that holds it and the elements of that which come before.
        std::vector<std::pair<std::size_t, std::int64_t>> origins;
        Shape strides;
        try {
            const auto flattening = Flattening::between(*entry.true_shape, leaf.type->shape);
            for (std::size_t i = 0; i < entry.pieces.size(); ++i) {
                for (const auto& [box, start] : flattening.parts_of(entry.pieces.box(i))) {
                    pieces.add(entry.pieces.rank(i), box.offset, box.shape);
                    origins.emplace_back(i, start - entry.pieces.offset(i).back());
                }
            }
            leaf.hints[blocks_hint] = flattening.hint();
            strides = dense_strides(flattening.block());
        } catch (const Error& error) {
            builder_.add(damaged(std::move(leaf), damage_from(error)));
            return;
        }
        leaf.type->shape = *entry.true_shape;
        auto open = [files = files_, entry = std::move(entry), origins = std::move(origins),
                     strides](std::size_t piece, const TensorType& type) {
            const auto [stored, skipped] = origins[piece];
            const TensorType stored_type{type.dtype, entry.pieces.box(stored).shape};
            Chunk chunk = saved_chunk(open_item(*files, entry.items[stored], stored_type.size_bytes()), stored_type);
            const std::int64_t step = chunk.strides.back();
            chunk.offset_bytes += skipped * step * item_bytes(type.dtype);
            chunk.strides = strides;
            for (std::int64_t& stride : chunk.strides) {
                stride *= step;
            }
            return chunk;
        };
        joiner_.add(std::move(leaf), std::move(pieces), Holders::UnlessWhole, std::move(open), sequential);
    }

    const Probe& folder_;
    Shapes shapes_;
    std::shared_ptr<DataFiles> files_;
    std::shared_ptr<SafetensorsItems> bare_items_ = std::make_shared<SafetensorsItems>();
    SourceBuilder builder_;
    PieceJoiner joiner_{builder_};
    Fingerprint fingerprint_;
    int ranks_ = 1;
    std::vector<Versions> names_;
    std::unordered_map<std::string, std::size_t> positions_;
};

/// `.metadata`, or else one file for each rank, in order. Each is written last, so a save without it is unfinished.
std::vector<std::string> metadata_files_in(const Probe& folder)
{
    if (folder.holds(metadata_name)) {
        return {std::string(metadata_name)};
    }
    if (std::ranges::none_of(folder.names, is_rank_metadata)) {
        fail(Cause::Unfinished,
             "{} is an unfinished save: it has data files, but .metadata is missing; if it was copied, copy that "
             "hidden file too",
             folder.path);
    }
    int last = 0;
    for (const std::string& name : folder.names) {
        last = std::max(last, is_data_file(name) || is_rank_metadata(name) ? rank_in(name).value_or(0) : 0);
    }
    const std::set<std::string_view> present(folder.names.begin(), folder.names.end());
    std::vector<std::string> names;
    for (int rank = 0; rank <= last; ++rank) {
        if (!present.contains(names.emplace_back(fmt::format("__{}{}", rank, metadata_name)))) {
            fail(Cause::Unfinished, "{} is an unfinished save: {} is missing", folder.path, names.back());
        }
    }
    return names;
}

bool is_checkpoint(const Probe& folder)
{
    const Location metadata = folder.path / metadata_name;
    return std::ranges::any_of(folder.names, is_data_file) || std::ranges::any_of(folder.names, is_rank_metadata) ||
           (is_file(metadata) && has_signature(Probe::of(metadata).head));
}

} // namespace

SourcePtr try_open_unflattened(const Probe& folder)
{
    return is_checkpoint(folder) ? Reader(folder, Shapes::True).open(metadata_files_in(folder), {}) : nullptr;
}

SourcePtr try_open(const Probe& probe)
{
    if (probe.is_folder()) {
        return is_checkpoint(probe) ? Reader(probe).open(metadata_files_in(probe), {}) : nullptr;
    }
    const std::string name = probe.path.name();
    const bool is_metadata = has_signature(probe.head);
    if (!is_metadata && !is_data_file(name) && name != metadata_name) {
        return nullptr;
    }
    const Probe folder = Probe::of(folder_of(probe.path));
    if (is_metadata && !is_rank_metadata(name) && !name.ends_with(".tmp")) {
        return Reader(folder).open({name}, {});
    }
    if (!is_metadata && !is_checkpoint(folder)) {
        return nullptr;
    }
    return Reader(folder).open(metadata_files_in(folder),
                               {fmt::format("{} is one file of this checkpoint; all of it is open.", printable(name))});
}

} // namespace shardscope::dcp
