#include "core/formats/codecs/hdf5/walk.hpp"

#include "core/formats/codecs/hdf5/contents.hpp"
#include "core/formats/codecs/hdf5/types.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/path.hpp"
#include "core/model/text.hpp"

#include <algorithm>
#include <deque>

namespace shardscope::hdf5 {
namespace {

/// A group or a dataset, read once however many links reach it.
struct Object {
    bool is_group = false;
    /// A null object is a soft link to nothing.
    std::vector<std::pair<std::string, Object*>> links;
    /// What a dataset becomes. A group uses only its hints.
    Leaf leaf;
    Storage storage;
    std::uint64_t weight_bytes = 0;

    bool is_being_listed = false;
    std::optional<std::string> first_path;
};

struct Link {
    std::string name;
    H5L_info_t info;
};

std::string identity_of(hid_t object)
{
    H5O_info_t info{};
#if H5_VERSION_GE(1, 12, 0)
    check(H5Oget_info3(object, &info, H5O_INFO_BASIC));
    return {reinterpret_cast<const char*>(&info.token), sizeof info.token};
#else
    check(H5Oget_info2(object, &info, H5O_INFO_BASIC));
    return std::to_string(info.addr);
#endif
}

/// In the order of creation if the group records it, else in natural order, since HDF5 lists 10 before 2.
std::vector<Link> links_of(hid_t group)
{
    std::vector<Link> links;
    check(H5Literate(
        group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr,
        [](hid_t /*group*/, const char* name, const H5L_info_t* info, void* list) -> herr_t {
            static_cast<std::vector<Link>*>(list)->push_back({name, *info});
            return 0;
        },
        &links));
    if (std::ranges::all_of(links, [](const Link& link) { return link.info.corder_valid; })) {
        std::ranges::sort(links, {}, [](const Link& link) { return link.info.corder; });
    } else {
        std::ranges::sort(links, natural_less, &Link::name);
    }
    return links;
}

/// Keras stores bfloat16 as an opaque type, and we store 8-bit floats as bytes; a `dtype` attribute then tells.
std::optional<NumberType> stated_type(hid_t type, const Hints& hints)
{
    const auto number = number_type_of(type);
    const auto hint = hints.find("attribute:dtype");
    const auto stated = hint != hints.end() && hint->second.starts_with('"')
                            ? dtype_named(hint->second.substr(1, hint->second.size() - 2))
                            : std::nullopt;
    if (stated && item_bytes(*stated) == H5Tget_size(type) &&
        (H5Tget_class(type) == H5T_OPAQUE ||
         (number && number->dtype == DType::UInt8 && is_stored_as_bytes(*stated)))) {
        return NumberType{*stated};
    }
    return number;
}

void read_dataset(hid_t dataset, Object& object)
{
    Leaf& leaf = object.leaf;
    const Handle type(H5Dget_type(dataset));
    const Handle creation(H5Dget_create_plist(dataset));
    if (H5Pget_layout(creation) == H5D_VIRTUAL) {
        require_readable(creation); // Even asking for the shape may open the other files.
    }
    const Handle space(H5Dget_space(dataset));
    if (H5Tget_class(type) == H5T_STRING || H5Sget_simple_extent_type(space) == H5S_NULL || has_pointers(type)) {
        require_readable(creation);
        leaf.value = read_value(dataset, type, space);
        leaf.kind = LeafKind::Value;
        object.weight_bytes += plain_json(leaf.value).size();
        return;
    }
    const Shape shape = shape_of(space);
    if (const auto number = stated_type(type, leaf.hints)) {
        validate(TensorType{number->dtype, shape});
        leaf.type = TensorType{number->dtype, shape};
        object.storage.is_big_endian = number->is_big_endian;
    } else {
        const auto item = static_cast<std::int64_t>(H5Tget_size(type));
        validate(TensorType{DType::UInt8, {element_count(shape), item}});
        leaf.kind = LeafKind::Opaque;
        leaf.type = TensorType{DType::UInt8, {element_count(shape) * item}};
        leaf.opaque_type = fmt::format("HDF5 {} of {}", H5Tget_class(type) == H5T_COMPOUND ? "compound" : "type",
                                       count_of(item, "byte"));
        leaf.opaque_shape = shape;
    }
    require_readable(creation);
    const std::uint64_t stored_bytes = H5Pget_layout(creation) == H5D_CONTIGUOUS ? H5Dget_storage_size(dataset) : 0;
    if (stored_bytes == 0) {
        return;
    }
    if (stored_bytes != leaf.size_bytes()) {
        fail(ErrorKind::Corrupt, "the dataset has {} bytes, but {} needs {}", stored_bytes, describe(*leaf.type),
             leaf.size_bytes());
    }
    if (const haddr_t offset = H5Dget_offset(dataset); offset != HADDR_UNDEF) {
        object.storage.offset_bytes = offset;
    }
}

class Walk {
public:
    Listing run(hid_t file)
    {
        const Handle root(H5Gopen2(file, "/", H5P_DEFAULT));
        listing_.tree.metadata = attributes_of(root);
        Object& top = objects_.emplace_back();
        top.is_group = true;
        known_.emplace(identity_of(root), &top);
        read_links(root, top, 0);
        require_within_limits();
        // Counted first, so that links that multiply are refused before anything is copied.
        for (const bool is_counting : {true, false}) {
            is_counting_ = is_counting;
            paths_ = 0;
            size_bytes_ = 0;
            list_children(top, nullptr, 0);
        }
        if (skipped_ > 0) {
            add_notice(listing_.tree, say("Left out {} to nothing or to an enclosing group, such as '{}'.",
                                          count_of(skipped_, "link"), printable(first_skipped_)));
        }
        return std::move(listing_);
    }

private:
    void require_within_limits() const
    {
        if (deepest_ > max_group_depth) {
            fail(ErrorKind::Unsupported, "its groups nest past the limit of {} levels", max_group_depth);
        }
        if (paths_ > max_paths || size_bytes_ > max_listing_bytes) {
            fail(ErrorKind::Unsupported, "its tree passes the limit of {} or {} of names and values",
                 count_of(max_paths, "path"), format_bytes(max_listing_bytes));
        }
    }

