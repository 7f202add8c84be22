#include "core/formats/onnx/tensor.hpp"

#include "core/formats/codecs/packed_bits.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <array>

namespace shardscope::onnx {
namespace {

/// The fields of a TensorProto, as onnx.proto numbers them.
enum TensorField : std::uint8_t {
    Dims = 1,
    DataType = 2,
    FloatData = 4,
    Int32Data = 5,
    StringData = 6,
    Int64Data = 7,
    Name = 8,
    RawData = 9,
    DoubleData = 10,
    UInt64Data = 11,
    ExternalData = 13,
    DataLocation = 14,
};

constexpr std::uint64_t string_type = 8;

std::optional<DType> dtype_numbered(std::uint64_t number)
{
    using enum DType;
    constexpr auto table = std::to_array<std::pair<std::uint64_t, DType>>({
        {1, Float32},       {2, UInt8},           {3, Int8},           {4, UInt16},          {5, Int16},
        {6, Int32},         {7, Int64},           {9, Bool},           {10, Float16},        {11, Float64},
        {12, UInt32},       {13, UInt64},         {14, Complex64},     {15, Complex128},     {16, BFloat16},
        {17, Float8E4M3Fn}, {18, Float8E4M3Fnuz}, {19, Float8E5M2},    {20, Float8E5M2Fnuz}, {21, UInt4},
        {22, Int4},         {23, Float4E2M1Fn},   {24, Float8E8M0Fnu}, {25, UInt2},          {26, Int2},
    });
    const auto* const found = std::ranges::find(table, number, &std::pair<std::uint64_t, DType>::first);
    return found != table.end() ? std::optional(found->second) : std::nullopt;
}

class TensorProto {
public:
    TensorProto(Model& model, ByteStream& stream, std::uint64_t end) : model_(model)
    {
        for_each_field(stream, end, [&](const Field& field) { read(stream, field); });
    }

    void add(const std::string* parent) &&
    {
        Leaf leaf{.path = child_path(parent, name_)};
        with_context(named(leaf), [&] { validate(TensorType{DType::UInt8, shape_}); });
        const auto dtype = dtype_numbered(data_type_);
        if (data_type_ == string_type && std::ssize(strings_) == element_count(shape_)) {
            leaf.kind = LeafKind::Value;
            leaf.value = StringArray{shape_, std::move(strings_)};
        } else if (!dtype) {
            mark_damaged(leaf, say(Cause::Unsupported, "{} stores it as ONNX type {}, which is not supported",
                                   model_.file->name(), data_type_));
        } else {
            leaf.type = TensorType{*dtype, shape_};
            try {
                const Chunk chunk{unpacked(bytes_of_type(*leaf.type), width_bits(*dtype))};
                model_.builder.add(leaf, chunk);
                return;
            } catch (const Error& error) {
                mark_damaged(leaf, damage_from(error));
            }
        }
        model_.builder.add(std::move(leaf));
    }

private:
    void read(ByteStream& stream, const Field& field)
    {
        switch (field.number) {
        case Dims:
            return for_each_number(stream, field, [&](std::uint64_t size) {
                spend(sizeof size);
                shape_.push_back(static_cast<std::int64_t>(size));
            });
        case DataType: data_type_ = field.value; return;
        case Name: name_ = text_of(stream, field); return;
        case DataLocation: is_external_ = field.value == 1; return;
        case StringData:
            spend(field.end - stream.position() + sizeof(std::string));
            strings_.emplace_back(stream.take(field.end - stream.position()));
            return;
        case RawData:
        case FloatData:
        case DoubleData:
            spend(runs_.empty() ? 0 : sizeof(ByteSourcePtr) * 8);
            runs_.push_back(byte_range(model_.file, stream.position(), field.end - stream.position()));
            return;
        case Int32Data:
        case Int64Data:
        case UInt64Data:
            return for_each_number(stream, field, [&](std::uint64_t number) {
                spend(sizeof number);
                numbers_.push_back(number);
            });
        case ExternalData: return read_external(stream, field);
        default: return;
        }
    }

    void read_external(ByteStream& stream, const Field& pair)
    {
        std::array<std::string, 2> key_and_value;
        for_each_field(stream, pair.end, [&](const Field& field) {
            if (field.number <= key_and_value.size()) {
                key_and_value[field.number - 1] = text_of(stream, field);
            }
        });
        spend(key_and_value[0].size() + key_and_value[1].size());
        external_[key_and_value[0]] = key_and_value[1];
    }

    void spend(std::uint64_t size_bytes)
    {
        model_.listed_bytes += size_bytes;
        if (model_.listed_bytes > max_listed_bytes) {
            fail(ErrorKind::Unsupported,
                 "its tensors that are lists of numbers pass the limit of {}; save them as raw_data",
                 format_bytes(max_listed_bytes));
        }
    }

    ByteSourcePtr bytes_of_type(const TensorType& type)
    {
        validate(type);
        const std::uint64_t size_bytes = (element_count(type.shape) * width_bits(type.dtype) + 7) / 8;
        const ByteSourcePtr bytes = is_external_        ? external_bytes()
                                    : runs_.size() == 1 ? runs_.front()
                                                        : gathered_bytes(item_bytes(type.dtype));
        if (bytes->size_bytes() != size_bytes) {
            fail(ErrorKind::Corrupt, "{} gives it {} bytes, but {} needs {}", bytes->name(), bytes->size_bytes(),
                 describe(type), size_bytes);
        }
        return bytes;
    }

    ByteSourcePtr external_bytes()
    {
        DataFiles::Extent extent = model_.beside.whole(model_.beside.add(external_["location"]));
        const auto number = [&](const char* key, std::uint64_t otherwise) -> std::uint64_t {
            return external_.contains(key) ? parse_integer(external_[key]).value_or(-1) : otherwise;
        };
        extent.offset_bytes = number("offset", 0);
        extent.size_bytes = number("length", extent.size_bytes - std::min(extent.offset_bytes, extent.size_bytes));
        return model_.beside.open(extent);
    }

    /// Each varint holds the bits of one element, or of one byte of narrower ones.
    ByteSourcePtr gathered_bytes(std::size_t item)
    {
        std::string bytes;
        for (const ByteSourcePtr& run : runs_) {
            spend(run->size_bytes());
            bytes += run->read_string(0, run->size_bytes());
        }
        for (const std::uint64_t number : numbers_) {
            bytes.append(reinterpret_cast<const char*>(&number), std::min(item, sizeof number));
        }
        return owned_bytes(model_.file->name(), std::move(bytes));
    }

    Model& model_;
    std::string name_;
    Shape shape_;
    std::uint64_t data_type_ = 0;
    bool is_external_ = false;
    std::map<std::string, std::string> external_;
    std::vector<ByteSourcePtr> runs_;
    std::vector<std::uint64_t> numbers_;
    std::vector<std::string> strings_;
};

} // namespace

void add_tensor(Model& model, ByteStream& stream, std::uint64_t end, const std::string* parent)
{
    TensorProto(model, stream, end).add(parent);
}

} // namespace shardscope::onnx
