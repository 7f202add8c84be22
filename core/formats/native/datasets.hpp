#pragma once

#include "core/formats/codecs/hdf5/library.hpp"
#include "core/model/box.hpp"

#include <map>

namespace shardscope::native {

/// Creates the datasets of our files. Use it under hdf5::lock_library.
class DatasetMaker {
public:
    DatasetMaker();

    [[nodiscard]] hid_t type(DType dtype);
    [[nodiscard]] hid_t links() const { return links_; }

    /// With a `dtype` attribute wherever the HDF5 type does not say it.
    hdf5::Handle create(hid_t parent, const std::string& name, const TensorType& type, hid_t creation);

private:
    hdf5::Handle links_;
    std::map<DType, hdf5::Handle> types_;
};

} // namespace shardscope::native
