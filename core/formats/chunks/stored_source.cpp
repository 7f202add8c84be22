#include "core/formats/chunks/stored_source.hpp"

#include "core/formats/chunks/chunk_read.hpp"
#include "core/model/fail.hpp"

namespace shardscope {
namespace {

class StoredSource final : public Source {
public:
    StoredSource(Checkpoint checkpoint, std::vector<SourceBuilder::Locate> locators, std::vector<std::string> faults)
        : Source(std::move(checkpoint)), locators_(std::move(locators)), faults_(std::move(faults))
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        if (!locators_.at(leaf)) {
            throw Error(ErrorKind::Corrupt, checkpoint().leaves[leaf].damage);
        }
        return locators_[leaf]();
    }

    [[nodiscard]] std::vector<std::string> check_files() const override { return faults_; }

private:
    std::vector<SourceBuilder::Locate> locators_;
    std::vector<std::string> faults_;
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
        fail(error.kind(), "{}: {}: {}", checkpoint_.location, quoted_name(leaf), error);
    }
    if (chunk.strides.empty()) {
        chunk.strides = dense_strides(shape);
    }
    try {
        if (leaf.damage.empty() && element_count(shape) > 0) {
            require_chunk_fits(chunk, shape, item_bytes(leaf.type->dtype));
        }
    } catch (const Error& error) {
        leaf.damage = error.what();
    }
    add(std::move(leaf),
        [shape, chunk = std::move(chunk), sequential] { return single_chunk(shape, chunk, sequential); });
}

SourcePtr SourceBuilder::build() &&
{
    return std::make_shared<StoredSource>(std::move(checkpoint_), std::move(locators_), std::move(faults_));
}

} // namespace shardscope
