#include "core/inspect/values/value_export.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
#include "core/formats/codecs/npy_header.hpp"
#include "core/inspect/values/value_tile.hpp"
#include "core/model/fail.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/slabs.hpp"
#include "core/run/engine/workers.hpp"
#include "core/run/write/destination.hpp"
#include "core/storage/output_file.hpp"
#include "core/storage/staging.hpp"

#include <array>

namespace shardscope {
namespace {

TensorType exported_type(const ValueSlice& slice, DType stored)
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

void append_npy(std::string& out, DType dtype, std::span<const std::byte> elements)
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
void append_csv(std::string& out, DType dtype, std::span<const std::byte> elements, std::int64_t& column,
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

DType npy_dtype(DType dtype)
{
    switch (class_of(dtype)) {
    case DTypeClass::Bool: break;
    case DTypeClass::Signed: return width_bits(dtype) < 8 ? DType::Int8 : dtype;
    case DTypeClass::Unsigned: return width_bits(dtype) < 8 ? DType::UInt8 : dtype;
    case DTypeClass::Complex: return dtype == DType::Complex32 ? DType::Complex64 : dtype;
    case DTypeClass::Float:
    case DTypeClass::Packed: return dtype == DType::Float16 || dtype == DType::Float64 ? dtype : DType::Float32;
    }
    return dtype;
}

std::string export_header(const LeafSlice& subject, SliceFormat format)
{
    return format == SliceFormat::Npy ? npy_header(exported_type(subject.slice, subject.dtype())) : "";
}

void append_exported(std::string& out, const LeafSlice& subject, SliceFormat format,
                     std::span<const std::byte> elements, std::int64_t& column)
{
    if (format == SliceFormat::Npy) {
        append_npy(out, subject.dtype(), elements);
    } else {
        append_csv(out, subject.dtype(), elements, column, subject.slice.columns());
    }
}

void check_export(const Location& file, const std::string& location)
{
    require_apart_from_source(file, location);
    if (const auto old = examine(file); old && (old->is_link || old->kind != StoreEntry::Kind::File)) {
        fail(ErrorKind::Usage, "{} is not a plain file, so it is not replaced; choose another name", file);
    }
}

void export_slice(const LeafSlice& subject, SliceFormat format, const Location& file, const WorkOptions& options)
{
    check_export(file, subject.source->checkpoint().location);
    const ValueSlice& slice = subject.slice;
    const TensorReader reader(*subject.source, subject.position);
    const std::size_t item = item_bytes(subject.dtype());
    Workers workers(options);
    workers.begin(Phase::Copying, slice.whole().element_count() * item);

    const auto staging = file.store().stage(file, {});
    const OutputFile output(staging->path(), 0);
    std::uint64_t written_bytes = 0;
    std::string pending = export_header(subject, format);
    std::int64_t column = 0;
    Buffer scratch;
    TensorCursor cursor(reader, scratch);
    SlabWalker slabs(Box::whole({slice.rows(), slice.columns()}),
                     static_cast<std::int64_t>(workers.buffer_bytes() / item));
    while (const auto slab = slabs.next()) {
        const ValueTile tile =
            read_tile(subject, {{slab->offset[0], slab->shape[0]}, {slab->offset[1], slab->shape[1]}}, cursor);
        for (std::span rest(tile.bytes); !rest.empty();) {
            const auto part = rest.first(std::min(rest.size(), item << 16U));
            append_exported(pending, subject, format, part, column);
            output.write_at(written_bytes, bytes_of(pending));
            written_bytes += pending.size();
            pending.clear();
            rest = rest.subspan(part.size());
            workers.advance(part.size());
        }
    }
    reader.finish();
    output.close();
    staging->seal();
    workers.poll();
    staging->publish(true);
}

} // namespace shardscope
