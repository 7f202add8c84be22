#include "core/formats/codecs/zarr/store.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <map>

namespace shardscope::zarr {
namespace {

class FolderStore final : public Store {
public:
    FolderStore(const Location& folder, const Location& witness)
        : Store(folder.absolute()), witness_(witness.absolute()), seen_(witness_state())
    {
    }

    [[nodiscard]] ByteSourcePtr find(const std::string& key) const override
    {
        const Location path = member_path(folder(), key);
        // Only a certain absence may read as a fill value; open_input reports whatever else is wrong.
        const auto entry = examine(path);
        ByteSourcePtr file = entry ? open_input(path, entry) : nullptr;
        if (witness_state() != seen_) {
            fail_changed(as_message(folder()));
        }
        if (file) {
            reject_lfs_pointer(*file);
        }
        return file;
    }

private:
    [[nodiscard]] std::string witness_state() const { return Fingerprint().add_file(witness_).text(); }

    Location witness_;
    std::string seen_;
};

/// A folder as one listing showed it, so that a later save into it is noticed when a file is read.
class ListedStore final : public Store {
public:
    ListedStore(const Location& folder, const std::vector<StoreEntry>& files) : Store(folder)
    {
        std::vector<std::string> descriptions;
        for (const StoreEntry& file : files) {
            files_.emplace(file.name, file);
            if (file.name.ends_with("/.zarray") || file.name.ends_with("/zarr.json")) {
                descriptions.push_back(file.name);
            }
        }
        // They are about to be read one by one, and then come from the store's cache.
        for_each_file(folder, descriptions.size(), [&](std::size_t i) {
            constexpr std::uint64_t head_bytes = 4096;
            const ByteSourcePtr file = open_input(folder / descriptions[i], files_.at(descriptions[i]));
            std::ignore = file->read_string(0, std::min(head_bytes, file->size_bytes()));
        });
    }

    [[nodiscard]] ByteSourcePtr find(const std::string& key) const override
    {
        const auto file = files_.find(key);
        return file != files_.end() ? open_input(member_path(folder(), key), file->second) : nullptr;
    }

private:
    std::map<std::string, StoreEntry> files_;
};

} // namespace

StorePtr open_folder_store(const Location& folder, const Location& witness)
{
    if (const auto files = folder.store().list_all(folder)) {
        return std::make_shared<ListedStore>(folder, *files);
    }
    return std::make_shared<FolderStore>(folder, witness);
}

} // namespace shardscope::zarr
