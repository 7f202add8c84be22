#include "core/formats/torch/tensors.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/formats/codecs/pickle/values.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/formats/torch/numpy_objects.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/model/text.hpp"
#include "core/storage/byte_cursor.hpp"

namespace shardscope::torch {
namespace {

using pickle::Items;
using pickle::Kind;
using pickle::Node;

constexpr int max_wrappers = 8;

/// The innermost call that makes a tensor, and what the calls around it add.
struct Rebuild {
    /// Without "torch._utils._rebuild_".
    std::string_view function;
    Items arguments;
    bool is_parameter = false;
    std::optional<bool> requires_grad;
    std::string_view subclass;
    std::optional<Node> attributes;
};

std::string_view rebuild_function(Node node)
{
    const std::string_view name = node.name();
    for (const std::string_view prefix :
         {"torch._utils._rebuild_", "torch._tensor._rebuild_", "torch.tensor._rebuild_"}) {
        if (name.starts_with(prefix)) {
            return name.substr(prefix.size());
        }
    }
    return name == "torch.nn.parameter.Parameter" ? "parameter" : "";
}

bool is_true(Node flag)
{
    return flag.is(Kind::Bool) ? flag.boolean() : flag.integer() != 0;
}

Rebuild unwrap(Node node)
{
    Rebuild call;
    const auto enter = [&](Node inner) {
        call.function = inner.is(Kind::Object) ? rebuild_function(inner) : "";
        call.arguments = call.function.empty() ? Items() : inner.arguments();
    };
    enter(node);
    for (int depth = 0; depth < max_wrappers && !call.arguments.empty(); ++depth) {
        const Items arguments = call.arguments;
        if (call.function == "parameter" || call.function == "parameter_with_state") {
            call.is_parameter = true;
            call.requires_grad = arguments.size() < 2 || is_true(arguments[1]);
            if (call.function != "parameter") {
                call.attributes = arguments[3];
            }
            enter(arguments[0]);
        } else if (call.function == "from_type" || call.function == "from_type_v2") {
            call.function = rebuild_function(arguments[0]);
            call.subclass = arguments[1].name() == "torch.Tensor" ? "" : arguments[1].name();
            call.arguments = arguments[2].items();
            call.attributes = arguments[3];
        } else {
            break;
        }
    }
    return call;
}

bool is_strided(std::string_view function)
{
    return function == "tensor" || function == "tensor_v2" || function == "tensor_v3";
}

void negate_integers(std::span<std::byte> bytes, std::size_t item)
{
    for (std::size_t at = 0; at < bytes.size(); at += item) {
        unsigned carry = 1;
        for (std::byte& byte : bytes.subspan(at, item)) {
            carry += std::to_integer<unsigned>(~byte);
            byte = static_cast<std::byte>(carry);
            carry >>= 8U;
        }
    }
}

/// torch conjugates and negates lazily, by a flag that is saved with the unchanged bytes.
std::function<void(std::span<std::byte>)> decoder(const DenseTensor& tensor, bool big_endian)
{
    const DType dtype = tensor.saved.type.dtype;
    const std::size_t item = item_bytes(dtype);
    const DTypeClass kind = class_of(dtype);
    auto swap = big_endian ? byte_swapper(dtype) : nullptr;
    if (!tensor.negated && !tensor.conjugated) {
        return swap;
    }
    const bool is_integer = kind == DTypeClass::Signed || kind == DTypeClass::Unsigned;
    if (!is_integer && item == 1) {
        fail(ErrorKind::Unsupported, "a lazily negated {} tensor is not supported", name_of(dtype));
    }
    const bool flip_real = kind == DTypeClass::Complex && tensor.negated;
    const bool flip_last = tensor.negated != tensor.conjugated;
    return [=, swap = std::move(swap)](std::span<std::byte> bytes) {
        if (swap) {
            swap(bytes);
        }
        if (is_integer) {
            negate_integers(bytes, item);
            return;
        }
        for (std::size_t at = 0; at < bytes.size(); at += item) {
            bytes[at + item / 2 - 1] ^= flip_real ? std::byte{0x80} : std::byte{0};
            bytes[at + item - 1] ^= flip_last ? std::byte{0x80} : std::byte{0};
        }
    };
}

void read_flags(DenseTensor& tensor, Node flags)
{
    const Items entries = flags.is(Kind::None) ? Items() : flags.entries();
    for (std::size_t i = 0; i < entries.size(); i += 2) {
        const std::string_view flag = entries[i].text();
        if (flag == "conj") {
            tensor.conjugated = is_true(entries[i + 1]) && class_of(tensor.saved.type.dtype) == DTypeClass::Complex;
        } else if (flag == "neg") {
            tensor.negated = is_true(entries[i + 1]);
        } else {
            fail(ErrorKind::Unsupported, "the tensor flag '{}' is not supported", flag);
        }
    }
}

/// Finishes a tensor whose type, strides and flags are set.
void attach_storage(DenseTensor& tensor, SavedFile& file, const Storage& storage, std::int64_t offset)
{
    const TensorType& type = tensor.saved.type;
    Chunk& chunk = tensor.saved.chunk;
    validate(type);
    if (offset < 0 || offset > max_tensor_bytes || chunk.strides.size() != type.shape.size()) {
        fail(ErrorKind::Corrupt, "the offset {} and {} are impossible for the shape {}", offset,
             count_of(chunk.strides.size(), "stride"), describe(type.shape));
    }
    chunk.bytes = storage.bytes;
    chunk.lacks_checksum = storage.lacks_checksum;
    chunk.offset_bytes = offset * item_bytes(type.dtype);
    chunk.decode = decoder(tensor, file.is_big_endian());
    tensor.saved.sequential = storage.compressed;
    tensor.damage = storage.damage;
    tensor.storage_crc = storage.crc;
    try {
        if (chunk.bytes && element_count(type.shape) > 0) {
            require_chunk_fits(chunk, type.shape, item_bytes(type.dtype));
        }
    } catch (const Error& error) {
        tensor.damage = damage_from(error);
    }
}

std::optional<DenseTensor> bare_storage(SavedFile& file, Node node)
{
    if (const SavedTensor* const numbered = file.numbered_tensor(node)) {
        DenseTensor tensor{.saved = *numbered};
        const auto first = numbered->chunk.offset_bytes / item_bytes(numbered->type.dtype);
        attach_storage(tensor, file, {numbered->chunk.bytes}, static_cast<std::int64_t>(first));
        return tensor;
    }
    const auto id = file.storage_id(node);
    if (!id || !id->dtype) {
        return std::nullopt;
    }
    const Storage storage = file.storage(node);
    const std::int64_t count = storage.bytes ? storage.bytes->size_bytes() / item_bytes(*id->dtype) : id->count;
    DenseTensor tensor{.saved = {.type = {*id->dtype, {count}}, .chunk = {.strides = {1}}},
                       .hints = {{hint::type, "storage"}}};
    attach_storage(tensor, file, storage, 0);
    return tensor;
}

Hints hints_of(const Rebuild& call, const StorageId& storage)
{
    Hints hints;
    if (call.is_parameter) {
        hints[hint::type] = "parameter";
    }
    const bool requires_grad = call.requires_grad.value_or(call.function != "tensor" && is_true(call.arguments[4]));
    if (requires_grad != call.is_parameter) {
        hints[hint::requires_grad] = requires_grad ? "true" : "false";
    }
    if (storage.device != "cpu") {
        hints[hint::device] = printable(storage.device.substr(0, 64));
    }
    if (!call.subclass.empty()) {
        hints[hint::subclass] = printable(call.subclass);
    }
    return hints;
}

/// What kind of tensor `call` makes, and its shape; nothing if it makes none.
std::optional<Leaf> opaque_leaf(const Rebuild& call)
{
    const Items& arguments = call.arguments;
    Leaf leaf{.kind = LeafKind::Opaque, .hints = {{hint::type, "tensor"}}};
    if (call.function == "sparse_tensor" || call.function == "sparse_csr_tensor") {
        const Items data = arguments[1].items();
        const std::string_view layout =
            arguments[0].is(Kind::Object) ? arguments[0].arguments()[0].text() : arguments[0].name();
        leaf.opaque_type = layout;
        leaf.opaque_shape = data[layout == "torch.sparse_coo" ? 2 : 3].integers();
    } else if (call.function == "qtensor") {
        const auto storage = StorageId::of(arguments[0]);
        leaf.opaque_type = fmt::format("quantised {}", storage ? storage->class_name : "tensor");
        leaf.opaque_shape = arguments[2].integers();
    } else if (call.function == "meta_tensor_no_storage") {
        leaf.opaque_type = fmt::format("meta {}", arguments[0].name());
        leaf.opaque_shape = arguments[1].integers();
    } else if (call.function == "nested_tensor") {
        leaf.opaque_type = "nested tensor";
    } else if (is_strided(call.function) && arguments[0].is(Kind::Persistent)) {
        const auto storage = StorageId::of(arguments[0]);
        leaf.opaque_type = call.function == "tensor_v3" ? arguments[6].name()
                           : storage                    ? storage->class_name
                                                        : "tensor";
        leaf.opaque_shape = arguments[2].integers();
    } else {
        return std::nullopt;
    }
    leaf.opaque_type = printable(leaf.opaque_type);
    return leaf;
}

std::optional<DenseTensor> strided_tensor(SavedFile& file, const Rebuild& call)
{
    if (!is_strided(call.function)) {
        return std::nullopt;
    }
    const Items& arguments = call.arguments;
    const bool names_dtype = call.function == "tensor_v3";
    const auto id = file.storage_id(arguments[0]);
    const auto dtype = !id ? std::nullopt : names_dtype ? dtype_named(arguments[6].name()) : id->dtype;
    if (!dtype) {
        return std::nullopt;
    }
    DenseTensor tensor{
        .saved = {.type = {*dtype, arguments[2].integers()}, .chunk = {.strides = arguments[3].integers()}},
        .hints = hints_of(call, *id),
        .attributes = call.attributes};
    if (const std::size_t flags = names_dtype ? 7 : 6; arguments.size() > flags) {
        read_flags(tensor, arguments[flags]);
    }
    attach_storage(tensor, file, file.storage(arguments[0]), arguments[1].integer());
    return tensor;
}

/// A tensor of a device such as a TPU is saved as a copy on the CPU, which is converted on loading.
std::optional<DenseTensor> device_tensor(SavedFile& file, const Rebuild& call)
{
    std::optional<DenseTensor> tensor = strided_tensor(file, unwrap(call.arguments[0]));
    if (auto array = tensor ? std::nullopt : numpy_array(call.arguments[0], file.name())) {
        tensor = {.saved = *std::move(array)};
    }
    const auto dtype = dtype_named(call.arguments[1].name());
    if (!tensor || !dtype) {
        return std::nullopt;
    }
    auto& [type, chunk, sequential] = tensor->saved;
    // NumPy has no bfloat16, so torch widened it, and the upper half of each number is the original.
    if (dtype == DType::BFloat16 && type.dtype == DType::Float32 && !chunk.decode) {
        type.dtype = *dtype;
        chunk.offset_bytes += 2;
        for (std::int64_t& stride : chunk.strides) {
            stride = std::clamp<std::int64_t>(stride, -1, max_tensor_bytes) * 2;
        }
    }
    if (call.arguments[2].is(Kind::String)) {
        tensor->hints[hint::device] = printable(call.arguments[2].text().substr(0, 64));
    }
    return type.dtype == dtype ? tensor : std::nullopt;
}

/// A subclass with no storage of its own, if just one of its attributes is a tensor and that has its dtype and shape:
/// torchao's float8 training keeps its weights so. A DTensor's local tensor only seems whole on a mesh of one.
std::optional<DenseTensor> wrapped_tensor(SavedFile& file, const Rebuild& call)
{
    const auto dtype = dtype_named(call.arguments[1].name());
    if (!call.attributes || !dtype || call.subclass.ends_with(".DTensor")) {
        return std::nullopt;
    }
    std::vector<Node> tensors;
    const auto collect = [&](Node attributes) {
        for (const Node attribute : attributes.is(Kind::Dict) ? attributes.entries() : Items()) {
            if (attribute.is(Kind::Object) && !rebuild_function(attribute).empty()) {
                tensors.push_back(attribute);
            }
        }
    };
    collect(*call.attributes);
    for (const Node part : call.attributes->is(Kind::Tuple) ? call.attributes->items() : Items()) {
        collect(part);
    }
    auto inner = tensors.size() == 1 ? strided_tensor(file, unwrap(tensors.front())) : std::nullopt;
    if (!inner || inner->saved.type != TensorType{*dtype, call.arguments[2].integers()}) {
        return std::nullopt;
    }
    inner->wrapper = call.subclass;
    return inner;
}

} // namespace

std::optional<DenseTensor> dense_tensor(SavedFile& file, Node node)
{
    if (node.is(Kind::Persistent)) {
        return bare_storage(file, node);
    }
    const Rebuild call = unwrap(node);
    if (call.function.starts_with("device_tensor_from_") || call.function == "xla_tensor") {
        return device_tensor(file, call);
    }
    return call.function == "wrapper_subclass" ? wrapped_tensor(file, call) : strided_tensor(file, call);
}

std::optional<OpaqueTensor> opaque_tensor(SavedFile& file, Node node)
{
    auto leaf = opaque_leaf(unwrap(node));
    if (!leaf) {
        return std::nullopt;
    }
    OpaqueTensor tensor{.leaf = *std::move(leaf)};
    std::vector<ByteSourcePtr> parts(1);
    std::string description;
    bool lacks_checksum = false;
    const bool described = pickle::append_tagged_json(description, node, max_description_bytes, [&](Node persistent) {
        const Storage storage = file.storage(persistent);
        if (!storage.bytes) {
            mark_damaged(tensor.leaf, storage.damage);
            return std::string("null");
        }
        tensor.stored.sequential |= storage.compressed;
        lacks_checksum = lacks_checksum || (storage.lacks_checksum && storage.bytes->size_bytes() > 0);
        parts.push_back(storage.bytes);
        return fmt::format(R"({{"storage":{},"size_bytes":{}}})",
                           plain_json(std::string(StorageId::of(persistent)->class_name)), storage.bytes->size_bytes());
    });
    if (!described) {
        fail(ErrorKind::Unsupported, "the attributes of this {} hold themselves, or pass the limit of {}",
             tensor.leaf.opaque_type, format_bytes(max_description_bytes));
    }
    tensor.description_bytes = description.size();
    parts.front() = owned_bytes(file.name(), description + '\n');
    std::erase_if(parts, [](const ByteSourcePtr& part) { return part->size_bytes() == 0; });
    std::int64_t size_bytes = 0;
    for (const ByteSourcePtr& part : parts) {
        const auto part_bytes =
            static_cast<std::int64_t>(std::min<std::uint64_t>(part->size_bytes(), max_tensor_bytes));
        tensor.stored.boxes.push_back({{size_bytes}, {part_bytes}});
        size_bytes += part_bytes;
        validate(TensorType{DType::UInt8, {size_bytes}});
    }
    tensor.stored.open = [parts = std::move(parts), lacks_checksum](std::size_t i) {
        return Chunk{.bytes = parts[i], .lacks_checksum = lacks_checksum};
    };
    tensor.leaf.type = TensorType{DType::UInt8, {size_bytes}};
    if (file.is_big_endian()) {
        tensor.leaf.hints[hint::byte_order] = "big";
    }
    return tensor;
}

SavedTensor read_single_tensor(const ByteSourcePtr& file)
{
    SavedFile saved(file);
    auto tensor = with_context(saved.name(), [&] { return dense_tensor(saved, saved.root()); });
    if (!tensor) {
        fail(ErrorKind::Corrupt, "{} holds {} where a dense tensor is expected", saved.name(),
             saved.root().name().empty() ? name_of(saved.root().kind()) : saved.root().name());
    }
    require_undamaged(tensor->damage);
    return std::move(tensor->saved);
}

} // namespace shardscope::torch
