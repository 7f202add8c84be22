#include "core/formats/onnx/fields.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"

namespace shardscope::onnx {

void for_each_field(ByteStream& stream, std::uint64_t end, const std::function<void(const Field&)>& visit)
{
    while (stream.position() < end) {
        const std::uint64_t tag = stream.varint();
        Field field{.number = tag >> 3U, .has_content = tag % 8 != 0};
        switch (tag % 8) {
        case 0:
        case 2: field.value = stream.varint(); break;
        case 1: field.value = 8; break;
        case 5: field.value = 4; break;
        default: field.number = 0;
        }
        const std::uint64_t size_bytes = field.has_content ? field.value : 0;
        if (field.number == 0) {
            fail(ErrorKind::Corrupt, "it is corrupt: the field before byte {} is of no known kind", stream.position());
        }
        if (stream.position() > end || size_bytes > end - stream.position()) {
            stream.skip(size_bytes); // Throws if the file is truncated.
            fail(ErrorKind::Corrupt, "it is corrupt: a field runs past the end of its message, at byte {}", end);
        }
        field.end = stream.position() + size_bytes;
        visit(field);
        if (stream.position() > field.end) {
            fail(ErrorKind::Corrupt, "it is corrupt: a number runs past the end of its field, at byte {}", field.end);
        }
        stream.skip(field.end - stream.position());
    }
}

std::string text_of(ByteStream& stream, const Field& field)
{
    constexpr std::uint64_t max_text_bytes = std::uint64_t{64} << 10U;
    if (field.end - stream.position() > max_text_bytes) {
        fail(ErrorKind::Unsupported, "a name in it passes the limit of {}", format_bytes(max_text_bytes));
    }
    return std::string(stream.take(field.end - stream.position()));
}

void for_each_number(ByteStream& stream, const Field& field, const std::function<void(std::uint64_t)>& visit)
{
    if (!field.has_content) {
        visit(field.value);
    }
    while (stream.position() < field.end) {
        visit(stream.varint());
    }
}

} // namespace shardscope::onnx
