#pragma once

#include "core/storage/byte_source.hpp"
#include "core/storage/location.hpp"

namespace shardscope::zarr {

/// The keys and values in which zarr arrays lie. Safe to use from several threads at once.
class Store {
public:
    explicit Store(Location folder) : folder_(std::move(folder)) {}
    Store(const Store&) = delete;
    Store& operator=(const Store&) = delete;
    virtual ~Store() = default;

    [[nodiscard]] const Location& folder() const { return folder_; }

    /// Null if there is no such key. Throws if there is, but its value is lost.
    [[nodiscard]] virtual ByteSourcePtr find(const std::string& key) const = 0;

    /// Whether find throws for some key.
    [[nodiscard]] virtual bool has_lost_values() const { return false; }

private:
    Location folder_;
};

using StorePtr = std::shared_ptr<const Store>;

/// A file for each key. Files are looked up late, so `witness` names one that a later save into the folder replaces.
StorePtr open_folder_store(const Location& folder, const Location& witness);

/// TensorStore's OCDBT database, from `folder`/manifest.ocdbt. Reads all of its keys.
StorePtr open_ocdbt_store(const Location& folder);

} // namespace shardscope::zarr
