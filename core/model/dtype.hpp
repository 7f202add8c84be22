#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace shardscope {

enum class DType : std::uint8_t {
    Bool,
    Int2,
    Int4,
    Int8,
    Int16,
    Int32,
    Int64,
    UInt2,
    UInt4,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    Float4E2M1Fn,
    Float4E2M1FnX2, ///< torch's pair of 4-bit floats in one byte, carried as a unit.
    Float8E3M4,
    Float8E4M3,
    Float8E4M3Fn,
    Float8E4M3Fnuz,
    Float8E4M3B11Fnuz,
    Float8E5M2,
    Float8E5M2Fnuz,
    Float8E8M0Fnu,
    BFloat16,
    Float16,
    Float32,
    Float64,
    Complex32,
    Complex64,
    Complex128,
};

enum class DTypeClass : std::uint8_t { Bool, Signed, Unsigned, Float, Complex, Packed };

std::span<const DType> all_dtypes();

/// As NumPy and ml_dtypes spell it.
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);
DTypeClass class_of(DType dtype);

/// The bits that carry the value.
int width_bits(DType dtype);

/// Bytes of one element in every buffer that the library takes or gives. As in ml_dtypes, a type narrower than a
/// byte takes a whole one, in the low bits; formats that pack them are unpacked by their readers.
std::size_t item_bytes(DType dtype);

} // namespace shardscope
