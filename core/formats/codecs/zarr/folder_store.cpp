#include "core/formats/codecs/zarr/store.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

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

} // namespace

StorePtr open_folder_store(const Location& folder, const Location& witness)
{
    return std::make_shared<FolderStore>(folder, witness);
}

} // namespace shardscope::zarr
