#include "core/formats/native/datasets.hpp"

#include "core/formats/codecs/hdf5/types.hpp"

namespace shardscope::native {

bool needs_dtype_attribute(DType dtype)
{
    return hdf5::is_stored_as_bytes(dtype) || dtype == DType::BFloat16;
}

DatasetMaker::DatasetMaker() : links_(hdf5::utf8_links()) {}

hid_t DatasetMaker::type(DType dtype)
{
    auto found = types_.find(dtype);
    if (found == types_.end()) {
        found = types_.emplace(dtype, hdf5::type_for(dtype)).first;
    }
    return found->second;
}

hdf5::Handle DatasetMaker::create(hid_t parent, const std::string& name, const TensorType& type, hid_t creation)
{
    hdf5::Handle dataset(H5Dcreate2(parent, name.c_str(), this->type(type.dtype), hdf5::dataspace(type.shape), links_,
                                    creation, H5P_DEFAULT));
    if (needs_dtype_attribute(type.dtype)) {
        hdf5::set_attribute(dataset, "dtype", name_of(type.dtype));
    }
    return dataset;
}

} // namespace shardscope::native
