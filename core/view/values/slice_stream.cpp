#include "core/view/values/slice_stream.hpp"

#include "core/inspect/values/value_tile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <utility>

namespace shardscope {
namespace {

constexpr std::int64_t streamed_elements = std::int64_t{1} << 17U;

} // namespace

SliceStream::SliceStream(LeafSlice subject, SliceFormat format)
    : subject_(std::move(subject)), format_(format), reader_(*subject_.source, subject_.position),
      cursor_(reader_, scratch_),
      slabs_(Box::whole({subject_.slice.rows(), subject_.slice.columns()}), streamed_elements),
      header_(export_header(subject_, format))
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
    append_exported(part, subject_, format_, tile.bytes, column_);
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
