#include "core/formats/chunks/viewed_computer.hpp"

#include "core/model/kernels/strided_copy.hpp"

#include <algorithm>

namespace shardscope {
namespace {

class ViewedCursor final : public TensorComputer::Cursor {
public:
    ViewedCursor(const TensorReader& base, const SplitShape& split, std::size_t cache_bytes)
        : split_(split), item_(item_bytes(base.type().dtype)), cursor_(base, scratch_, cache_bytes)
    {
    }

    void read(const Box& box, std::byte* out) override { read_strided(box, out, dense_strides(box.shape)); }

    bool read_strided(const Box& box, std::byte* out, const Shape& out_strides) override
    {
        constexpr std::int64_t most_elements = std::int64_t{1} << 18U;
        const Box hull = split_.hull_of(box);
        if (hull.element_count() <= most_elements) {
            std::byte* const around = around_.take(hull.element_count() * item_).data();
            const Shape strides = dense_strides(hull.shape);
            cursor_.read(hull, around, strides);
            copy_strided(box.shape, item_, around, split_.strides_from(strides), out, out_strides);
            return true;
        }
        const std::size_t d =
            std::ranges::find_if(box.shape, [](std::int64_t size) { return size > 1; }) - box.shape.begin();
        Box half = box;
        half.shape[d] /= 2;
        read_strided(half, out, out_strides);
        out += half.shape[d] * out_strides[d] * item_;
        half.offset[d] += half.shape[d];
        half.shape[d] = box.shape[d] - half.shape[d];
        return read_strided(half, out, out_strides);
    }

private:
    const SplitShape& split_;
    std::size_t item_;
    Buffer scratch_;
    Buffer around_;
    TensorCursor cursor_;
};

class ViewedComputer final : public TensorComputer {
public:
    ViewedComputer(std::shared_ptr<const TensorReader> base, SplitShape split)
        : base_(std::move(base)), split_(std::move(split))
    {
    }

    [[nodiscard]] std::unique_ptr<Cursor> open_cursor(std::size_t cache_bytes) const override
    {
        return std::make_unique<ViewedCursor>(*base_, split_, cache_bytes);
    }
    [[nodiscard]] bool is_transposed() const override { return base_->is_transposed(Box::whole(base_->type().shape)); }
    void forecast(const Box& box, ReadForecast& out) const override { base_->forecast(split_.hull_of(box), out); }
    void finish() const override { base_->finish(); }
    [[nodiscard]] Surprises take_surprises() const override { return base_->take_surprises(); }

private:
    std::shared_ptr<const TensorReader> base_;
    SplitShape split_;
};

} // namespace

std::shared_ptr<const TensorComputer> viewed_computer(std::shared_ptr<const TensorReader> base, SplitShape split)
{
    return std::make_shared<ViewedComputer>(std::move(base), std::move(split));
}

} // namespace shardscope
