#pragma once

#include "core/storage/local/system.hpp"

#include <chrono>
#include <optional>
#include <string>

namespace shardscope {

/// A forked copy of this process that answers requests, so that a library that crashes or hangs on a damaged file
/// takes nothing else with it. For one thread at a time.
class ChildProcess {
public:
    using Handler = std::function<std::string(std::string_view request)>;

    /// The child inherits no open file, and only the calling thread: `handler` must need no lock that another
    /// thread may hold now.
    explicit ChildProcess(const Handler& handler);
    ChildProcess(const ChildProcess&) = delete;
    ChildProcess& operator=(const ChildProcess&) = delete;
    ~ChildProcess();

    /// The handler's answer; an Error that it throws is thrown here. Nothing if the child died or was silent for
    /// `patience`, after which this object is of no more use.
    std::optional<std::string> call(std::string_view request, std::chrono::seconds patience);

private:
    Descriptor socket_;
    int pid_ = -1;
};

} // namespace shardscope
