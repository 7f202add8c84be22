#include "core/view/values/slice_stream.hpp"

#include "core/formats/codecs/npy_header.hpp"
#include "core/inspect/values/value_tile.hpp"
#include "core/model/kernels/element.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace shardscope {
namespace {

constexpr std::int64_t streamed_elements = std::int64_t{1} << 17U;

TensorType streamed_type(const ValueSlice& slice, DType stored)
{
    TensorType type{npy_dtype(stored), {}};
    if (slice.down) {
        type.shape.push_back(slice.rows());
    }
    if (slice.across) {
        type.shape.push_back(slice.columns());
    }
    if (class_of(stored) == DTypeClass::Packed) {
        type.shape.push_back(2);
    }
    return type;
}

void stream_npy(std::string& out, DType dtype, std::span<const std::byte> elements)
{
    const DType wanted = npy_dtype(dtype);
    if (wanted == dtype) {
        out.append(reinterpret_cast<const char*>(elements.data()), elements.size());
        return;
    }
    const bool is_pair = class_of(dtype) == DTypeClass::Complex || class_of(dtype) == DTypeClass::Packed;
    const std::size_t item = item_bytes(dtype);
    for (std::size_t at = 0; at < elements.size(); at += item) {
        const std::array parts{float(to_double(dtype, &elements[at])),
                               is_pair ? float(second_component(dtype, &elements[at])) : 0};
        if (item_bytes(wanted) == 1) {
            out.push_back(static_cast<char>(static_cast<int>(parts[0])));
        } else {
            out.append(reinterpret_cast<const char*>(parts.data()), sizeof(float) * (is_pair ? 2 : 1));
        }
    }
}

/// `column` is that of the first element, and is moved on.
void stream_csv(std::string& out, DType dtype, std::span<const std::byte> elements, std::int64_t& column,
                std::int64_t columns)
{
    const std::string_view quote = class_of(dtype) == DTypeClass::Packed ? "\"" : "";
    for (std::size_t at = 0; at < elements.size(); at += item_bytes(dtype)) {
        column = (column + 1) % columns;
        out.append(quote)
            .append(format_element(dtype, &elements[at]))
            .append(quote)
            .push_back(column == 0 ? '\n' : ',');
    }
}

} // namespace

SliceStream::SliceStream(LeafSlice subject, SliceFormat format)
    : subject_(std::move(subject)), format_(format), reader_(*subject_.source, subject_.position),
      cursor_(reader_, scratch_),
      slabs_(Box::whole({subject_.slice.rows(), subject_.slice.columns()}), streamed_elements),
      header_(format == SliceFormat::Npy ? npy_header(streamed_type(subject_.slice, subject_.dtype())) : "")
{
}

std::string SliceStream::next()
{
    std::string part = std::exchange(header_, {});
    const auto slab = slabs_.next();
    if (!slab) {
        reader_.finish();
        return part;
    }
    const ValueTile tile =
        read_tile(subject_, {{slab->offset[0], slab->shape[0]}, {slab->offset[1], slab->shape[1]}}, cursor_);
    if (format_ == SliceFormat::Npy) {
        stream_npy(part, tile.dtype, tile.bytes);
    } else {
        stream_csv(part, tile.dtype, tile.bytes, column_, subject_.slice.columns());
    }
    return part;
}

std::string export_stem(const Leaf& leaf)
{
    constexpr std::size_t longest = 100;
    std::string stem = leaf.path.substr(leaf.path.size() - std::min(leaf.path.size(), longest));
    const auto is_odd = [](char c) { return (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z'); };
    std::ranges::replace_if(stem, is_odd, '_');
    return stem.empty() ? "tensor" : stem;
}

std::string export_note(DType dtype, SliceFormat format)
{
    return format == SliceFormat::Csv || npy_dtype(dtype) == dtype
               ? ""
               : fmt::format("NumPy has no {}, so it holds the same values as {}.", name_of(dtype),
                             name_of(npy_dtype(dtype)));
}

} // namespace shardscope
