#pragma once

#include "core/model/box.hpp"
#include "core/storage/output_file.hpp"

#include <map>

namespace shardscope::native {

/// Writes an HDF5 file that holds only groups and virtual datasets, from front to back.
///
/// The library takes a tenth of a millisecond or more for each virtual dataset, and copies all of its mappings several
/// times. This writes the structures that the library chooses by default, and so h5py too, as the HDF5 File Format
/// Specification describes them: a superblock of version 0, object headers of version 1, and groups as symbol tables.
class VirtualWriter {
public:
    /// The whole of a dataset in another file, and the box of the virtual dataset that it fills.
    struct Mapping {
        std::string_view file;
        std::string dataset;
        const Box* box;
    };

    explicit VirtualWriter(const Location& file);

    /// `path` starts with a slash, has no NUL, and is not that of another dataset or of a group above one.
    /// `fill` is the element that stands in for a source that cannot be opened; zeros if it is empty.
    void add(std::string path, const TensorType& type, std::string_view fill, std::span<const Mapping> mappings);

    void finish();

private:
    /// An object of the global heap, which holds whatever has no fixed size.
    struct HeapId {
        std::uint64_t collection_address = 0;
        std::uint32_t index = 0;
    };
    struct Link {
        std::string name;
        std::uint64_t address = 0;
    };
    struct Group {
        std::uint64_t address = 0;
        std::uint64_t tree_address = 0;
        std::uint64_t names_address = 0;
    };

    std::uint64_t append(std::string_view bytes);
    void flush();
    HeapId add_to_heap(std::string_view object);
    void close_collection();
    void link(std::string_view path, std::uint64_t address);
    Group write_group(std::vector<Link> links);

    OutputFile file_;
    /// The bytes that end at `end_bytes_` and are not in the file yet.
    std::string buffer_;
    std::uint64_t end_bytes_ = 0;
    /// The objects of the heap's open collection. It will lie at `end_bytes_`, so the datasets that use it wait.
    std::string collection_;
    std::uint32_t collection_objects_ = 0;
    std::vector<std::pair<std::string, std::string>> waiting_headers_;
    /// By the path of each group; that of the root is empty.
    std::map<std::string, std::vector<Link>, std::less<>> groups_;
    std::map<DType, std::string> type_messages_;
};

} // namespace shardscope::native
