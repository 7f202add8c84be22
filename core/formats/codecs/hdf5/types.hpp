#pragma once

#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/dtype.hpp"

namespace shardscope::hdf5 {

/// Whether HDF5 would misread the dtype, so that it is stored as unsigned bytes with a `dtype` attribute. As a custom
/// float type, float8_e4m3fn's 448 would read as NaN and its 256 as infinity.
bool is_stored_as_bytes(DType dtype);

/// The little-endian type that h5py reads as `dtype`, or as something that holds it exactly.
Handle type_for(DType dtype);

} // namespace shardscope::hdf5