    void count(std::size_t depth, std::uint64_t size_bytes)
    {
        deepest_ = std::max(deepest_, depth);
        ++paths_;
        size_bytes_ += size_bytes;
        require_within_limits();
    }

    void read_links(hid_t group, Object& object, std::size_t depth)
    {
        for (const Link& link : links_of(group)) {
            count(depth, link.name.size());
            object.links.emplace_back(link.name, follow(group, link, depth));
        }
    }

    Object* follow(hid_t group, const Link& link, std::size_t depth)
    {
        Object* object = nullptr;
        try {
            if (link.info.type != H5L_TYPE_HARD && link.info.type != H5L_TYPE_SOFT) {
                fail(ErrorKind::Unsupported, "it is a link to another file, which is not followed");
            }
            const hid_t id = H5Oopen(group, link.name.c_str(), access_);
            if (id < 0 && link.info.type == H5L_TYPE_SOFT) {
                return nullptr;
            }
            const Handle handle(id);
            Object*& known = known_[identity_of(handle)];
            if (known != nullptr) {
                return known;
            }
            object = known = &objects_.emplace_back();
            read_object(handle, *object, depth);
        } catch (const Error& error) {
            require_within_limits();
            object = object != nullptr ? object : &objects_.emplace_back();
            object->is_group = false;
            mark_damaged(object->leaf, damage_from(error));
        }
        size_bytes_ += object->weight_bytes;
        return object;
    }

    void read_object(hid_t handle, Object& object, std::size_t depth)
    {
        for (const auto& [name, value] : attributes_of(handle)) {
            const std::string& json = object.leaf.hints["attribute:" + printable(name)] = plain_json(value);
            object.weight_bytes += name.size() + json.size();
        }
        if (H5Iget_type(handle) == H5I_GROUP) {
            object.is_group = true;
            read_links(handle, object, depth + 1);
        } else if (H5Iget_type(handle) == H5I_DATASET) {
            read_dataset(handle, object);
        } else {
            object.leaf.kind = LeafKind::Value;
            object.leaf.value = std::string("(a named HDF5 datatype)");
        }
    }

    void list_children(Object& group, const std::string* parent, std::size_t depth)
    {
        group.is_being_listed = true;
        for (const auto& [name, object] : group.links) {
            const std::string path = child_path(parent, name);
            count(depth, path.size() + (object != nullptr ? object->weight_bytes : 0));
            if (object != nullptr && !object->is_being_listed) {
                list(*object, path, depth);
            } else if (!is_counting_ && skipped_++ == 0) {
                first_skipped_ = path;
            }
        }
        group.is_being_listed = false;
    }

    void list(Object& object, const std::string& path, std::size_t depth)
    {
        const std::size_t leaves_before = listing_.tree.leaves.size();
        if (object.is_group) {
            list_children(object, &path, depth + 1);
        }
        if (is_counting_) {
            return;
        }
        if (listing_.tree.leaves.size() > leaves_before) {
            if (!object.leaf.hints.empty()) {
                listing_.tree.nodes[path].hints = object.leaf.hints;
            }
            return;
        }
        Leaf& leaf = listing_.tree.leaves.emplace_back(object.leaf);
        listing_.storage.push_back(object.storage);
        leaf.path = path;
        if (object.is_group) {
            leaf.kind = LeafKind::Value;
            leaf.value = EmptyContainer{};
        } else if (leaf.kind == LeafKind::Tensor && leaf.damage.empty()) {
            leaf.tied_to = object.first_path;
            object.first_path = object.first_path.value_or(path);
        }
    }

    Handle access_ = local_access(H5P_LINK_ACCESS);
    std::deque<Object> objects_;
    std::map<std::string, Object*> known_;
    Listing listing_;
    bool is_counting_ = false;
    std::size_t deepest_ = 0;
    std::size_t paths_ = 0;
    std::uint64_t size_bytes_ = 0;
    std::size_t skipped_ = 0;
    std::string first_skipped_;
};

} // namespace

Listing list_file(const Input& file)
{
    return Walk().run(file.id());
}

} // namespace shardscope::hdf5
