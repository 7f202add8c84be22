#pragma once

#include "core/run/prepared_plan.hpp"

/// What it means to a job that a source or the destination is an address.
namespace shardscope {

/// `recipe`, whose addresses then hold no credential. See with_credential_aside.
Recipe with_credentials_aside(Recipe recipe);

/// The data that a job moves over a network. Headers, companion files and whatever is read twice are not counted.
struct NetworkBytes {
    std::uint64_t down = 0;
    std::uint64_t up = 0;
};

/// `destination` may be empty.
NetworkBytes network_bytes(const PreparedPlan& prepared, const Location& destination = {});

/// summarize(), with " · downloads 4.4 GiB · uploads 2.2 GiB" as far as they apply.
std::string summarize(const PreparedPlan& prepared, const Location& destination);

} // namespace shardscope
