#pragma once

#include "core/formats/codecs/pickle/pickle.hpp"
#include "core/formats/torch/first_format.hpp"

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
    bool lacks_checksum = false;
    /// 0 if none is recorded.
    std::uint32_t crc = 0;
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

/// The container of a torch.save, in any form: one pickle, and the storages that it refers to.
class SavedFile {
public:
    /// A TorchScript archive has a second pickle, "constants".
    explicit SavedFile(ByteSourcePtr file, std::string_view pickle_name = "data");

    /// Marks a file that is only a pickle, as pickle.dump and numpy.save write one.
    struct Plain {
        std::uint64_t offset_bytes = 0;
        /// Whether the file can only be read from its start, so that the pickle is better held in memory.
        bool is_compressed = false;
    };
    SavedFile(ByteSourcePtr file, Plain plain);

    SavedFile(const SavedFile&) = delete;
    SavedFile& operator=(const SavedFile&) = delete;

    static bool has_legacy_signature(std::string_view head);

    /// The folder inside `zip` that holds data.pkl, with its slash; nothing if torch did not write the archive.
    static std::optional<std::string> prefix_in(const ZipArchive& zip);

    [[nodiscard]] Message name() const { return file_->name(); }
    [[nodiscard]] pickle::Node root() const { return graph_->root(); }
    [[nodiscard]] std::uint64_t pickle_bytes() const { return graph_->size_bytes(); }
    /// The bytes that tell this save from another, which are about those of its pickle.
    [[nodiscard]] const ByteSource& fingerprinted() const { return *fingerprinted_; }
    [[nodiscard]] bool is_plain() const { return is_plain_; }
    [[nodiscard]] bool is_torchscript() const;
    [[nodiscard]] bool is_big_endian() const { return big_endian_; }
    [[nodiscard]] bool has_checksums() const { return has_checksums_; }

    /// Nothing if `node` is no storage.
    std::optional<StorageId> storage_id(pickle::Node node);

    /// The same bytes for the same storage. They outlive this.
    Storage storage(pickle::Node persistent);

    /// In the first format, the tensor that a Persistent stands for; otherwise null.
    [[nodiscard]] const SavedTensor* numbered_tensor(pickle::Node node) const;

private:
    void open_zip(std::string_view pickle_name);
    void open_legacy();
    [[nodiscard]] Storage zip_storage(const StorageId& id) const;
    /// pickle.dump writes each storage as a torch.save of its own. Null if `node` is not such a one.
    SavedFile* embedded_file(pickle::Node node);

    ByteSourcePtr file_;
    ByteSourcePtr fingerprinted_;
    std::optional<pickle::Graph> graph_;
    /// Null in the other forms.
    std::shared_ptr<const ZipArchive> zip_;
    std::string prefix_;
    std::string storage_folder_;
    bool is_plain_ = false;
    bool big_endian_ = false;
    bool has_checksums_ = false;
    std::map<std::string, Storage, std::less<>> storages_;
    FirstFormat first_format_;
    std::map<std::uint32_t, std::unique_ptr<SavedFile>> embedded_;
};

} // namespace shardscope::torch
