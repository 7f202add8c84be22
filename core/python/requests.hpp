#pragma once

#include "core/python/bindings.hpp"
#include "core/run/load.hpp"

namespace shardscope::python {

/// Each is a leaf's position, a box's offset and shape, and the memory to fill.
using Requests = std::vector<std::tuple<std::size_t, Shape, Shape, Memory>>;

/// `requests` must outlive the result.
inline std::vector<LoadRequest> load_requests(const Requests& requests)
{
    std::vector<LoadRequest> loads;
    loads.reserve(requests.size());
    for (const auto& [leaf, offset, shape, memory] : requests) {
        loads.push_back({leaf, {offset, shape}, std::as_writable_bytes(std::span(memory.data(), memory.size()))});
    }
    return loads;
}

} // namespace shardscope::python
