#pragma once

#include "core/storage/store.hpp"

#include <filesystem>
#include <map>

namespace shardscope::test {

/// Files that exist only in memory, under an address such as memory://1. A reader that goes round the Store finds
/// nothing there. Not to be changed while another thread reads.
class MemoryStore final : public Store {
public:
    /// A store that locate() finds, with a copy of the local `folder` at the key `top`.
    static std::shared_ptr<MemoryStore> holding(const std::filesystem::path& folder, const std::string& top);

    void put(const std::string& key, std::string bytes);

    [[nodiscard]] std::string address() const override { return address_; }
    [[nodiscard]] std::optional<StoreEntry> examine(const Location& location) const override;
    [[nodiscard]] std::vector<StoreEntry> list(const Location& folder) const override;
    [[nodiscard]] ByteSourcePtr open(const Location& file, const StoreEntry& entry) const override;

private:
    struct Item {
        StoreEntry entry;
        std::string bytes;
    };

    void add(const std::string& key, StoreEntry::Kind kind, std::string bytes);

    std::string address_;
    std::map<std::string, Item> items_;
    int writes_ = 0;
};

} // namespace shardscope::test
