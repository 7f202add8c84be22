#include "core/formats/codecs/zarr/store.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/input_file.hpp"

namespace shardscope::zarr {
namespace {

namespace fs = std::filesystem;

class FolderStore final : public Store {
public:
    FolderStore(const fs::path& folder, const fs::path& witness)
        : Store(fs::absolute(folder)), witness_(fs::absolute(witness)), seen_(witness_state())
    {
    }

    [[nodiscard]] ByteSourcePtr find(const std::string& key) const override
    {
        const fs::path path = member_path(folder(), key);
        // Only a certain absence may read as a fill value; open_input reports whatever else is wrong.
        std::error_code error;
        ByteSourcePtr file =
            fs::symlink_status(path, error).type() == fs::file_type::not_found ? nullptr : open_input(path);
        if (witness_state() != seen_) {
            fail(ErrorKind::Corrupt, "{} has changed since the checkpoint was opened; open it again",
                 folder().string());
        }
        if (file) {
            reject_lfs_pointer(*file);
        }
        return file;
    }

private:
    [[nodiscard]] std::string witness_state() const { return Fingerprint().add_file(witness_).text(); }

    fs::path witness_;
    std::string seen_;
};

} // namespace

StorePtr open_folder_store(const fs::path& folder, const fs::path& witness)
{
    return std::make_shared<FolderStore>(folder, witness);
}

} // namespace shardscope::zarr
