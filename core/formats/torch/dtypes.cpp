#include "core/formats/torch/dtypes.hpp"

#include <algorithm>
#include <array>

namespace shardscope::torch {
namespace {

using enum DType;
using Named = std::pair<std::string_view, DType>;

constexpr std::string_view prefix = "torch.";

/// torch spells these as NumPy and ml_dtypes do.
constexpr std::array shared_dtypes{
    Bool,    Int8,           Int16,        Int32,          Int64,      UInt8,          UInt16,        UInt32,
    UInt64,  Float4E2M1FnX2, Float8E4M3Fn, Float8E4M3Fnuz, Float8E5M2, Float8E5M2Fnuz, Float8E8M0Fnu, BFloat16,
    Float16, Float32,        Float64,      Complex32,      Complex64,  Complex128};

constexpr auto aliases = std::to_array<Named>({{"half", Float16},
                                               {"float", Float32},
                                               {"double", Float64},
                                               {"short", Int16},
                                               {"int", Int32},
                                               {"long", Int64},
                                               {"chalf", Complex32},
                                               {"cfloat", Complex64},
                                               {"cdouble", Complex128}});

constexpr auto storages = std::to_array<Named>({{"FloatStorage", Float32},
                                                {"BFloat16Storage", BFloat16},
                                                {"HalfStorage", Float16},
                                                {"DoubleStorage", Float64},
                                                {"LongStorage", Int64},
                                                {"IntStorage", Int32},
                                                {"ShortStorage", Int16},
                                                {"CharStorage", Int8},
                                                {"ByteStorage", UInt8},
                                                {"BoolStorage", Bool},
                                                {"ComplexFloatStorage", Complex64},
                                                {"ComplexDoubleStorage", Complex128},
                                                {"UntypedStorage", UInt8},
                                                {"_UntypedStorage", UInt8},
                                                {"QInt8Storage", Int8},
                                                {"QUInt8Storage", UInt8},
                                                {"QInt32Storage", Int32},
                                                {"QUInt4x2Storage", UInt8},
                                                {"QUInt2x4Storage", UInt8}});

std::optional<DType> look_up(std::span<const Named> table, std::string_view name)
{
    const auto found = std::ranges::find(table, name, &Named::first);
    return found == table.end() ? std::nullopt : std::optional(found->second);
}

} // namespace

std::optional<DType> dtype_named(std::string_view name)
{
    if (!name.starts_with(prefix)) {
        return std::nullopt;
    }
    name.remove_prefix(prefix.size());
    const auto* found = std::ranges::find(shared_dtypes, name, [](DType dtype) { return name_of(dtype); });
    return found != shared_dtypes.end() ? *found : look_up(aliases, name);
}

std::optional<std::string> dtype_name(DType dtype)
{
    if (std::ranges::find(shared_dtypes, dtype) == shared_dtypes.end()) {
        return std::nullopt;
    }
    return std::string(prefix).append(name_of(dtype));
}

std::optional<DType> storage_dtype(std::string_view class_name)
{
    return class_name.starts_with(prefix) ? look_up(storages, class_name.substr(class_name.rfind('.') + 1))
                                          : std::nullopt;
}

std::optional<std::string> storage_class(DType dtype)
{
    const auto* found = std::ranges::find(storages, dtype, &Named::second);
    return found != storages.end() ? std::optional(std::string(prefix).append(found->first)) : std::nullopt;
}

} // namespace shardscope::torch
