#include "core/run/planned_source.hpp"

#include "core/formats/chunks/stored_source.hpp"
#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/piece_reader.hpp"
#include "core/run/write/read_back.hpp"

#include <utility>

namespace shardscope {
namespace {

class PlannedTensor final : public TensorComputer {
public:
    PlannedTensor(std::vector<SourcePtr> sources, TensorType type, std::vector<Piece> pieces)
        : sources_(std::move(sources)), type_(std::move(type)), reader_(pointers_to(sources_), type_, std::move(pieces))
    {
    }

    [[nodiscard]] std::unique_ptr<Cursor> open_cursor(std::size_t cache_bytes) const override
    {
        return std::make_unique<PlannedCursor>(*this, cache_bytes);
    }
    [[nodiscard]] bool is_transposed() const override { return reader_.fan_in(Box::whole(type_.shape)) == SIZE_MAX; }
    void finish() const override { reader_.finish(); }

    [[nodiscard]] bool is_sequential() const { return reader_.seam_from(1).has_value(); }

private:
    class PlannedCursor final : public Cursor {
    public:
        PlannedCursor(const PlannedTensor& tensor, std::size_t cache_bytes)
            : item_bytes_(item_bytes(tensor.type_.dtype)), cursor_(tensor.reader_, memory_, cache_bytes)
        {
        }

        void read(const Box& box, std::byte* out) override
        {
            cursor_.read(box, {out, box.element_count() * item_bytes_});
        }

    private:
        std::size_t item_bytes_;
        WorkerMemory memory_;
        PieceReader::Cursor cursor_;
    };

    std::vector<SourcePtr> sources_;
    TensorType type_;
    PieceReader reader_;
};

} // namespace

SourcePtr planned_source(const PreparedPlan& prepared, const WorkOptions& work, std::span<const Leaf> values)
{
    prepared.require_sound();
    const Plan& plan = prepared.plan();
    Workers workers(work);
    require_equal_copies(plan, pointers_to(prepared.sources()), workers);
    SourceBuilder builder(plan.target.format, plan.sources.front().location);
    builder.checkpoint().mesh = plan.target.mesh;
    for (const PlanEntry& entry : plan.entries) {
        if (!entry.target) {
            continue;
        }
        const Leaf& leaf = plan.target.leaves[*entry.target];
        builder.add(
            leaf, [sources = prepared.sources(), type = leaf.type.value_or(TensorType()), pieces = entry.pieces] {
                const auto tensor = std::make_shared<const PlannedTensor>(sources, type, pieces);
                return StoredTensor{
                    .boxes = {Box::whole(type.shape)}, .sequential = tensor->is_sequential(), .computer = tensor};
            });
    }
    for (const Leaf& value : values) {
        builder.add(value);
    }
    return std::move(builder).build();
}

} // namespace shardscope
