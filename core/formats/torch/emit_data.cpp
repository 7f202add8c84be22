#include "core/formats/torch/emit_data.hpp"

#include "core/formats/codecs/pickle/from_json.hpp"
#include "core/formats/kit/python_hints.hpp"
#include "core/formats/torch/dtypes.hpp"
#include "core/formats/torch/emit_values.hpp"
#include "core/formats/torch/tensors.hpp"
#include "core/model/fail.hpp"

namespace shardscope::torch {
namespace {

using pickle::Op;

/// Up to this size an array is spelt as protocol 2 does, which `torch.serialization.safe_globals` can admit, and for
/// which it must be held in memory.
constexpr std::uint64_t max_latin1_array_bytes = std::uint64_t{256} << 10U;

std::string_view tie_of(const Leaf& leaf)
{
    return leaf.tied_to ? *leaf.tied_to : leaf.path;
}

} // namespace

bool DataEmitter::are_tied(const Leaf& first, const Leaf& second)
{
    return first.kind == LeafKind::Tensor && second.kind == LeafKind::Tensor && first.type == second.type &&
           (tie_of(first) == tie_of(second) || first.size_bytes() == 0) && first.rank == second.rank &&
           *first.layout == *second.layout && is_numpy_array(first) == is_numpy_array(second);
}

void DataEmitter::share(const Branch& first, const Branch& second)
{
    const std::uint64_t size_bytes = places_.at(first.position).size_bytes;
    places_[second.position] = {.leaf = second.leaf, .size_bytes = size_bytes, .shares_with = first.position};
}

void DataEmitter::emit(const Branch& branch)
{
    if (shards_ != nullptr && branch.leaf->hints.contains(sharded_class_hint)) {
        shards_->emit(archive_, *branch.leaf, [&] { emit_local(branch); });
    } else {
        emit_local(branch);
    }
}

void DataEmitter::emit_local(const Branch& branch)
{
    const Leaf& leaf = *branch.leaf;
    const TensorType type{leaf.type->dtype, shape_of_(branch.position)};
    const auto tied = emitted_.find(tie_of(leaf));
    if (tied != emitted_.end() && are_tied(*tied->second.branch->leaf, leaf)) {
        Emitted& first = tied->second;
        share(*first.branch, branch);
        if (first.object != nullptr && (is_numpy_array(leaf) || first.object->hints == leaf.hints)) {
            out_.recall(first.object_number);
        } else {
            emit_tensor(leaf, type, first.storage);
            remember_object(leaf, first);
        }
        return;
    }
    DataPlace& place = places_[branch.position] = {.leaf = &leaf, .size_bytes = type.size_bytes()};
    if (leaf.kind == LeafKind::Opaque) {
        emit_opaque(branch, place);
        return;
    }
    Emitted own{.branch = &branch};
    if (is_numpy_array(leaf)) {
        emit_array(type, place);
    } else {
        own.storage = archive_.add_storage(place.size_bytes);
        place.ranges.push_back({0, place.size_bytes, own.storage});
        emit_tensor(leaf, type, own.storage);
    }
    remember_object(leaf, own);
    emitted_.emplace(tie_of(leaf), own);
}

void DataEmitter::remember_object(const Leaf& leaf, Emitted& tie)
{
    if (is_numpy_array(leaf) || hint_in(leaf.hints, hint::type) == "parameter") {
        tie.object = &leaf;
        tie.object_number = out_.remember();
    }
}

void DataEmitter::emit_tensor(const Leaf& leaf, const TensorType& type, Archive::Hole storage)
{
    const std::string_view was = hint_in(leaf.hints, hint::type);
    if (was == "storage" && storage_class(type.dtype) && type.shape.size() == 1) {
        archive_.emit_storage(storage, type);
        return;
    }
    const bool is_parameter = was == "parameter";
    const std::string_view flag = hint_in(leaf.hints, hint::requires_grad);
    // A cast may have made it a tensor that cannot have a gradient.
    const bool requires_grad =
        (flag.empty() ? is_parameter : flag == "true") &&
        (class_of(type.dtype) == DTypeClass::Float || class_of(type.dtype) == DTypeClass::Complex);
    const std::string_view subclass = hint_in(leaf.hints, hint::subclass);
    const std::string_view attributes = hint_in(leaf.hints, hint::attributes);
    const auto emit_dense = [&] {
        const bool own_gradient = requires_grad && !is_parameter;
        if (subclass.empty() && (attributes.empty() || is_parameter)) {
            archive_.emit_rebuild_function(type.dtype);
            archive_.emit_rebuild_arguments(storage, type, own_gradient);
            out_.op(Op::Reduce);
            return;
        }
        out_.call("torch._tensor._rebuild_from_type_v2", [&] {
            archive_.emit_rebuild_function(type.dtype);
            out_.global(subclass.empty() ? "torch.Tensor" : subclass);
            archive_.emit_rebuild_arguments(storage, type, own_gradient);
            pickle::emit_tagged_json(out_, attributes.empty() ? R"({"dict":[]})" : attributes);
        });
    };
    if (!is_parameter) {
        emit_dense();
        return;
    }
    out_.call(attributes.empty() ? "torch._utils._rebuild_parameter" : "torch._utils._rebuild_parameter_with_state",
              [&] {
                  emit_dense();
                  out_.boolean(requires_grad);
                  archive_.emit_no_hooks();
                  if (!attributes.empty()) {
                      pickle::emit_tagged_json(out_, attributes);
                  }
              });
}

void DataEmitter::emit_array(const TensorType& type, DataPlace& place)
{
    const std::uint64_t size_bytes = place.size_bytes;
    emit_numpy_array(out_, type, [&] {
        if (size_bytes == 0) {
            out_.bytes("");
        } else if (size_bytes > max_latin1_array_bytes) {
            out_.begin_raw_bytes(size_bytes);
            place.ranges.push_back({0, size_bytes, archive_.add_pickle_hole(size_bytes)});
        } else {
            place.is_latin1 = true;
            out_.call("_codecs.encode", [&] {
                place.ranges.push_back(
                    {0, size_bytes, archive_.add_pickle_hole(pickle::padded_latin1_bytes(size_bytes))});
                out_.shared_string("latin1");
            });
        }
    });
}

void DataEmitter::emit_opaque(const Branch& branch, DataPlace& place)
{
    if (branch.leaf->hints.contains(hint::byte_order)) {
        fail(ErrorKind::Unsupported, "big-endian opaque data cannot be written; leave it out with {}", remedy("skip"));
    }
    constexpr std::size_t usual_description_bytes = 4096;
    std::string start = context_.read_start(branch.position, usual_description_bytes);
    if (start.find('\n') == std::string::npos) {
        start = context_.read_start(branch.position, max_description_bytes + 1);
    }
    const std::string_view description = std::string_view(start).substr(0, start.find('\n'));
    std::uint64_t end = description.size() + 1;
    const auto require = [](bool fits) {
        if (!fits) {
            fail(ErrorKind::Corrupt, "its opaque bytes are not the storages that they list; leave it out with {}",
                 remedy("skip"));
        }
    };
    require(end <= place.size_bytes);
    pickle::emit_tagged_json(out_, description, [&](std::string_view class_name, std::uint64_t size_bytes) {
        const auto dtype = storage_dtype(class_name);
        require(dtype && size_bytes <= place.size_bytes - end && size_bytes % item_bytes(*dtype) == 0);
        const Archive::Hole storage = archive_.add_storage(size_bytes);
        archive_.emit_storage(storage, class_name, size_bytes / item_bytes(*dtype));
        place.ranges.push_back({end, end + size_bytes, storage});
        end += size_bytes;
    });
    require(end == place.size_bytes);
}

} // namespace shardscope::torch
