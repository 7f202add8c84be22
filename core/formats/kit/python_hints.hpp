#pragma once

/// What the torch reader and the Python package record, beyond the tree itself, so that the saved Python objects can be
/// rebuilt.
///
/// A container's class is NodeInfo::class_name: empty for dict, OrderedDict, list, tuple and set, and else a name such
/// as "collections.Counter", "collections.defaultdict", "builtins.frozenset", "torch.Size" or "argparse.Namespace".
/// An empty container is an EmptyContainer leaf with the same NodeInfo. "Tagged JSON" is pickle::append_tagged_json's.
namespace shardscope::torch::hint {

// In Leaf::hints.

/// What a leaf was, unless a plain tensor or the Python type of its Value:
///   of a tensor: "parameter", "storage", "ndarray"
///   of a string: "global" (a class, function or dtype such as torch.float32, by name), "device" ("cuda:0"),
///                "reference" (the path of a container that is part of a cycle)
///   of an opaque leaf: "tensor"
///   of others:   "bytearray", "numpy_scalar"
inline constexpr const char* type = "python.type";
/// Of a NumPy scalar: "<f4", or an ml_dtypes name such as "bfloat16".
inline constexpr const char* numpy_dtype = "numpy.dtype";
/// "true" or "false". Absent if it is the default: true for a parameter, else false.
inline constexpr const char* requires_grad = "torch.requires_grad";
/// Where a tensor was, unless on "cpu".
inline constexpr const char* device = "torch.device";
/// The name of a subclass of torch.Tensor.
inline constexpr const char* subclass = "torch.subclass";
/// "big" on an opaque leaf whose storages are big-endian. An opaque leaf's bytes are one line of tagged JSON, the call
/// that rebuilds it, and then its storages end to end, each of which the JSON gives as
/// {"storage": class, "size_bytes": n}.
inline constexpr const char* byte_order = "torch.byte_order";

// In Leaf::hints of a tensor, and in NodeInfo::hints of an OrderedDict.

/// Python attributes as tagged JSON, such as {"dict": ["_metadata", ...]} on a state_dict. Attributes that hold
/// tensors are the child `state_key` instead.
inline constexpr const char* attributes = "python.attributes";

// In NodeInfo::hints.

/// A key that NodeInfo::key cannot hold, such as a tuple, as tagged JSON; empty if that cannot hold it either.
inline constexpr const char* key = "python.key";
/// Of a defaultdict, as tagged JSON.
inline constexpr const char* default_factory = "python.default_factory";
/// The path at which the same mutable container occurred first.
inline constexpr const char* same_as = "python.same_as";
/// Of a class that the reader does not know: "new" (`cls.__new__(cls, *arguments)`), "call" (`cls(*arguments)`) or
/// "wrapper" (a tensor subclass with no storage of its own).
inline constexpr const char* made_by = "python.made_by";
/// Which part of such an object its children are: "entries", "items", "attributes", "slots" or "arguments".
/// Its other parts, if it has any, are the children named below.
inline constexpr const char* children = "python.children";

/// On the top of several ranks' files whose DTensors can be written again: how they were pickled, as JSON.
inline constexpr const char* dtensor_form = "torch.dtensor_form";

inline constexpr const char* callable_key = "__callable__";
inline constexpr const char* arguments_key = "__arguments__";
inline constexpr const char* items_key = "__items__";
inline constexpr const char* state_key = "__state__";

} // namespace shardscope::torch::hint
