#include "core/python/bindings.hpp"

#include <atomic>
#include <future>

namespace shardscope::python {

void run_interruptibly(const Work& work, const std::function<void(const WorkOptions&)>& body)
{
    std::stop_source stop;
    std::atomic<std::uint64_t> done_bytes = 0;
    std::atomic<std::uint64_t> total_bytes = 0;
    WorkOptions options{.threads = work.threads,
                        .on_progress =
                            [&](const Progress& now) {
                                total_bytes = now.total_bytes;
                                done_bytes = now.done_bytes;
                            },
                        .stop = stop.get_token()};
    options.memory_bytes = work.memory_bytes.value_or(options.memory_bytes);

    std::future<void> result = std::async(std::launch::async, [&] { body(options); });
    const auto is_done = [&] {
        const nb::gil_scoped_release release;
        return result.wait_for(std::chrono::milliseconds(50)) == std::future_status::ready;
    };
    const auto report = [&] {
        if (!work.progress.is_none()) {
            work.progress(done_bytes.load(), total_bytes.load());
        }
    };
    try {
        while (!is_done()) {
            if (PyErr_CheckSignals() != 0) {
                throw nb::python_error();
            }
            report();
        }
    } catch (...) {
        stop.request_stop();
        const nb::gil_scoped_release release;
        result.wait();
        throw;
    }
    result.get();
    report();
}

} // namespace shardscope::python
