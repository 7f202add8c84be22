#pragma once

#include "core/storage/byte_source.hpp"

#include <filesystem>

namespace shardscope::zarr {

/// The keys and values in which zarr arrays lie. Safe to use from several threads at once.
class Store {
public:
    explicit Store(std::filesystem::path folder) : folder_(std::move(folder)) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    virtual ~Store() = default;

    [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

    /// Null if there is no such key. Throws if there is, but its value is lost.
    [[nodiscard]] virtual ByteSourcePtr find(const std::string& key) const = 0;

    /// Whether find throws for some key.
    [[nodiscard]] virtual bool has_lost_values() const { return false; }

private:
    std::filesystem::path folder_;
};

using StorePtr = std::shared_ptr<const Store>;

/// A file for each key. Files are looked up late, so `witness` names one that a later save into the folder replaces.
StorePtr open_folder_store(const std::filesystem::path& folder, const std::filesystem::path& witness);

/// TensorStore's OCDBT database, from `folder`/manifest.ocdbt. Reads all of its keys.
StorePtr open_ocdbt_store(const std::filesystem::path& folder);

} // namespace shardscope::zarr
