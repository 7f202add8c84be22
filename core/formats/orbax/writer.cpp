#include "core/formats/codecs/zarr/array_writer.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/orbax/orbax.hpp"
#include "core/formats/orbax/pytree_files.hpp"
#include "core/formats/orbax/step.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/output_file.hpp"

#include <algorithm>

namespace shardscope::orbax {
namespace {

std::string_view hint(const Leaf& leaf, const char* key)
{
    const auto found = leaf.hints.find(key);
    return found == leaf.hints.end() ? std::string_view() : found->second;
}

/// Unless told otherwise, JAX silently narrows these to 32 bits.
bool is_wide(DType dtype)
{
    return dtype == DType::Int64 || dtype == DType::UInt64 || dtype == DType::Float64 || dtype == DType::Complex128;
}

std::string_view type_of_value(const Value& value)
{
    if (const auto* empty = std::get_if<EmptyContainer>(&value)) {
        switch (empty->kind) {
        case ContainerKind::List:
        case ContainerKind::Set: return "List";
        case ContainerKind::Tuple: return "Tuple";
        default: return "Dict";
        }
    }
    if (std::holds_alternative<std::string>(value)) {
        return "string";
    }
    return std::holds_alternative<std::monostate>(value) ? "None" : "scalar";
}

std::string_view type_of_tensor(const Leaf& leaf, bool is_cut)
{
    const std::string_view saved = hint(leaf, "orbax.value_type");
    if (saved == "jax.Array") {
        return "jax.Array";
    }
    if (saved == "scalar" && leaf.type->shape.empty()) {
        return "scalar";
    }
    const bool was_on_host = saved == "np.ndarray" || hint(leaf, torch::hint::type) == "ndarray";
    return is_wide(leaf.type->dtype) || (was_on_host && !is_cut) ? "np.ndarray" : "jax.Array";
}

WrittenLeaf written_leaf(const Leaf& leaf, const Mesh& mesh)
{
    WrittenLeaf written{.name = join(keys_of(leaf.path), ".")};
    if (leaf.kind != LeafKind::Tensor) {
        written.value_type = leaf.kind == LeafKind::Value ? type_of_value(leaf.value) : "None";
        return written;
    }
    const auto& [dtype, shape] = *leaf.type;
    Layout rule{leaf.layout->dimensions, CutRule::Exact};
    if (dtype == DType::UInt32 && !shape.empty()) {
        written.random_key_impl = hint(leaf, "orbax.random_key_impl");
    }
    if (!written.random_key_impl.empty()) {
        // The last dimension holds the words of one key.
        rule.dimensions.resize(std::min(rule.dimensions.size(), shape.size() - 1));
    }
    if (leaf.layout->is_listed() || layout_fault(rule, mesh, shape)) {
        rule.dimensions.clear();
    }
    written.shard_shape = shape;
    written.partition.reserve(rule.dimensions.size());
    for (std::size_t d = 0; d < rule.dimensions.size(); ++d) {
        written.partition.push_back(rule.dimensions[d].axes);
        for (const std::string& axis : rule.dimensions[d].axes) {
            written.shard_shape[d] /= mesh.axes()[mesh.find(axis).value()].size;
        }
    }
    written.value_type = type_of_tensor(leaf, written.shard_shape != shape);
    return written;
}

template <typename Number>
void write_if_it_is(const Location& folder, const Value& value, DType dtype)
{
    if (const auto* number = std::get_if<Number>(&value)) {
        zarr::create_array(folder, {dtype, {}}, {});
        zarr::ChunkWriter().write(folder, dtype, {}, 0, std::as_bytes(std::span(number, 1)));
    }
}

class Writer final : public CheckpointWriter {
public:
    Writer(const Checkpoint& target, Location folder, const WriterContext& context)
        : target_(target), folder_(std::move(folder)), chunks_(target.leaves.size())
    {
        create_folder(folder_);
        leaves_.reserve(target.leaves.size());
        first_chunks_.reserve(target.leaves.size());
        std::vector<std::uint64_t> chunk_bytes;
        for (std::size_t i = 0; i < target.leaves.size(); ++i) {
            context.poll();
            const Leaf& leaf = target.leaves[i];
            leaves_.push_back(written_leaf(leaf, target.mesh));
            first_chunks_.push_back(chunk_bytes.size());
            if (leaf.kind == LeafKind::Tensor) {
                const std::size_t count = cut_into_chunks(i).boxes().size();
                chunk_bytes.insert(chunk_bytes.end(), count, leaf.size_bytes() / std::max<std::size_t>(count, 1));
            }
            if (context.share.leads) {
                create(i);
            }
        }
        own_ = context.share.claim(chunk_bytes);
    }

