#pragma once

#include "core/run/team.hpp"

namespace shardscope::cli {

/// The processes of MPI_COMM_WORLD. Destroying it waits for them all, unless one was given up on.
class MpiTeam : public Team {
public:
    /// Once a stop is requested, exchange() waits only briefly: a launcher asks for one when a process has died, and
    /// kills the rest a second later.
    virtual void give_up_after(std::stop_token stop) = 0;
};

/// Starts MPI, which a process can do only once. Null in a build without MPI.
std::unique_ptr<MpiTeam> join_mpi_team();

} // namespace shardscope::cli
