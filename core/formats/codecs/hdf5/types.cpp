#include "core/formats/codecs/hdf5/types.hpp"

namespace shardscope::hdf5 {
namespace {

Handle float_of_16_bits(std::size_t exponent_bits)
{
    const std::size_t mantissa_bits = 15 - exponent_bits;
    Handle type(H5Tcopy(H5T_IEEE_F32LE));
    check(H5Tset_fields(type, 15, mantissa_bits, exponent_bits, 0, mantissa_bits));
    check(H5Tset_size(type, 2));
    check(H5Tset_ebias(type, (std::size_t{1} << (exponent_bits - 1)) - 1));
    return type;
}

Handle complex_of(DType component)
{
    Handle type(H5Tcreate(H5T_COMPOUND, 2 * item_bytes(component)));
    check(H5Tinsert(type, "r", 0, type_for(component)));
    check(H5Tinsert(type, "i", item_bytes(component), type_for(component)));
    return type;
}

Handle boolean()
{
    Handle type(H5Tenum_create(H5T_STD_I8LE));
    constexpr std::int8_t no = 0;
    constexpr std::int8_t yes = 1;
    check(H5Tenum_insert(type, "FALSE", &no));
    check(H5Tenum_insert(type, "TRUE", &yes));
    return type;
}

} // namespace

bool is_stored_as_bytes(DType dtype)
{
    return item_bytes(dtype) == 1 && dtype != DType::Bool && dtype != DType::Int8 && dtype != DType::UInt8;
}

Handle type_for(DType dtype)
{
    switch (dtype) {
    case DType::Bool: return boolean();
    case DType::Int8: return Handle(H5Tcopy(H5T_STD_I8LE));
    case DType::Int16: return Handle(H5Tcopy(H5T_STD_I16LE));
    case DType::Int32: return Handle(H5Tcopy(H5T_STD_I32LE));
    case DType::Int64: return Handle(H5Tcopy(H5T_STD_I64LE));
    case DType::UInt16: return Handle(H5Tcopy(H5T_STD_U16LE));
    case DType::UInt32: return Handle(H5Tcopy(H5T_STD_U32LE));
    case DType::UInt64: return Handle(H5Tcopy(H5T_STD_U64LE));
    case DType::BFloat16: return float_of_16_bits(8);
    case DType::Float16: return float_of_16_bits(5);
    case DType::Float32: return Handle(H5Tcopy(H5T_IEEE_F32LE));
    case DType::Float64: return Handle(H5Tcopy(H5T_IEEE_F64LE));
    case DType::Complex32: return complex_of(DType::Float16);
    case DType::Complex64: return complex_of(DType::Float32);
    case DType::Complex128: return complex_of(DType::Float64);
    default: return Handle(H5Tcopy(H5T_STD_U8LE));
    }
}

} // namespace shardscope::hdf5
