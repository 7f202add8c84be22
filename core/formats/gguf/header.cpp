#include "core/formats/gguf/header.hpp"

#include "core/formats/kit/number_value.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace shardscope::gguf {
namespace {

constexpr std::uint32_t string_type = 8;
constexpr std::uint32_t array_type = 9;
constexpr std::int64_t default_alignment_bytes = 32;
constexpr std::uint64_t window_bytes = std::uint64_t{64} << 10U;

DType number_type(std::uint32_t id)
{
    using enum DType;
    constexpr auto types = std::to_array<std::optional<DType>>(
        {UInt8, Int8, UInt16, Int16, UInt32, Int32, Float32, Bool, {}, {}, UInt64, Int64, Float64});
    if (id >= types.size() || !types[id]) {
        fail(ErrorKind::Corrupt, "its metadata has a value of type {}, which GGUF does not define", id);
    }
    return *types[id];
}

/// The header does not state its length, so it is read through a moving window.
class Parser {
public:
    explicit Parser(const ByteSource& file) : file_(file) {}

    Header parse()
    {
        read_version();
        const std::uint64_t tensors = count();
        const std::uint64_t pairs = count();
        Header header;
        for (std::uint64_t i = 0; i < pairs; ++i) {
            Pair& pair = header.pairs.emplace_back(Pair{.key = text()});
            pair.value = value(number<std::uint32_t>(), pair.type, 0);
        }
        for (std::uint64_t i = 0; i < tensors; ++i) {
            header.tensors.push_back(record());
        }
        const std::int64_t stated = header.integer("general.alignment").value_or(default_alignment_bytes);
        const auto alignment = static_cast<std::uint64_t>(stated);
        if (stated <= 0 || !std::has_single_bit(alignment)) {
            fail(ErrorKind::Corrupt, "its alignment is {}, but must be a power of two", stated);
        }
        header.data_offset_bytes = (position_ + alignment - 1) / alignment * alignment;
        return header;
    }

private:
    /// Valid until the next call.
    std::string_view take(std::uint64_t size_bytes)
    {
        const std::uint64_t left = file_.size_bytes() - position_;
        if (size_bytes > left) {
            fail(Cause::Truncated,
                 "it is truncated: its header needs {} bytes at offset {}, but only {} are there; copy it again",
                 size_bytes, position_, left);
        }
        if (position_ + size_bytes > max_header_bytes) {
            fail(ErrorKind::Unsupported, "its header passes the limit of {}", format_bytes(max_header_bytes));
        }
        if (position_ + size_bytes > window_start_ + window_.size()) {
            window_start_ = position_;
            window_ = file_.read_string(position_, std::min(left, std::max(size_bytes, window_bytes)));
        }
        position_ += size_bytes;
        return std::string_view(window_).substr(position_ - size_bytes - window_start_, size_bytes);
    }

    template <typename Number>
    Number number()
    {
        return ByteCursor(take(sizeof(Number)), "the header").number<Number>();
    }

    std::string text() { return std::string(take(number<std::uint64_t>())); }

    std::uint64_t count()
    {
        const auto items = number<std::uint64_t>();
        if (items > max_header_items - items_) {
            fail(ErrorKind::Unsupported, "its header passes the limit of {}", count_of(max_header_items, "item"));
        }
        items_ += items;
        return items;
    }

    void read_version()
    {
        if (take(signature.size()) != signature) {
            fail(ErrorKind::Corrupt, "it does not start as a GGUF file does; copy it again");
        }
        const auto version = number<std::uint32_t>();
        if (version != 0 && (version & 0xFFFFU) == 0) {
            fail(ErrorKind::Unsupported, "it is a big-endian GGUF file; convert it with gguf-convert-endian");
        }
        if (version != 2 && version != 3) {
            fail(ErrorKind::Unsupported, "it is GGUF version {}, but only versions 2 and 3 are read", version);
        }
    }

    Value value(std::uint32_t type, std::string& type_name, int depth)
    {
        if (type == array_type) {
            return array(type_name, depth);
        }
        if (type == string_type) {
            type_name = "string";
            return text_or_bytes(text());
        }
        const DType dtype = number_type(type);
        type_name = name_of(dtype);
        return value_of_numbers({dtype, {}}, take(item_bytes(dtype)));
    }

    /// An array inside an array is kept as its JSON.
    Value array(std::string& type_name, int depth)
    {
        if (depth == max_array_depth) {
            fail(ErrorKind::Unsupported, "its metadata nests arrays past the limit of {} levels", max_array_depth);
        }
        const auto type = number<std::uint32_t>();
        const std::uint64_t size = count();
        const Shape shape{static_cast<std::int64_t>(size)};
        if (type != string_type && type != array_type) {
            const DType dtype = number_type(type);
            type_name = fmt::format("{}[]", name_of(dtype));
            return value_of_numbers({dtype, shape}, take(size * item_bytes(dtype)));
        }
        type_name = type == string_type ? "string" : "array";
        StringArray strings{shape};
        for (std::uint64_t i = 0; i < size; ++i) {
            strings.items.push_back(type == string_type ? text() : plain_json(array(type_name, depth + 1)));
        }
        type_name += "[]";
        return strings;
    }

    TensorRecord record()
    {
        TensorRecord tensor{.name = text()};
        const auto dimensions = number<std::uint32_t>();
        if (dimensions > max_dimensions) {
            fail(ErrorKind::Unsupported, "'{}' has {} dimensions, which passes the limit of {}", tensor.name,
                 dimensions, max_dimensions);
        }
        tensor.shape.resize(dimensions);
        std::generate(tensor.shape.rbegin(), tensor.shape.rend(), [&] { return number<std::int64_t>(); });
        tensor.type = number<std::uint32_t>();
        tensor.offset_bytes = number<std::uint64_t>();
        if (tensor.offset_bytes > INT64_MAX) {
            fail(ErrorKind::Corrupt, "'{}' has the impossible offset {}", tensor.name, tensor.offset_bytes);
        }
        with_context("'" + tensor.name + "'", [&] { validate(TensorType{DType::UInt8, tensor.shape}); });
        return tensor;
    }

    const ByteSource& file_;
    std::string window_;
    std::uint64_t window_start_ = 0;
    std::uint64_t position_ = 0;
    std::uint64_t items_ = 0;
};

} // namespace

std::optional<std::int64_t> Header::integer(std::string_view key) const
{
    const auto pair = std::ranges::find(pairs, key, &Pair::key);
    const auto* const number = pair != pairs.end() ? std::get_if<std::int64_t>(&pair->value) : nullptr;
    return number != nullptr ? std::optional(*number) : std::nullopt;
}

Header read_header(const ByteSource& file)
{
    return with_context(file.name(), [&] { return Parser(file).parse(); });
}

} // namespace shardscope::gguf
