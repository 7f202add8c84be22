#include "core/formats/codecs/hdf5/input.hpp"

#include "core/model/fail.hpp"
#include "core/storage/local/system.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <array>

namespace shardscope::hdf5 {
namespace {

/// Makes the library use `image` where it lies, since it would otherwise copy it all.
void lend_image(hid_t access, std::span<std::byte> image)
{
    H5FD_file_image_callbacks_t callbacks{
        .image_malloc = [](std::size_t, H5FD_file_image_op_t, void* start) { return start; },
        .image_memcpy = [](void* to, const void*, std::size_t, H5FD_file_image_op_t, void*) { return to; },
        .image_realloc = [](void*, std::size_t, H5FD_file_image_op_t, void*) -> void* { return nullptr; },
        .image_free = [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; },
        .udata_copy = [](void* start) { return start; },
        .udata_free = [](void*) -> herr_t { return 0; },
        .udata = image.data(),
    };
    check(H5Pset_fapl_core(access, image.size(), false));
    check(H5Pset_file_image_callbacks(access, &callbacks));
    check(H5Pset_file_image(access, image.data(), image.size()));
}

} // namespace

Input::Input(const std::string& path, std::uint64_t offset_bytes, std::uint64_t size_bytes)
{
    check(H5PLset_loading_state(0)); // A file must not choose a library to load.
    const Handle access = file_access();
    if (size_bytes == 0) {
        file_ = Handle(H5Fopen(path.c_str(), H5F_ACC_RDONLY, access));
        return;
    }
    const Descriptor descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    void* const start = descriptor
                            ? ::mmap(nullptr, offset_bytes + size_bytes, PROT_READ, MAP_PRIVATE, descriptor.get(), 0)
                            : MAP_FAILED;
    if (start == MAP_FAILED) {
        fail_system("read", path, errno);
    }
    mapping_ = {static_cast<std::byte*>(start), offset_bytes + size_bytes};
    lend_image(access, mapping_.subspan(offset_bytes));
    // An image needs a name that no file has.
    file_ = Handle(H5Fopen((path + "/image").c_str(), H5F_ACC_RDONLY, access));
}

Input::~Input()
{
    file_ = {};
    if (!mapping_.empty()) {
        ::munmap(mapping_.data(), mapping_.size());
    }
}

Handle local_access(hid_t property_class)
{
    Handle access(H5Pcreate(property_class));
    check(H5Pset_elink_cb(access, [](auto... /*link*/) -> herr_t { return -1; }, nullptr));
    return access;
}

void require_readable(hid_t creation_properties)
{
    if (H5Pget_layout(creation_properties) == H5D_VIRTUAL || H5Pget_external_count(creation_properties) != 0) {
        fail(ErrorKind::Unsupported, "the dataset keeps its data in other files, which are not followed");
    }
    for (int i = 0; i < check(H5Pget_nfilters(creation_properties)); ++i) {
        std::array<char, 64> name{};
        const H5Z_filter_t filter = check(
            H5Pget_filter2(creation_properties, i, nullptr, nullptr, nullptr, name.size() - 1, name.data(), nullptr));
        if (H5Zfilter_avail(filter) <= 0) {
            fail(ErrorKind::Unsupported,
                 "the dataset needs the HDF5 filter '{}' ({}), which is not supported; save it with gzip or no filter",
                 name.data(), filter);
        }
    }
}

Shape shape_of(hid_t space)
{
    std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    Shape shape(sizes.begin(), sizes.end());
    validate(TensorType{DType::UInt8, shape});
    return shape;
}

} // namespace shardscope::hdf5
