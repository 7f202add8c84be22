#pragma once

#include "core/storage/byte_stream.hpp"

#include <functional>

namespace shardscope::onnx {

/// One field of a protocol buffer. The stream stands at its content.
struct Field {
    std::uint64_t number = 0;
    /// False for a varint, whose value is `value`. Of any other field, `value` is the size of the content.
    bool has_content = false;
    std::uint64_t value = 0;
    /// Where the content ends.
    std::uint64_t end = 0;
};

/// Visits the fields from the stream's position to `end`, and steps over whatever `visit` leaves unread. Protocol
/// buffer libraries need a whole message in memory, and a model's is all of its weights.
void for_each_field(ByteStream& stream, std::uint64_t end, const std::function<void(const Field&)>& visit);

/// Throws Unsupported for one that is longer than any name.
std::string text_of(ByteStream& stream, const Field& field);

/// The numbers of a repeated varint field, packed or not.
void for_each_number(ByteStream& stream, const Field& field, const std::function<void(std::uint64_t)>& visit);

} // namespace shardscope::onnx
