#include "core/formats/codecs/zarr/ocdbt_format.hpp"
#include "core/formats/codecs/zarr/store.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/files.hpp"
#include "core/storage/look_ahead.hpp"

#include <algorithm>
#include <map>

namespace shardscope::zarr {
namespace {

using ocdbt::Entry;
using ocdbt::Node;

class OcdbtStore final : public Store {
public:
    explicit OcdbtStore(const Location& folder) : Store(folder)
    {
        const ByteSourcePtr manifest = open_input(folder / "manifest.ocdbt");
        reject_lfs_pointer(*manifest);
        add(ocdbt::read_manifest(*manifest, budget_), "", "");
    }

    [[nodiscard]] ByteSourcePtr find(const std::string& key) const override
    {
        const auto found = std::ranges::lower_bound(values_, key, {}, &Entry::key);
        if (found == values_.end() || found->key != key) {
            return nullptr;
        }
        return found->file ? range_of(*found) : owned_bytes(as_message(folder() / key), found->inline_value);
    }

    [[nodiscard]] bool has_lost_values() const override { return has_lost_values_; }

private:
    /// A data file, or why it cannot be read.
    struct File {
        ByteSourcePtr bytes;
        Message fault;
    };

    std::size_t file_named(const std::string& name)
    {
        const auto [found, is_new] = file_positions_.try_emplace(name, files_.size());
        if (is_new) {
            budget_.spend(name.size());
            const Location path = member_path(folder(), name);
            try {
                ByteSourcePtr bytes = open_input(path);
                if (!path.store().is_distant()) { // It would take a round trip for each small file.
                    reject_lfs_pointer(*bytes);
                }
                files_.push_back({.bytes = std::move(bytes)});
            } catch (const Error& error) {
                files_.push_back({.fault = damage_from(error)});
            }
        }
        return found->second;
    }

    [[nodiscard]] bool is_lost(const Entry& entry) const
    {
        const ByteSourcePtr& bytes = files_[*entry.file].bytes;
        return !bytes || entry.offset_bytes > bytes->size_bytes() ||
               entry.size_bytes > bytes->size_bytes() - entry.offset_bytes;
    }

    [[nodiscard]] ByteSourcePtr range_of(const Entry& entry) const
    {
        const File& file = files_[*entry.file];
        require_undamaged(file.fault);
        if (is_lost(entry)) {
            fail(Cause::Truncated, "{} is truncated: it has {} bytes, but {} are needed from byte {}; copy it again",
                 file.bytes->name(), file.bytes->size_bytes(), entry.size_bytes, entry.offset_bytes);
        }
        return byte_range(file.bytes, entry.offset_bytes, entry.size_bytes);
    }

    void require(bool holds) const
    {
        if (!holds) {
            fail(ErrorKind::Corrupt, "{} is corrupt: the nodes of its OCDBT store do not fit together", folder());
        }
    }

    /// Each process that saved has a folder of its own.
    void examine_files_ahead(const Node& node, const std::string& file_prefix) const
    {
        std::vector<Location> files;
        for (std::size_t i = 0; i < node.files.size() && folder().store().is_distant(); ++i) {
            if (!node.files[i].path.empty()) {
                files.push_back(member_path(folder(), file_prefix + node.files[i].path));
            }
        }
        examine_ahead(files);
    }

    /// Heights fall and keys rise, so no node can be visited twice.
    void add(Node node, const std::string& key_prefix, const std::string& file_prefix)
    {
        examine_files_ahead(node, file_prefix);
        for (Entry& entry : node.entries) {
            const ocdbt::DataFile* file = entry.file ? &node.files[*entry.file] : nullptr;
            if (file != nullptr) {
                entry.file = file_named(file_prefix + file->path);
            }
            budget_.spend(key_prefix.size());
            if (node.height == 0 || file == nullptr) {
                entry.key.insert(0, key_prefix);
                require(values_.empty() || values_.back().key < entry.key);
                has_lost_values_ = has_lost_values_ || (entry.file && is_lost(entry));
                values_.push_back(std::move(entry));
                continue;
            }
            Node child = ocdbt::read_node(*range_of(entry), budget_);
            require(child.height == node.height - 1);
            const std::size_t before = values_.size();
            add(std::move(child), key_prefix + entry.key.substr(0, entry.common_length),
                file_prefix + file->path.substr(0, file->base_length));
            require(values_.size() - before == entry.key_count);
        }
    }

    ocdbt::IndexBudget budget_;
    std::map<std::string, std::size_t> file_positions_;
    std::vector<File> files_;
    /// Sorted by their full keys. Entry::file is a position in files_.
    std::vector<Entry> values_;
    bool has_lost_values_ = false;
};

} // namespace

StorePtr open_ocdbt_store(const Location& folder)
{
    return std::make_shared<OcdbtStore>(folder);
}

} // namespace shardscope::zarr
