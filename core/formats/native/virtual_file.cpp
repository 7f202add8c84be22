#include "core/formats/native/virtual_file.hpp"

#include "core/formats/native/datasets.hpp"
#include "core/formats/native/rank_index.hpp"
#include "core/model/kernels/element.hpp"
#include "core/model/text.hpp"
#include "core/storage/output_file.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

namespace shardscope::native {

using hdf5::check;
using hdf5::Handle;

namespace {

std::string replaced(std::string_view text, char from, std::string_view to)
{
    std::string result;
    for (const char c : text) {
        result += c == from ? to : std::string_view(&c, 1);
    }
    return result;
}

/// The leaf's path as an HDF5 one. A path's own `%` is always followed by two hex digits, so the names that are
/// made up here cannot collide with a key.
std::string hdf5_path(const Leaf& leaf)
{
    std::string path;
    for (const std::string_view key : split(leaf.path, '/')) {
        path += '/';
        if (key.empty() || key == ".") {
            path += key.empty() ? "%" : "%2E";
        } else {
            path += replaced(key, '\0', "%00");
        }
    }
    return leaf.rank ? fmt::format("{}/%rank-{}", path, *leaf.rank) : path;
}

/// NaN, so that a lost rank file shows; empty for a dtype that has none.
std::string fill_value(DType dtype)
{
    if (class_of(dtype) != DTypeClass::Float && class_of(dtype) != DTypeClass::Complex) {
        return {};
    }
    for (const char byte : {'\xFF', '\x80'}) {
        std::string fill(item_bytes(dtype), byte);
        if (std::isnan(to_double(dtype, bytes_of(fill).data()))) {
            return fill;
        }
    }
    return {};
}

Handle virtual_layout(const Leaf& leaf, const StoredShards& shards, const FileList& files, hid_t type)
{
    Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_obj_track_times(creation, false));
    if (const std::string fill = fill_value(leaf.type->dtype); !fill.empty()) {
        check(H5Pset_fill_value(creation, type, fill.data()));
    }
    const Handle whole = hdf5::dataspace(leaf.type->shape);
    for (std::size_t i = 0; i < shards.ranks.size(); ++i) {
        const Box& box = shards.index.boxes()[i];
        hdf5::select_box(whole, H5S_SELECT_SET, box.offset, box.shape);
        // A source's name is a format string to HDF5.
        const std::string name = replaced(shard_dataset_name(leaf.path, box), '%', "%%");
        check(H5Pset_virtual(creation, whole, files.ranks[shards.ranks[i]].name.c_str(), name.c_str(),
                             hdf5::dataspace(box.shape)));
    }
    return creation;
}

} // namespace

void write_virtual_file(const Location& file, const Checkpoint& checkpoint,
                        std::span<const std::shared_ptr<const StoredShards>> shards, const FileList& files,
                        const std::function<void()>& poll)
{
    std::vector<std::pair<std::size_t, std::string>> paths;
    std::set<std::string, std::less<>> groups;
    for (std::size_t i = 0; i < shards.size(); ++i) {
        if (shards[i]) {
            const std::string& path = paths.emplace_back(i, hdf5_path(checkpoint.leaves[i])).second;
            for (auto end = path.rfind('/'); end > 0 && groups.insert(path.substr(0, end)).second;) {
                end = path.rfind('/', end - 1);
            }
        }
    }

    const auto library = hdf5::lock_library();
    const Handle access = hdf5::file_access();
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V110, H5F_LIBVER_V110));
    Handle root(H5Fcreate(local_path(file, "HDF5").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, access));
    {
        DatasetMaker maker;
        for (const std::string& group : groups) {
            const Handle created(H5Gcreate2(root, group.c_str(), maker.links(), H5P_DEFAULT, H5P_DEFAULT));
        }
        for (const auto& [i, path] : paths) {
            poll();
            const Leaf& leaf = checkpoint.leaves[i];
            maker.create(root, groups.contains(path) ? path + "/%value" : path, *leaf.type,
                         virtual_layout(leaf, *shards[i], files, maker.type(leaf.type->dtype)));
        }
    }
    root.close();
}

} // namespace shardscope::native
