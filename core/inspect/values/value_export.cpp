#include "core/inspect/values/value_export.hpp"

#include "core/formats/chunks/tensor_reader.hpp"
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

std::string npy_header(const ValueSlice& slice, DType stored)
{
    const DType dtype = npy_dtype(stored);
    std::string shape = slice.down ? fmt::format("{}, ", slice.rows()) : "";
    shape += slice.across ? fmt::format("{}, ", slice.columns()) : "";
    shape += class_of(stored) == DTypeClass::Packed ? "2, " : "";
    // NumPy's letter for each kind of number is the first of its name.
    std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({})}}",
                                   item_bytes(dtype) == 1 ? '|' : '<', name_of(dtype)[0], item_bytes(dtype), shape);
    constexpr std::size_t preamble_bytes = 10;
    text.append(63 - (preamble_bytes + text.size()) % 64, ' ').push_back('\n');
    return std::string("\x93NUMPY\x01") + '\0' + char(text.size() % 256) + char(text.size() / 256) + text;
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

void check_export(const std::filesystem::path& file, const std::string& location)
{
    require_apart_from_source(file, location);
    // A checkpoint's own files may be links that lead out of its folder, as in a Hugging Face cache.
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(file, ignored);
    if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
        fail(ErrorKind::Usage, "{} is not a plain file, so it is not replaced; choose another name", file.string());
    }
}

void export_slice(const LeafSlice& subject, SliceFormat format, const std::filesystem::path& file,
                  const WorkOptions& options)
{
    check_export(file, subject.source->checkpoint().location);
    const ValueSlice& slice = subject.slice;
    const TensorReader reader(*subject.source, subject.position);
    const std::size_t item = item_bytes(subject.dtype());
    Workers workers(options);
    workers.begin(Phase::Copying, slice.whole().element_count() * item);

    Staging staging(file);
    const OutputFile output(staging.path(), 0);
    std::uint64_t written_bytes = 0;
    std::string pending = format == SliceFormat::Npy ? npy_header(slice, subject.dtype()) : "";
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
            if (format == SliceFormat::Npy) {
                append_npy(pending, tile.dtype, part);
            } else {
                append_csv(pending, tile.dtype, part, column, slice.columns());
            }
            output.write_at(written_bytes, bytes_of(pending));
            written_bytes += pending.size();
            pending.clear();
            rest = rest.subspan(part.size());
            workers.advance(part.size());
        }
    }
    reader.finish();
    output.close();
    staging.sync();
    workers.poll();
    staging.publish(true);
}

} // namespace shardscope
