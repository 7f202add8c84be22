#pragma once

#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/box.hpp"

#include <map>

namespace shardscope::native {

/// Whether a dataset names its dtype in the attribute `dtype`, as its HDF5 type does not say it.
bool needs_dtype_attribute(DType dtype);

/// Creates the datasets of rank files. Use it under hdf5::lock_library.
class DatasetMaker {
public:
    DatasetMaker();

    hdf5::Handle create(hid_t parent, const std::string& name, const TensorType& type, hid_t creation);

private:
    [[nodiscard]] hid_t type(DType dtype);

    hdf5::Handle links_;
    std::map<DType, hdf5::Handle> types_;
};

} // namespace shardscope::native
