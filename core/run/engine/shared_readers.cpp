#include "core/run/engine/shared_readers.hpp"

#include <utility>

namespace shardscope {

std::shared_ptr<const TensorReader> SharedReaders::take(const Source& source, LeafRef leaf)
{
    const std::scoped_lock lock(mutex_);
    auto found = readers_.find(leaf);
    if (found == readers_.end()) {
        found = readers_.emplace(leaf, Shared{std::make_shared<const TensorReader>(source, leaf.leaf)}).first;
    }
    ++found->second.users;
    return found->second.reader;
}

void SharedReaders::give_back(LeafRef leaf, std::int64_t elements)
{
    std::unique_lock lock(mutex_);
    Shared& shared = readers_.at(leaf);
    shared.elements_read += elements;
    if (--shared.users == 0 && shared.elements_read >= element_count(shared.reader->type().shape)) {
        const auto done = readers_.extract(leaf);
        lock.unlock();
        done.mapped().reader->finish();
    }
}

void SharedReaders::finish(Workers& workers)
{
    if (readers_.empty()) {
        return;
    }
    workers.run([&]() -> Workers::Task {
        if (readers_.empty()) {
            return {};
        }
        return [reader = readers_.extract(readers_.begin()).mapped().reader](WorkerMemory&) { reader->finish(); };
    });
}

} // namespace shardscope
