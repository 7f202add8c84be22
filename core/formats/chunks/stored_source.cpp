#include "core/formats/chunks/stored_source.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"

#include <algorithm>
#include <map>
#include <mutex>
#include <shared_mutex>

namespace shardscope {
namespace {

class CheckedChunks {
public:
    /// The leaf and the chunk.
    using Key = std::pair<std::size_t, std::size_t>;

    std::optional<Chunk> find(const Key& key)
    {
        const std::shared_lock lock(mutex_);
        const auto found = chunks_.find(key);
        return found != chunks_.end() ? std::optional(found->second) : std::nullopt;
    }

    void add(const Key& key, const Chunk& chunk)
    {
        constexpr std::size_t most_chunks = 20'000;
        const std::scoped_lock lock(mutex_);
        if (chunks_.size() == most_chunks) {
            chunks_.clear();
        }
        chunks_.emplace(key, chunk);
    }

private:
    std::shared_mutex mutex_;
    std::map<Key, Chunk> chunks_;
};

class StoredSource final : public Source {
public:
    StoredSource(Checkpoint checkpoint, std::vector<SourceBuilder::Locate> locators, std::vector<Message> faults,
                 SourceBuilder::DataCheck data_check)
        : Source(std::move(checkpoint)), locators_(std::move(locators)), faults_(std::move(faults)),
          data_check_(std::move(data_check))
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        if (!locators_.at(leaf)) {
            throw Error(damage_of(checkpoint().leaves[leaf]), ErrorKind::Corrupt);
        }
        StoredTensor stored = locators_[leaf]();
        if (!stored.computer && !stored.remember) {
            stored.open = [this, leaf, open = std::move(stored.open)](std::size_t i) {
                auto known = checked_.find({leaf, i});
                return known ? *std::move(known) : open(i);
            };
            stored.remember = [this, leaf](std::size_t i, const Chunk& chunk) { checked_.add({leaf, i}, chunk); };
        }
        return stored;
    }

    [[nodiscard]] std::vector<Message> file_faults(bool reads_data, const std::function<void()>& poll) const override
    {
        std::vector<Message> faults = faults_;
        if (reads_data && data_check_) {
            std::ranges::move(data_check_(poll), std::back_inserter(faults));
        }
        return faults;
    }

private:
    std::vector<SourceBuilder::Locate> locators_;
    std::vector<Message> faults_;
    SourceBuilder::DataCheck data_check_;
    mutable CheckedChunks checked_;
};

} // namespace

SourceBuilder::SourceBuilder(std::string format, const Location& location)
    : checkpoint_{.format = std::move(format), .location = location.text()}
{
}

void SourceBuilder::add(Leaf leaf, Locate locate)
{
    checkpoint_.leaves.push_back(std::move(leaf));
    locators_.push_back(std::move(locate));
}

void SourceBuilder::add(Leaf leaf, Chunk chunk, bool sequential)
{
    const Shape shape = leaf.type->shape;
    try {
        validate(*leaf.type);
    } catch (const Error& error) {
        fail(error.kind(), "{}: {}: {}", file_name(checkpoint_.location), named(leaf), error);
    }
    if (chunk.strides.empty()) {
        chunk.strides = dense_strides(shape);
    }
    try {
        if (leaf.damage.empty() && element_count(shape) > 0) {
            require_chunk_fits(chunk, shape, item_bytes(leaf.type->dtype));
        }
    } catch (const Error& error) {
        mark_damaged(leaf, damage_from(error));
    }
    add(std::move(leaf),
        [shape, chunk = std::move(chunk), sequential] { return single_chunk(shape, chunk, sequential); });
}

SourcePtr SourceBuilder::build() &&
{
    return std::make_shared<StoredSource>(std::move(checkpoint_), std::move(locators_), std::move(faults_),
                                          std::move(data_check_));
}

} // namespace shardscope
