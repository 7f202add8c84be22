#pragma once

#include "core/python/bindings.hpp"
#include "core/run/load.hpp"
#include "core/run/load_mapped.hpp"
#include "core/run/slot_ring.hpp"
#include "core/storage/byte_source.hpp"

#include <nanobind/stl/variant.h>

namespace shardscope::python {

/// `_core.Ring`
struct Ring {
    std::shared_ptr<SlotRing> slots;
};

/// `_core.FetchedBytes`: a tensor that comes from its device as it is read.
struct FetchedBytes {
    ByteSourcePtr bytes;
};

/// Each is a leaf's position, a box's offset and shape, and the memory to fill or else a ring and its tensor's number.
using Requests = std::vector<std::tuple<std::size_t, Shape, Shape, std::variant<Memory, std::pair<Ring, std::size_t>>>>;

/// `requests` must outlive the result.
inline std::vector<LoadRequest> load_requests(const Requests& requests)
{
    std::vector<LoadRequest> loads;
    loads.reserve(requests.size());
    for (const auto& [leaf, offset, shape, target] : requests) {
        LoadRequest& load = loads.emplace_back(LoadRequest{leaf, {offset, shape}});
        if (const auto* memory = std::get_if<Memory>(&target)) {
            load.into = std::as_writable_bytes(std::span(memory->data(), memory->size()));
        } else {
            load.consume = [&to = std::get<1>(target)](std::uint64_t offset_bytes, std::span<const std::byte> bytes) {
                to.first.slots->put(to.second, offset_bytes, bytes);
            };
        }
    }
    return loads;
}

/// An array that keeps the mapping. Needs the GIL.
inline std::optional<Memory> mapped_memory(const MappedBox& box)
{
    if (!box.data) {
        return std::nullopt;
    }
    const nb::capsule owner(new MappedBox(box), [](void* held) noexcept { delete static_cast<MappedBox*>(held); });
    return Memory(box.data.get(), {box.size_bytes}, owner);
}

} // namespace shardscope::python