    [[nodiscard]] bool owns(std::size_t leaf, std::size_t box) const override
    {
        return own_[first_chunks_[leaf] + box];
    }

    [[nodiscard]] std::size_t file_of(std::size_t leaf, std::size_t box) const override
    {
        return first_chunks_[leaf] + box;
    }

    [[nodiscard]] const BoxIndex& stored_boxes(std::size_t leaf) const override { return *chunks_[leaf]; }

    void write(std::size_t leaf, std::size_t box, std::uint64_t offset_bytes, std::span<const std::byte> bytes) override
    {
        chunk_writer_.write(folder_ / leaves_[leaf].name, target_.leaves[leaf].type->dtype, chunks_[leaf]->boxes()[box],
                            offset_bytes, bytes);
    }

    void finish() override {}

    [[nodiscard]] std::vector<Location> own_files() const override
    {
        std::vector<Location> paths;
        for (std::size_t leaf = 0; leaf < chunks_.size(); ++leaf) {
            for (std::size_t i = 0; chunks_[leaf] != nullptr && i < chunks_[leaf]->boxes().size(); ++i) {
                if (owns(leaf, i)) {
                    paths.push_back(folder_ / leaves_[leaf].name / zarr::chunk_name(chunks_[leaf]->boxes()[i]));
                }
            }
        }
        return paths;
    }

    void write_index(std::span<const std::string> /*receipts*/) override
    {
        write_pytree_files(folder_, target_, leaves_);
        if (folder_.store().is_distant()) {
            write_whole_file(folder_ / commit_file, "Checkpoint commit was successful\n");
        }
    }

    [[nodiscard]] std::vector<Notice> notices() const override
    {
        std::vector<const Leaf*> on_host;
        for (std::size_t i = 0; i < leaves_.size(); ++i) {
            if (leaves_[i].value_type == "np.ndarray" && leaves_[i].shard_shape != target_.leaves[i].type->shape) {
                on_host.push_back(&target_.leaves[i]);
            }
        }
        if (on_host.empty()) {
            return {};
        }
        return {{Notice::Level::Warning,
                 say("{} saved for the host, with no sharding, because JAX would narrow 64-bit values; "
                     "the first is {}",
                     count_of(on_host.size(), "tensor is", "tensors are"), named(*on_host[0]))}};
    }

private:
    [[nodiscard]] Shape chunk_shape(std::size_t position) const
    {
        return zarr::chunk_shape_for({target_.leaves[position].type->dtype, leaves_[position].shard_shape});
    }

    const BoxIndex& cut_into_chunks(std::size_t position)
    {
        const Shape& shape = target_.leaves[position].type->shape;
        const Shape chunk = chunk_shape(position);
        auto grid = grids_.find({shape, chunk});
        if (grid == grids_.end()) {
            grid = grids_.emplace(std::pair(shape, chunk), zarr::chunk_grid(shape, chunk)).first;
        }
        chunks_[position] = &grid->second;
        return grid->second;
    }

    void create(std::size_t position) const
    {
        const Leaf& leaf = target_.leaves[position];
        const WrittenLeaf& written = leaves_[position];
        if (leaf.kind == LeafKind::Tensor) {
            zarr::create_array(member_path(folder_, written.name), *leaf.type, chunk_shape(position));
        } else if (written.value_type == "scalar") {
            const Location array = member_path(folder_, written.name);
            write_if_it_is<bool>(array, leaf.value, DType::Bool);
            write_if_it_is<std::int64_t>(array, leaf.value, DType::Int64);
            write_if_it_is<double>(array, leaf.value, DType::Float64);
        }
    }

    const Checkpoint& target_;
    Location folder_;
    std::vector<WrittenLeaf> leaves_;
    /// By the shapes of the array and of its chunks.
    std::map<std::pair<Shape, Shape>, BoxIndex> grids_;
    std::vector<const BoxIndex*> chunks_;
    /// By leaf, where its chunks start in `own_`.
    std::vector<std::size_t> first_chunks_;
    std::vector<bool> own_;
    zarr::ChunkWriter chunk_writer_;
};

} // namespace

std::unique_ptr<CheckpointWriter> create_writer(const Checkpoint& target, const Location& path,
                                                const WriterContext& context)
{
    return std::make_unique<Writer>(target, path, context);
}

} // namespace shardscope::orbax
