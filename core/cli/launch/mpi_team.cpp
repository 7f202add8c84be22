#include "core/cli/launch/mpi_team.hpp"

#ifdef SHARDSCOPE_MPI
#include "core/model/fail.hpp"

#include <mpi.h>

#include <climits>
#include <thread>

namespace shardscope::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds patience_after_stop{500};
constexpr std::chrono::microseconds time_between_tests{200};

class World final : public MpiTeam {
public:
    World()
    {
        int provided = 0;
        MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
        MPI_Comm_rank(MPI_COMM_WORLD, &member_);
        MPI_Comm_size(MPI_COMM_WORLD, &size_);
    }

    ~World() override
    {
        if (request_ == MPI_REQUEST_NULL) {
            MPI_Finalize();
        }
    }

    [[nodiscard]] int member() const override { return member_; }
    [[nodiscard]] int size() const override { return size_; }
    void give_up_after(std::stop_token stop) override { stop_ = std::move(stop); }

    // The analyser does not know that MPI_Test completes a request.
    // NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)
    std::vector<std::string> exchange(const std::string& message) override
    {
        const int length = static_cast<int>(std::min<std::size_t>(message.size(), INT_MAX));
        std::vector<int> lengths(size_);
        MPI_Iallgather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, MPI_COMM_WORLD, &request_);
        wait();

        std::vector<int> offsets(size_);
        int total = 0;
        for (int i = 0; i < size_; ++i) {
            if (lengths[i] >= INT_MAX - total) {
                fail(ErrorKind::Unsupported, "the messages of the processes pass MPI's limit of 2 GiB");
            }
            offsets[i] = total;
            total += lengths[i];
        }
        std::string all(total, '\0');
        MPI_Iallgatherv(message.data(), length, MPI_CHAR, all.data(), lengths.data(), offsets.data(), MPI_CHAR,
                        MPI_COMM_WORLD, &request_);
        wait();

        std::vector<std::string> messages(size_);
        for (int i = 0; i < size_; ++i) {
            messages[i] = all.substr(offsets[i], lengths[i]);
        }
        return messages;
    }
    // NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

private:
    /// MPI_Wait would spin, on a core that the copy needs. After a throw, MPI is never called again.
    void wait()
    {
        auto unstopped = Clock::now();
        for (int done = 0; MPI_Test(&request_, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;) {
            if (!stop_.stop_requested()) {
                unstopped = Clock::now();
            } else if (Clock::now() - unstopped > patience_after_stop) {
                fail(ErrorKind::Io,
                     "the job was stopped, and another process does not answer; it may have been killed");
            }
            std::this_thread::sleep_for(time_between_tests);
        }
    }

    int member_ = 0;
    int size_ = 1;
    MPI_Request request_ = MPI_REQUEST_NULL;
    std::stop_token stop_;
};

} // namespace
} // namespace shardscope::cli
#endif

std::unique_ptr<shardscope::cli::MpiTeam> shardscope::cli::join_mpi_team()
{
#ifdef SHARDSCOPE_MPI
    return std::make_unique<World>();
#else
    return nullptr;
#endif
}
