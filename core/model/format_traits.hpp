#pragma once

#include "core/model/dtype.hpp"

#include <initializer_list>
#include <span>
#include <string_view>

/// What each format can hold, as plain data, so that the planner and the executor never test a format's name.
/// The rows, and the functions that look them up, are in core/formats/table.cpp.
namespace shardscope {

struct Checkpoint;

class DTypeSet {
public:
    constexpr DTypeSet() = default;
    constexpr DTypeSet(std::initializer_list<DType> dtypes)
    {
        for (const DType dtype : dtypes) {
            bits_ |= bit_of(dtype);
        }
    }

    [[nodiscard]] constexpr DTypeSet with(DTypeSet more) const
    {
        more.bits_ |= bits_;
        return more;
    }

    [[nodiscard]] constexpr bool contains(DType dtype) const { return (bits_ & bit_of(dtype)) != 0; }

private:
    static constexpr std::uint64_t bit_of(DType dtype) { return std::uint64_t{1} << static_cast<unsigned>(dtype); }

    std::uint64_t bits_ = 0;
};

/// A format holds only what its row lists. One that is only read needs no more than its name.
struct FormatTraits {
    struct Values {
        bool plain = false; ///< Null, bools, 64-bit numbers, strings and empty containers.
        bool big_integers = false;
        bool bytes = false;
        bool string_arrays = false;
    };

    enum class Opaque : std::uint8_t { None, PythonObjects, Any };

    enum class Placeholders : std::uint8_t {
        LeftOut,
        NoneInLists, ///< Left out, but None where a list needs the index.
        None,        ///< Restored as None.
        Kept,
    };

    enum class Ranks : std::uint8_t {
        One,     ///< It holds whole tensors only.
        IfAsked, ///< Whole tensors, unless the recipe gives a mesh.
        AsSaved, ///< The source's mesh, unless the recipe gives another.
    };

    /// When the parts of a stored name, between its slashes, must be valid file names.
    enum class FileNames : std::uint8_t { Never, IfNested, Always };

    /// As in Checkpoint::format and Recipe::format.
    std::string_view name;
    /// A sentence on what its checksums, where it has them, leave uncovered.
    std::string_view checksum_caveat;
    /// Whether one checksum covers a whole saved shard, so that all of it is read for any part.
    bool checks_whole_shards = false;

    DTypeSet dtypes;
    /// Whether 4-bit floats are stored in pairs, so that a row must have an even number of them.
    bool packs_float4 = false;
    bool holds_empty_tensors = false;
    bool holds_empty_tree = true;
    Values values;
    /// Whether a number is stored as a tensor with no dimension, and so reads back as one.
    bool stores_numbers_as_tensors = false;
    /// Whether an empty container may read back as one of another kind.
    bool blurs_empty_containers = false;
    Opaque opaque = Opaque::None;
    Placeholders placeholders = Placeholders::LeftOut;

    Ranks ranks = Ranks::One;
    bool holds_per_rank_state = false;
    /// If not empty, the framework that loads it, which cuts only evenly, over all ranks and with no fused parts.
    std::string_view even_cuts_for;
    /// Whether Recipe::max_shard_bytes applies.
    bool divides_by_size = false;

    /// Whether it keeps the containers. If not, it is a flat list of names.
    bool is_nested = false;
    /// Whether a leaf may also be the parent of others, as `w` is of `w/Adam`. For a nested format.
    bool holds_leaves_as_parents = false;
    /// Whether an object of a Python class can be rebuilt from it.
    bool keeps_python_objects = false;
    /// Whether its objects and values are written as pickles.
    bool is_pickled = false;
    /// The most keys in a path, or 0 for any number.
    int max_depth = 0;
    /// What joins a leaf's keys into the name that it is stored under. If empty, the keys stay apart and may be
    /// anything, and the fields below are unused.
    std::string_view separator;
    bool names_hold_nul = false;
    bool names_hold_backslash = true;
    /// Or 0 for any length.
    std::size_t max_name_bytes = 0;
    /// Whether a leaf is a folder of numbered chunks, which the name of another leaf must not reach into.
    bool leaves_are_folders = false;
    FileNames file_names = FileNames::Never;
    /// What no name may be or, where names are file names, start with as its first part.
    std::span<const std::string_view> reserved_names;
    /// What no part of a name may be, where names are file names.
    std::span<const std::string_view> reserved_file_names;

    /// If set, throws what the writer would for the tree as a whole. It touches no file.
    void (*rehearse)(const Checkpoint& target) = nullptr;
};

/// Of a Checkpoint::format. A name that no row has, such as that of a checkpoint in memory, holds nothing.
const FormatTraits& traits_of(std::string_view format);

/// Of a Recipe::format, which is empty for the default. Throws Usage unless the format can be written.
const FormatTraits& output_traits(std::string_view format);

/// The formats that can be written, as they are offered: the default comes first.
std::span<const std::string_view> output_format_names();

} // namespace shardscope
