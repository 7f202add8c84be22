#include "core/cli/launch/launch.hpp"

#include <atomic>
#include <csignal>
#include <iostream>
#include <optional>
#include <thread>

#include <semaphore.h>
#include <unistd.h>

namespace shardscope::cli {
namespace {

std::atomic<int> caught_signal = 0;
sem_t wake_up;

void on_signal(int number)
{
    caught_signal = number;
    ::sem_post(&wake_up);
}

/// Turns Ctrl-C, SIGTERM and SIGHUP into a stop request, by way of a thread since a handler may not make one.
/// There may be only one in a process.
class InterruptCatcher {
public:
    InterruptCatcher()
    {
        ::sem_init(&wake_up, 0, 0);
        waiter_ = std::jthread([this] {
            while (::sem_wait(&wake_up) != 0) {
            }
            source_.request_stop();
        });
        for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
            struct sigaction action{};
            ::sigaction(number, nullptr, &action);
            if (action.sa_handler != SIG_IGN) { // as under nohup
                action.sa_handler = on_signal;
                action.sa_flags = SA_RESTART;
                ::sigaction(number, &action, nullptr);
            }
        }
    }
    InterruptCatcher(const InterruptCatcher&) = delete;
    InterruptCatcher& operator=(const InterruptCatcher&) = delete;
    ~InterruptCatcher() { ::sem_post(&wake_up); }

    [[nodiscard]] std::stop_token token() const { return source_.get_token(); }

private:
    std::stop_source source_;
    std::jthread waiter_;
};

} // namespace

int run_process(int argc, char** argv, const Browser& browser)
{
    // Passing `ulimit -f` then fails like a full disk, and the job cleans up.
    std::signal(SIGXFSZ, SIG_IGN);

    std::optional<InterruptCatcher> catcher;
    const Console console{std::cout,
                          std::cerr,
                          ::isatty(STDOUT_FILENO) == 1,
                          ::isatty(STDERR_FILENO) == 1,
                          [&] { return (catcher ? *catcher : catcher.emplace()).token(); },
                          &browser};
    const int status = run_launched({argv + std::min(argc, 1), argv + argc}, console);

    // Only dying of the signal tells a shell to stop the script or loop that started us.
    if (status == exit_cancelled && caught_signal != 0) {
        std::signal(caught_signal, SIG_DFL);
        std::raise(caught_signal);
    }
    return status;
}

} // namespace shardscope::cli
