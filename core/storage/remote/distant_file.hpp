#pragma once

#include "core/storage/remote/blocks.hpp"
#include "core/storage/remote/service.hpp"

namespace shardscope::remote {

/// One version of an object. What was not foreseen is fetched when it is read; if it is short, and so probably a
/// header, that is done in whole pages, which are cached.
class DistantFile final : public ByteSource, public std::enable_shared_from_this<DistantFile> {
public:
    DistantFile(std::shared_ptr<const Service> service, Object object, Message name);

    [[nodiscard]] Message name() const override { return name_; }
    [[nodiscard]] std::uint64_t size_bytes() const override { return object_.size_bytes; }
    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override;
    void read_ranges(std::span<const RangeRead> reads) const override;
    void forecast(std::uint64_t offset_bytes, std::uint64_t size_bytes, ReadForecast& out) const override;

    /// One request.
    void fetch(std::uint64_t offset_bytes, std::span<std::byte> out) const;

    /// Only for blocks.cpp, under its lock.
    [[nodiscard]] FileBlocks& blocks() const { return blocks_; }

private:
    void read_unforeseen(std::uint64_t offset_bytes, std::span<std::byte> out) const;

    std::shared_ptr<const Service> service_;
    Object object_;
    Message name_;
    mutable FileBlocks blocks_;
};

} // namespace shardscope::remote
