#pragma once

#include "core/formats/source.hpp"
#include "core/run/progress.hpp"

namespace shardscope {

/// Hands `box` of a leaf (all of it by default) to `consume` in C order, about 1 MiB of whole elements at a time.
/// Throws as Source::read does; a checksum over a whole chunk can fail after its bytes were handed over.
void stream_leaf(const Source& source, std::size_t leaf, const std::optional<Box>& box,
                 const std::function<void(std::span<const std::byte>)>& consume);

struct Finding {
    /// The leaf whose data is damaged, if the fault is tied to one. A leaf has a finding for each of its bad files.
    std::optional<std::size_t> leaf;
    std::string message;
    /// The file that is missing, short or corrupt; empty if no one file is at fault.
    std::string file;
    /// What is wrong, with its cause, and without the name of the leaf.
    Message reason;
};

struct VerifyReport {
    /// In the order of the leaves, and then those of no leaf.
    std::vector<Finding> findings;
    std::size_t leaves_read = 0;
    std::uint64_t bytes_read = 0;
    /// There were so many findings that some leaves have only their first.
    bool is_abridged = false;
    /// Leaves that were saved without a checksum, although the checkpoint has some.
    std::size_t leaves_unchecked = 0;
};

struct VerifyScope {
    /// Rising positions of the leaves to read. If absent, all are read, and id tables and files are checked too.
    std::optional<std::vector<std::size_t>> leaves;
    /// Finds the start and the length of every stored part, but reads no values and so checks no checksum of them.
    bool metadata_only = false;
    /// If set, sees each slab that is read, from any thread.
    std::function<void(std::size_t leaf, const Box& slab, std::span<const std::byte> bytes)> inspect;
};

/// Reads every leaf and checks every checksum that the format has. Damage is reported, not thrown.
VerifyReport verify_checkpoint(const Source& source, const WorkOptions& options = {}, const VerifyScope& scope = {});

/// The message without the name of its leaf.
std::string_view reason_of(const Checkpoint& checkpoint, const Finding& finding);

} // namespace shardscope
