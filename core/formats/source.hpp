#pragma once

#include "core/model/checkpoint.hpp"

#include <cstddef>
#include <functional>
#include <memory>
#include <span>

namespace shardscope {

struct StoredTensor;

/// An open checkpoint: its metadata, and the way to its data. Safe to use from several threads at once.
class Source {
public:
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    [[nodiscard]] const Checkpoint& checkpoint() const { return checkpoint_; }

    /// Fills `out` with `box` of the leaf at that position, in C order and little-endian. Throws Placeholder for a
    /// Placeholder, Usage for a value or a box that does not fit, and Corrupt for damage.
    void read(std::size_t leaf, const Box& box, std::span<std::byte> out) const;

    /// The tensor at `path`, whole unless `box` is given.
    [[nodiscard]] std::vector<std::byte> read(std::string_view path, const std::optional<Box>& box = {}) const;

    /// For readers to implement: where the bytes of an undamaged leaf with data lie. The result may refer to this.
    [[nodiscard]] virtual StoredTensor stored(std::size_t leaf) const = 0;

    /// Checks what reading every leaf does not, and gives one sentence for each fault.
    [[nodiscard]] virtual std::vector<std::string> check_files() const;

    /// For readers to implement: check_files, with facts. If `reads_data` is set, it also checks large data that no
    /// leaf is read from, and calls `poll`, which may throw, as it goes.
    [[nodiscard]] virtual std::vector<Message> file_faults(bool /*reads_data*/,
                                                           const std::function<void()>& /*poll*/) const
    {
        return {};
    }

protected:
    /// Validates `checkpoint`, naming its location in any error.
    explicit Source(Checkpoint checkpoint);

private:
    Checkpoint checkpoint_;
};

using SourcePtr = std::shared_ptr<const Source>;

} // namespace shardscope
