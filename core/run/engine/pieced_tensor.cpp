#include "core/run/engine/pieced_tensor.hpp"

#include "core/run/engine/leaf_walk.hpp"
#include "core/run/engine/piece_reader.hpp"

#include <utility>

namespace shardscope {
namespace {

class PiecedTensor final : public TensorComputer {
public:
    PiecedTensor(std::vector<SourcePtr> sources, TensorType type, std::vector<Piece> pieces)
        : sources_(std::move(sources)), type_(std::move(type)), reader_(pointers_to(sources_), type_, std::move(pieces))
    {
    }

    [[nodiscard]] std::unique_ptr<Cursor> open_cursor(std::size_t cache_bytes) const override
    {
        return std::make_unique<PiecedCursor>(*this, cache_bytes);
    }
    [[nodiscard]] bool is_transposed() const override { return reader_.fan_in(Box::whole(type_.shape)) == SIZE_MAX; }
    void forecast(const Box& box, ReadForecast& out) const override { reader_.forecast(box, out); }
    void finish() const override { reader_.finish(); }
    [[nodiscard]] Surprises take_surprises() const override { return reader_.take_surprises(); }

    [[nodiscard]] bool is_sequential() const { return reader_.seam_from(1).has_value(); }

private:
    class PiecedCursor final : public Cursor {
    public:
        PiecedCursor(const PiecedTensor& tensor, std::size_t cache_bytes)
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

StoredTensor pieced_tensor(std::vector<SourcePtr> sources, const TensorType& type, std::vector<Piece> pieces)
{
    const auto tensor = std::make_shared<const PiecedTensor>(std::move(sources), type, std::move(pieces));
    return {.boxes = {Box::whole(type.shape)}, .sequential = tensor->is_sequential(), .computer = tensor};
}

} // namespace shardscope
