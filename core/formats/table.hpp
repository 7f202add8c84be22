#pragma once

#include "core/formats/probe.hpp"
#include "core/formats/writer.hpp"

#include <limits>

namespace shardscope {

/// A reader: null if the probed thing is not of its format, and an Error if it is but cannot be opened.
using TryOpen = SourcePtr (*)(const Probe& probe);

/// In the order in which they are tried.
std::span<const TryOpen> readers();

/// Of files that often lie beside a checkpoint without being one, such as pickles and archives. They are tried after
/// the others, only on files, and not in every search of a folder.
std::span<const TryOpen> rare_readers();

/// How a format's data files can be shared among processes.
enum class Division : std::uint8_t {
    None,
    ByRank, ///< It has one for each rank.
    ByFile,
};

/// The writing side of a format. What it can hold is in its FormatTraits.
struct OutputFormat {
    Division division = Division::None;
    /// Creates the file or folder `path`. It has the destination's name. `target` must outlive the writer.
    std::unique_ptr<CheckpointWriter> (*create)(const Checkpoint& target, const Location& path,
                                                const WriterContext& context) = nullptr;
    /// Why the existing thing is not exactly one checkpoint of this format, which is all that may be overwritten.
    std::optional<std::string> (*overwrite_objection)(const Probe& existing) = nullptr;
    /// For `--verify`: what was written, as the leaves of `target`. Null if the format's reader gives just that.
    SourcePtr (*read_back)(const Checkpoint& target, const Location& path) = nullptr;
    /// Whether `target` is written at `path` as one file. Null if it is always a folder.
    bool (*is_one_file)(const Checkpoint& target, const Location& path) = nullptr;
    /// What a folder of this format takes along from beside its source. Null if it takes nothing.
    CarriedFiles (*carry)(const Checkpoint& target, const Neighbours& source,
                          std::optional<std::uint64_t> max_shard_bytes) = nullptr;
    /// StagingTerms::marker of a folder. Null if no one file shows that the folder is whole.
    std::string (*marker)(const Checkpoint& target, const Neighbours& source,
                          std::optional<std::uint64_t> max_shard_bytes) = nullptr;
    /// Whether its marker names its other files, so that it can follow WriterContext::writes_beside_old.
    bool can_write_beside_old = false;
    /// The endings of a destination's name that ask for this format, without the dot and with "|" between them.
    const char* suffixes = nullptr;
    /// Those that other formats use too, for folders of shards.
    const char* shared_suffixes = nullptr;
    /// Where it comes when the formats are offered. The lowest is the default.
    int menu_position = std::numeric_limits<int>::max();
    /// False for "same", and for what is written only as a member of a step, which WriterContext::member describes.
    bool is_offered = true;
};

/// Throws Usage.
const OutputFormat& output_format(std::string_view name);

/// Whether output_format() has it, even if only for the member of a step.
bool can_be_written(std::string_view name);

} // namespace shardscope
