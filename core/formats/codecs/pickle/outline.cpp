#include "core/formats/codecs/pickle/outline.hpp"

#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_stream.hpp"

#include <array>

namespace shardscope::pickle {
namespace {

constexpr std::uint64_t shortest_payload_bytes = 4096;

/// What follows an opcode.
struct Operand {
    enum class Form : std::uint8_t { Unknown, Fixed, Counted, Lines };

    Form form = Form::Unknown;
    /// The bytes of the operand, the bytes of its count, or its lines.
    std::uint8_t size = 0;
    /// Of a counted operand that may stay in the file.
    Kind payload = Kind::None;
};

constexpr auto operands = [] {
    using Form = Operand::Form;
    std::array<Operand, 256> table{};
    const auto set = [&](std::string_view opcodes, Operand operand) {
        for (const char opcode : opcodes) {
            table[static_cast<std::uint8_t>(opcode)] = operand;
        }
    };
    set("().012NQR]abdelostu}\x81\x85\x86\x87\x88\x89\x8F\x90\x91\x92\x93\x94\x97\x98", {Form::Fixed, 0});
    set("Khq\x80\x82", {Form::Fixed, 1});
    set("M\x83", {Form::Fixed, 2});
    set("Jjr\x84", {Form::Fixed, 4});
    set("G\x95", {Form::Fixed, 8});
    set("CU\x8A\x8C", {Form::Counted, 1});
    set("\x8B", {Form::Counted, 4});
    set("TX", {Form::Counted, 4, Kind::String});
    set("B", {Form::Counted, 4, Kind::Bytes});
    set("\x8D", {Form::Counted, 8, Kind::String});
    set("\x8E", {Form::Counted, 8, Kind::Bytes});
    set("\x96", {Form::Counted, 8, Kind::ByteArray});
    set("FILPSVgp", {Form::Lines, 1});
    set("ci", {Form::Lines, 2});
    return table;
}();

[[noreturn]] void fail_too_large()
{
    fail(ErrorKind::Unsupported, "its pickle passes the limit of {}, not counting its arrays",
         format_bytes(max_pickle_bytes));
}

} // namespace

std::uint64_t read_outline(const ByteSourcePtr& file, std::uint64_t offset_bytes, Arena& arena)
{
    ByteStream stream(*file, offset_bytes);
    std::string& outline = arena.outline;
    const auto copy = [&](std::uint64_t size_bytes) {
        if (size_bytes > max_pickle_bytes - outline.size()) {
            stream.skip(size_bytes); // A size that the file cannot hold is damage, not a limit.
            fail_too_large();
        }
        outline += stream.take(size_bytes);
    };
    for (char opcode = 0; opcode != '.';) {
        copy(1);
        opcode = outline.back();
        const auto [form, size, payload] = operands[static_cast<std::uint8_t>(opcode)];
        if (form == Operand::Form::Fixed) {
            copy(size);
        } else if (form == Operand::Form::Lines) {
            for (int lines = size; lines > 0; lines -= outline.back() == '\n' ? 1 : 0) {
                const std::string_view ahead = stream.peek(1);
                copy(ahead.empty() ? 1 : std::min(ahead.find('\n'), ahead.size() - 1) + 1);
            }
        } else if (form == Operand::Form::Unknown) {
            fail(ErrorKind::Corrupt, "its pickle is corrupt: near byte {} there is an opcode that no protocol uses",
                 stream.position());
        } else if (const std::uint64_t count = stream.number(size);
                   payload == Kind::None || count < shortest_payload_bytes) {
            outline.append(reinterpret_cast<const char*>(&count), size);
            copy(count);
        } else {
            const auto position = static_cast<std::uint32_t>(arena.payloads.size());
            arena.payloads.push_back({byte_range(file, stream.position(), count)});
            stream.skip(count);
            outline.back() = payload_opcode;
            outline.append(1, static_cast<char>(payload)).append(reinterpret_cast<const char*>(&position), 4);
        }
    }
    arena.input = outline;
    return stream.position() - offset_bytes;
}

} // namespace shardscope::pickle
