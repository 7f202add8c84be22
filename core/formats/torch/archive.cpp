#include "core/formats/torch/archive.hpp"

#include "core/formats/torch/dtypes.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <array>

namespace shardscope::torch {
namespace {

using pickle::Op;

/// Of the names that torch's restricted unpickler allows, those that occur in checkpoints.
bool is_safe(std::string_view name)
{
    constexpr auto names = std::to_array<std::string_view>({
        "_codecs.encode",
        "builtins.bytearray",
        "builtins.complex",
        "builtins.set",
        "collections.Counter",
        "collections.OrderedDict",
        "torch.Size",
        "torch.Tensor",
        "torch._tensor._rebuild_from_type_v2",
        "torch._utils._rebuild_meta_tensor_no_storage",
        "torch._utils._rebuild_nested_tensor",
        "torch._utils._rebuild_parameter",
        "torch._utils._rebuild_parameter_with_state",
        "torch._utils._rebuild_qtensor",
        "torch._utils._rebuild_sparse_tensor",
        "torch._utils._rebuild_tensor_v2",
        "torch._utils._rebuild_tensor_v3",
        "torch._utils._rebuild_wrapper_subclass",
        "torch.device",
        "torch.per_channel_affine",
        "torch.per_channel_affine_float_qparams",
        "torch.per_tensor_affine",
        "torch.qint8",
        "torch.quint8",
        "torch.serialization._get_layout",
        "torch.storage.UntypedStorage",
    });
    const auto dtype = dtype_named(name);
    return std::ranges::find(names, name) != names.end() || (dtype && dtype_name(*dtype) == name) ||
           (name.rfind('.') == name.find('.') && storage_dtype(name));
}

} // namespace

Archive::Archive()
    : members_{{.name = "archive/data.pkl"},
               {"archive/byteorder", {{.known = "little"}}},
               {"archive/version", {{.known = "3\n"}}}}
{
}

Archive::Hole Archive::add_storage(std::uint64_t size_bytes)
{
    const std::size_t member = members_.size();
    members_.push_back({fmt::format("archive/data/{}", member - first_storage.member), {{.hole_bytes = size_bytes}}});
    return {.member = member};
}

Archive::Hole Archive::add_known_storage(std::span<const std::byte> bytes)
{
    const Hole storage = add_storage(0);
    members_.back().parts.front().known.assign(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return storage;
}

Archive::Hole Archive::add_pickle_hole(std::uint64_t size_bytes)
{
    std::vector<ZipLayout::Part>& parts = members_.front().parts;
    parts.push_back({out_.take(), size_bytes});
    return {.part = parts.size() - 1};
}

void Archive::emit_storage(Hole storage, std::string_view class_name, std::uint64_t count)
{
    out_.tuple([&] {
        out_.shared_string("storage");
        out_.global(class_name);
        out_.string(std::to_string(storage.member - first_storage.member));
        out_.shared_string("cpu");
        out_.integer(static_cast<std::int64_t>(count));
    });
    out_.op(Op::Persistent);
}

void Archive::emit_storage(Hole storage, const TensorType& type)
{
    if (const auto typed = storage_class(type.dtype)) {
        emit_storage(storage, *typed, element_count(type.shape));
    } else {
        emit_storage(storage, "torch.storage.UntypedStorage", type.size_bytes());
    }
}

void Archive::emit_rebuild_function(DType dtype)
{
    out_.global(storage_class(dtype) ? "torch._utils._rebuild_tensor_v2" : "torch._utils._rebuild_tensor_v3");
}

void Archive::emit_rebuild_arguments(Hole storage, const TensorType& type, bool requires_grad)
{
    const auto dtype = dtype_name(type.dtype);
    if (!dtype) {
        fail(ErrorKind::Unsupported, "torch has no {}", name_of(type.dtype));
    }
    out_.tuple([&] {
        emit_storage(storage, type);
        out_.integer(0);
        out_.integers(type.shape);
        out_.integers(dense_strides(type.shape));
        out_.boolean(requires_grad);
        emit_no_hooks();
        if (!storage_class(type.dtype)) {
            out_.global(*dtype);
        }
    });
}

void Archive::emit_no_hooks()
{
    out_.call("collections.OrderedDict", [] {});
}

std::set<std::string> Archive::unsafe_contents() const
{
    std::set<std::string> contents;
    for (const auto& [name, number] : out_.globals()) {
        if (!is_safe(name)) {
            contents.insert(name);
        }
    }
    if (out_.has_rare_opcode()) {
        contents.emplace("a very large integer or NumPy array");
    }
    return contents;
}

std::shared_ptr<const ZipLayout> Archive::close()
{
    out_.op(Op::Stop);
    add_pickle_hole(0);
    return std::make_shared<const ZipLayout>(std::move(members_));
}

std::shared_ptr<const ZipLayout> single_tensor_layout(const TensorType& type)
{
    Archive archive;
    archive.emit_rebuild_function(type.dtype);
    archive.emit_rebuild_arguments(archive.add_storage(type.size_bytes()), type, false);
    archive.out().op(Op::Reduce);
    return archive.close();
}

} // namespace shardscope::torch
