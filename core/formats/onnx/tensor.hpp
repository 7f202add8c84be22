#pragma once

#include "core/formats/chunks/data_files.hpp"
#include "core/formats/chunks/stored_source.hpp"
#include "core/formats/onnx/fields.hpp"

namespace shardscope::onnx {

/// The most that the tensors of one model may take whose numbers are listed one by one, since those are held in memory.
inline constexpr std::uint64_t max_listed_bytes = std::uint64_t{256} << 20U;

/// What the tensors of one model share.
struct Model {
    ByteSourcePtr file;
    DataFiles beside;
    SourceBuilder builder;
    std::uint64_t listed_bytes = 0;
};

/// Adds the TensorProto that ends at `end`, under its name and below `parent`, which is null for the root.
void add_tensor(Model& model, ByteStream& stream, std::uint64_t end, const std::string* parent);

} // namespace shardscope::onnx
