#include "gui/desktop/base/background.hpp"

#include "core/storage/remote/waiting.hpp"
#include "core/view/wording.hpp"

#include <QCoreApplication>
#include <QThreadPool>

#include <atomic>
#include <mutex>

namespace shardscope::desktop {
namespace {

/// Requests mostly wait, for a file or for their turn, so there are more threads than cores.
class Pool : public QThreadPool {
public:
    Pool() { setMaxThreadCount(32); }
};

QThreadPool& pool()
{
    static Pool threads;
    return threads;
}

std::atomic<bool>& is_quitting()
{
    static std::atomic<bool> quitting = false;
    return quitting;
}

/// Not an Error, which some work would take for a finding, and remember.
struct GivenUp : std::exception {};

} // namespace

struct LatestRequest::Shared {
    Overlap overlap = Overlap::Wait;
    std::atomic<std::uint64_t> latest = 0;
    std::mutex turn;
};

LatestRequest::LatestRequest(Overlap overlap) : shared_(std::make_shared<Shared>())
{
    shared_->overlap = overlap;
}

LatestRequest::~LatestRequest()
{
    drop();
}

void LatestRequest::drop()
{
    ++shared_->latest;
}

void LatestRequest::post(std::function<Delivery()> work, Failure failed)
{
    pool().start([shared = shared_, ticket = ++shared_->latest, work = std::move(work), failed = std::move(failed)] {
        std::unique_lock turn(shared->turn, std::defer_lock);
        if (shared->overlap == Overlap::Wait) {
            turn.lock();
        }
        if (shared->latest != ticket) {
            return;
        }
        Delivery delivery;
        try {
            const remote::PollScope waits([shared, ticket] {
                if (shared->latest != ticket || is_quitting()) {
                    throw GivenUp();
                }
            });
            delivery = work();
        } catch (const std::exception& error) {
            delivery = [failed, sentence = QString::fromStdString(worded(error, Face::Window))] { failed(sentence); };
        }
        if (shared->latest != ticket) {
            return;
        }
        QMetaObject::invokeMethod(
            QCoreApplication::instance(),
            [shared, ticket, delivery = std::move(delivery)] {
                if (shared->latest == ticket) {
                    delivery();
                }
            },
            Qt::QueuedConnection);
    });
}

void release_in_background(std::shared_ptr<const void> value)
{
    if (value) {
        pool().start([value = std::move(value)]() mutable { value.reset(); });
    }
}

void give_up_waiting()
{
    is_quitting() = true;
}

void finish_background_work()
{
    pool().waitForDone();
}

} // namespace shardscope::desktop
