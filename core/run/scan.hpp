#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

/// Hands `box` of a leaf (all of it by default) to `consume` in C order, about 1 MiB of whole elements at a time.
/// Throws as Source::read does; a checksum over a whole chunk can fail after its bytes were handed over.
void stream_leaf(const Source& source, std::size_t leaf, const std::optional<Box>& box,
                 const std::function<void(std::span<const std::byte>)>& consume);

struct Finding {
    /// The leaf whose data is damaged, if the fault is tied to one.
    std::optional<std::size_t> leaf;
    std::string message;
};

struct VerifyReport {
    std::vector<Finding> findings;
    std::size_t leaves_read = 0;
    std::uint64_t bytes_read = 0;
};

/// Reads every leaf and checks every checksum that the format has. Damage is reported, not thrown.
VerifyReport verify_checkpoint(const Source& source, const WorkOptions& options = {});

} // namespace shardscope
