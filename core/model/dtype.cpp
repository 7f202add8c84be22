#include "core/model/dtype.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

struct Row {
    DType dtype;
    std::string_view name;
    DTypeClass type_class;
    int width_bits;
};

using enum DTypeClass;

constexpr auto table = std::to_array<Row>({
    {DType::Bool, "bool", Bool, 8},
    {DType::Int2, "int2", Signed, 2},
    {DType::Int4, "int4", Signed, 4},
    {DType::Int8, "int8", Signed, 8},
    {DType::Int16, "int16", Signed, 16},
    {DType::Int32, "int32", Signed, 32},
    {DType::Int64, "int64", Signed, 64},
    {DType::UInt2, "uint2", Unsigned, 2},
    {DType::UInt4, "uint4", Unsigned, 4},
    {DType::UInt8, "uint8", Unsigned, 8},
    {DType::UInt16, "uint16", Unsigned, 16},
    {DType::UInt32, "uint32", Unsigned, 32},
    {DType::UInt64, "uint64", Unsigned, 64},
    {DType::Float4E2M1Fn, "float4_e2m1fn", Float, 4},
    {DType::Float4E2M1FnX2, "float4_e2m1fn_x2", Packed, 8},
    {DType::Float8E3M4, "float8_e3m4", Float, 8},
    {DType::Float8E4M3, "float8_e4m3", Float, 8},
    {DType::Float8E4M3Fn, "float8_e4m3fn", Float, 8},
    {DType::Float8E4M3Fnuz, "float8_e4m3fnuz", Float, 8},
    {DType::Float8E4M3B11Fnuz, "float8_e4m3b11fnuz", Float, 8},
    {DType::Float8E5M2, "float8_e5m2", Float, 8},
    {DType::Float8E5M2Fnuz, "float8_e5m2fnuz", Float, 8},
    {DType::Float8E8M0Fnu, "float8_e8m0fnu", Float, 8},
    {DType::BFloat16, "bfloat16", Float, 16},
    {DType::Float16, "float16", Float, 16},
    {DType::Float32, "float32", Float, 32},
    {DType::Float64, "float64", Float, 64},
    {DType::Complex32, "complex32", Complex, 32},
    {DType::Complex64, "complex64", Complex, 64},
    {DType::Complex128, "complex128", Complex, 128},
});

constexpr auto dtypes = [] {
    std::array<DType, table.size()> result{};
    std::ranges::transform(table, result.begin(), &Row::dtype);
    return result;
}();

static_assert(std::ranges::is_sorted(dtypes) && static_cast<std::size_t>(dtypes.back()) + 1 == dtypes.size(),
              "the table is indexed by DType");

const Row& row(DType dtype)
{
    return table[static_cast<std::size_t>(dtype)];
}

} // namespace

std::span<const DType> all_dtypes()
{
    return dtypes;
}

std::string_view name_of(DType dtype)
{
    return row(dtype).name;
}

std::optional<DType> dtype_named(std::string_view name)
{
    const auto* const found = std::ranges::find(table, name, &Row::name);
    return found == table.end() ? std::nullopt : std::optional(found->dtype);
}

DTypeClass class_of(DType dtype)
{
    return row(dtype).type_class;
}

int width_bits(DType dtype)
{
    return row(dtype).width_bits;
}

std::size_t item_bytes(DType dtype)
{
    return (width_bits(dtype) + 7) / 8;
}

} // namespace shardscope
