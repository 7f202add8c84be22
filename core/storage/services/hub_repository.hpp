#pragma once

#include "core/storage/remote/service.hpp"

#include <memory>

namespace shardscope::remote {

/// A model, data set or space on the Hugging Face Hub, at one revision.
struct HubRepository {
    /// "datasets/", "spaces/" or empty.
    std::string kind;
    /// "OWNER/NAME"
    std::string id;
    /// Empty for the main branch.
    std::string revision;

    /// "hf://OWNER/NAME@REVISION"
    [[nodiscard]] std::string address() const;
    [[nodiscard]] bool is_pinned() const;

    /// Asks for the commit that the revision names now.
    [[nodiscard]] HubRepository pinned() const;

    /// Of a repository that is pinned.
    [[nodiscard]] std::shared_ptr<const Service> service() const;
};

} // namespace shardscope::remote
