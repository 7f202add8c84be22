#pragma once

#include "core/formats/chunks/data_files.hpp"
#include "core/formats/kit/saved_boxes.hpp"
#include "core/model/message.hpp"

namespace shardscope::dcp {

inline constexpr std::size_t max_nesting = 256;
/// Counts a chunk each time that it is used, since a pickle can share one list between tensors.
inline constexpr std::size_t max_chunks = std::size_t{1} << 25U;

/// Where one torch.save lies.
struct Item {
    DataFiles::Extent extent;
    bool is_stored = false;
    bool is_compressed = false;
};

/// A tensor, or a pickled object.
struct Entry {
    /// The flat name that DCP knows it by.
    std::string name;
    std::string path;
    bool is_tensor = false;
    /// Absent for a dtype that we lack, which is damage.
    std::optional<TensorType> type;
    /// Without the chunks that have no elements and were not stored.
    PieceList pieces;
    /// One for each piece; for an object, just one.
    std::vector<Item> items;
    Message damage;
    /// Of a flattened tensor, if Shapes::True was asked for.
    std::optional<Shape> true_shape;
};

struct Metadata {
    std::vector<Entry> entries;
    /// The paths of the lists that hold entries.
    std::vector<std::string> lists;
    /// One more than the highest rank that a data file is named after.
    int ranks = 1;
    std::vector<std::pair<std::string, Value>> properties;
};

/// Whether a file that starts with `head` is a pickle of DCP's Metadata.
bool has_signature(std::string_view head);

/// The rank in "__3_0.distcp" or "__3.metadata". Throws Unsupported past max_ranks.
std::optional<int> rank_in(std::string_view file_name);

/// Whether Megatron's record of its flattened tensors is read.
enum class Shapes : bool { AsStored, True };

/// The entries come in the order of the saved tree. The data files that they name are added to `files`.
Metadata parse_metadata(std::string_view bytes, DataFiles& files, Shapes shapes = Shapes::AsStored);

} // namespace shardscope::dcp
