#pragma once

#include "gui/web/served_session.hpp"

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace shardscope::web {

/// The sessions of a server, by the numbers that requests and addresses give: first those of the command line, and
/// then the steps and joinings that pages have opened. Safe from any thread.
class SessionList {
public:
    /// Beyond these, the ones that hold no choices are closed, to be opened again when they are asked for.
    static constexpr std::size_t max_idle = 4;
    static constexpr std::size_t max_numbers = 4096;

    using Opener = std::function<OpenCheckpointPtr()>;

    /// Only before any is derived.
    void add_named(OpenCheckpointPtr opened);
    /// The number of `location` joined by `merge`, which `open` opens unless it has one. `from` is what led to it.
    std::size_t derive(std::size_t from, const std::string& location, const std::vector<MergeRule>& merge, Opener open);

    [[nodiscard]] std::size_t size() const;
    [[nodiscard]] std::size_t named() const { return named_; }
    /// The named one that led to this.
    [[nodiscard]] std::size_t origin(std::size_t number) const;
    [[nodiscard]] std::string location(std::size_t number) const;
    std::shared_ptr<ServedSession> at(std::size_t number);

private:
    struct Slot {
        std::size_t origin = 0;
        std::string location;
        std::vector<MergeRule> merge;
        Opener open;
        std::shared_ptr<ServedSession> session;
        std::uint64_t last_use = 0;
    };

    void close_idle();

    mutable std::mutex mutex_;
    std::deque<Slot> slots_;
    std::size_t named_ = 0;
    std::uint64_t uses_ = 0;
    /// Held while one is opened, so that many requests cannot open many at once.
    std::mutex opening_;
};

} // namespace shardscope::web
