#include "core/formats/codecs/hdf5/library.hpp"

#include "core/model/fail.hpp"
#include "core/storage/local/system.hpp"

#include <cstdlib>
#include <vector>

namespace shardscope::hdf5 {

std::unique_lock<std::recursive_mutex> lock_library()
{
    static std::recursive_mutex mutex;
    std::unique_lock lock(mutex);
    // The library's clean-up at exit crashes on a file whose closing failed, as it does on a full disk.
    [[maybe_unused]] static const herr_t no_clean_up = H5dont_atexit();
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr); // Set for each thread.
    return lock;
}

void fail_library()
{
    std::string innermost = "no cause given";
    H5Ewalk2(
        H5E_DEFAULT, H5E_WALK_DOWNWARD,
        [](unsigned /*depth*/, const H5E_error2_t* error, void* text) -> herr_t {
            if (error->desc != nullptr) {
                *static_cast<std::string*>(text) = error->desc;
            }
            return 0;
        },
        &innermost);
    constexpr std::string_view errno_label = "errno = ";
    if (const auto at = innermost.rfind(errno_label); at != std::string::npos) {
        fail_system("use", "the file", static_cast<int>(std::strtol(&innermost[at + errno_label.size()], nullptr, 10)));
    }
    const bool may_be_newer = innermost.find("version") != std::string::npos;
    fail(ErrorKind::Corrupt, "the HDF5 library reports: {}{}", innermost,
         may_be_newer ? "; the file is corrupt, or in a format newer than HDF5 " H5_VERSION " reads" : "");
}

Handle& Handle::operator=(Handle&& other) noexcept
{
    std::swap(id_, other.id_);
    return *this;
}

Handle::~Handle()
{
    if (id_ >= 0) {
        H5Idec_ref(id_);
    }
}

void Handle::close()
{
    // A file whose closing fails must not be touched again.
    check(H5Idec_ref(std::exchange(id_, H5I_INVALID_HID)));
}

Handle file_access()
{
    Handle access(H5Pcreate(H5P_FILE_ACCESS));
    check(H5Pset_file_locking(access, false, true));
    return access;
}

Handle dataspace(std::span<const std::int64_t> shape)
{
    const std::vector<hsize_t> sizes(shape.begin(), shape.end());
    return Handle(shape.empty() ? H5Screate(H5S_SCALAR)
                                : H5Screate_simple(static_cast<int>(sizes.size()), sizes.data(), nullptr));
}

void select_box(hid_t space, H5S_seloper_t operation, std::span<const std::int64_t> offset,
                std::span<const std::int64_t> shape)
{
    if (!shape.empty()) {
        const std::vector<hsize_t> start(offset.begin(), offset.end());
        const std::vector<hsize_t> block(shape.begin(), shape.end());
        const std::vector<hsize_t> once(shape.size(), 1);
        check(H5Sselect_hyperslab(space, operation, start.data(), nullptr, once.data(), block.data()));
    }
}

Handle utf8_links()
{
    Handle links(H5Pcreate(H5P_LINK_CREATE));
    check(H5Pset_char_encoding(links, H5T_CSET_UTF8));
    return links;
}

void set_attribute(hid_t object, const char* name, std::string_view text)
{
    // A variable-length string is what h5py gives back as str.
    const Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, H5T_VARIABLE));
    check(H5Tset_cset(type, H5T_CSET_UTF8));
    const Handle attribute(H5Acreate2(object, name, type, dataspace({}), H5P_DEFAULT, H5P_DEFAULT));
    const std::string terminated(text);
    const char* const start = terminated.c_str();
    check(H5Awrite(attribute, type, static_cast<const void*>(&start)));
}

} // namespace shardscope::hdf5
