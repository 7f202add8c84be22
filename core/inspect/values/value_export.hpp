#pragma once

#include "core/inspect/values/value_slice.hpp"
#include "core/run/progress.hpp"
#include "core/storage/location.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace shardscope {

enum class SliceFormat : std::uint8_t { Npy, Csv };

/// The dtype itself if NumPy has it, and else one of NumPy's that holds each of its values exactly.
DType npy_dtype(DType dtype);

/// What comes before the elements in the file.
std::string export_header(const LeafSlice& subject, SliceFormat format);

/// Appends the slice's next `elements` as the file holds them. `column` is that of the first, and is moved on.
void append_exported(std::string& out, const LeafSlice& subject, SliceFormat format,
                     std::span<const std::byte> elements, std::int64_t& column);

/// Throws Usage if `file` is a folder or a link, or is, or lies inside, the checkpoint at `location`.
void check_export(const Location& file, const std::string& location);

/// Writes the slice row by row, in fixed memory. `file` appears, or is replaced, whole or not at all.
void export_slice(const LeafSlice& subject, SliceFormat format, const Location& file, const WorkOptions& options = {});

} // namespace shardscope
