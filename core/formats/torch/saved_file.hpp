#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/model/dtype.hpp"
#include "core/model/message.hpp"
#include "core/storage/byte_source.hpp"

#include <map>

namespace shardscope {
class ZipArchive;
}

namespace shardscope::torch {

/// The flat memory that tensors are views of.
struct Storage {
    /// Null if the storage is damaged.
    ByteSourcePtr bytes;
    Message damage;
    bool compressed = false;
};

/// How a pickle names a storage.
struct StorageId {
    std::string_view class_name;
    std::string_view key;
    std::string_view device;
    /// Absent for an unknown class.
    std::optional<DType> dtype;
    std::int64_t count = 0;

    /// Nothing for a Persistent that is no storage.
    static std::optional<StorageId> of(pickle::Node persistent);

    /// Needs `dtype`.
    [[nodiscard]] std::uint64_t size_bytes() const { return count * item_bytes(*dtype); }
};

/// The container of a torch.save, in either form: one pickle, and the storages that it refers to.
class SavedFile {
public:
    explicit SavedFile(ByteSourcePtr file);
    SavedFile(const SavedFile&) = delete;
    SavedFile& operator=(const SavedFile&) = delete;

    static bool has_legacy_signature(std::string_view head);

    /// The folder inside `zip` that holds data.pkl, with its slash; nothing if torch did not write the archive.
    static std::optional<std::string> prefix_in(const ZipArchive& zip);

    [[nodiscard]] Message name() const { return file_->name(); }
    [[nodiscard]] pickle::Node root() const { return graph_->root(); }
    [[nodiscard]] std::string_view pickle_bytes() const { return pickle_; }
    [[nodiscard]] bool is_big_endian() const { return big_endian_; }
    [[nodiscard]] bool has_checksums() const { return has_checksums_; }

    /// The same bytes for the same storage. They outlive this.
    Storage storage(pickle::Node persistent);

private:
    void open_zip();
    void open_legacy();
    [[nodiscard]] Storage zip_storage(const StorageId& id) const;

    ByteSourcePtr file_;
    std::string pickle_;
    std::optional<pickle::Graph> graph_;
    /// Null in the legacy form.
    std::shared_ptr<const ZipArchive> zip_;
    std::string prefix_;
    bool big_endian_ = false;
    bool has_checksums_ = false;
    std::map<std::string, Storage, std::less<>> storages_;
};

} // namespace shardscope::torch
