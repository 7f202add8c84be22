#include "core/run/engine/active_leaf.hpp"

#include "core/model/damage.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {
namespace {

/// Small enough to stay in cache from the read to the write.
constexpr std::size_t usual_slab_bytes = std::size_t{1} << 20U;
/// A slab that is shared among many shards grows until each gets a run of about this length.
constexpr std::size_t wanted_run_bytes = std::size_t{256} << 10U;
/// One thread takes up to this many slabs in a row, which keeps its reads and writes sequential.
constexpr std::int64_t slabs_per_task = 16;

} // namespace

ActiveLeaf::ActiveLeaf(const WalkContext& context, LeafWalk walk)
    : context_(context), walk_(std::move(walk)), item_bytes_(item_bytes(walk_.type.dtype)),
      whole_(walk_.region.value_or(Box::whole(walk_.type.shape))), elements_left_(whole_.element_count())
{
    guarded([&] {
        const auto& sources = context.sources;
        // Damage that is reported by tensor must be found before the tensor is done.
        reader_.emplace(sources, walk_.type, std::move(walk_.pieces), walk_.on_damage ? nullptr : &context.shared,
                        walk_.region);
        if (walk_.beside) {
            LeafWalk other = whole_leaf(sources[walk_.beside->source]->checkpoint(), *walk_.beside);
            beside_.emplace(sources, std::move(other.type), std::move(other.pieces));
        }
        slab_elements_ = choose_slab_elements();
        const auto slabs = static_cast<std::int64_t>(context.task_bytes / item_bytes_ / slab_elements_);
        task_elements_ = slab_elements_ * std::clamp<std::int64_t>(slabs, 1, slabs_per_task);
        tasks_.emplace(whole_, task_elements_);
    });
}

std::optional<Box> ActiveLeaf::next_task()
{
    if (!tasks_ || whole_.empty()) {
        return std::nullopt;
    }
    const std::int64_t rows = whole_.dimensions() == 0 ? 1 : whole_.shape[0];
    const std::int64_t rows_per_task = std::max<std::int64_t>(task_elements_ / (whole_.element_count() / rows), 1);
    const auto seam = seam_from(next_row_ + rows_per_task);
    if (!seam) {
        return tasks_->next();
    }
    Box band = whole_;
    band.offset[0] = std::exchange(next_row_, std::min(*seam, whole_.end(0)));
    band.shape[0] = next_row_ - band.offset[0];
    return band.empty() ? std::nullopt : std::optional(band);
}

void ActiveLeaf::forecast(const Box& task, ReadForecast& out) const
{
    for (const auto* reader : {&reader_, &beside_}) {
        if (*reader) {
            (*reader)->forecast(task, out);
        }
    }
}

void ActiveLeaf::run(const Box& task, WorkerMemory& memory)
{
    guarded([&] {
        const std::size_t cache_bytes = context_.buffer_bytes / (beside_ ? 2 : 1);
        PieceReader::Cursor cursor(*reader_, memory, cache_bytes);
        std::optional<PieceReader::Cursor> other;
        if (beside_) {
            other.emplace(*beside_, memory, cache_bytes);
        }
        SlabWalker slabs(task, slab_elements_);
        for (auto slab = slabs.next(); slab && !damaged_; slab = slabs.next()) {
            const std::size_t size = slab->element_count() * item_bytes_;
            const auto bytes = walk_.into.empty()
                                   ? memory.slab.take(size)
                                   : walk_.into.subspan(whole_.position_of(slab->offset) * item_bytes_, size);
            cursor.read(*slab, bytes);
            if (other) {
                // A leaf that is read as it is needs no regrouping.
                const auto theirs = memory.regrouped.take(slab->element_count() * beside_->widest_item_bytes());
                other->read(*slab, theirs);
                walk_.compare(*slab, bytes, theirs);
            } else if (walk_.into.empty()) {
                walk_.consume(*slab, bytes, memory);
            }
            context_.workers.advance(bytes.size());
        }
        const bool is_last = elements_left_.fetch_sub(task.element_count()) == task.element_count();
        if (is_last && !damaged_) {
            reader_->finish();
            if (beside_) {
                beside_->finish();
            }
            if (walk_.on_unchecked && reader_->lacked_checksum()) {
                walk_.on_unchecked();
            }
            if (const Surprises met = reader_->take_surprises(); walk_.on_surprises && met != Surprises{}) {
                walk_.on_surprises(met);
            }
        }
    });
}

std::optional<std::int64_t> ActiveLeaf::seam_from(std::int64_t wanted) const
{
    auto seam = reader_->seam_from(wanted);
    while (const auto theirs = beside_ ? beside_->seam_from(seam.value_or(wanted)) : std::nullopt) {
        if (theirs == seam) {
            break;
        }
        seam = reader_->seam_from(*theirs).value_or(*theirs);
    }
    return seam;
}

std::int64_t ActiveLeaf::choose_slab_elements() const
{
    const std::size_t most = context_.buffer_bytes;
    const std::size_t item = std::max(reader_->widest_item_bytes(), beside_ ? beside_->widest_item_bytes() : 1);
    std::size_t slab_bytes = std::min(usual_slab_bytes, most);
    if (whole_.element_count() * item > slab_bytes) {
        const Box first = *SlabWalker(whole_, static_cast<std::int64_t>(slab_bytes / item)).next();
        const std::size_t fan = std::max({reader_->fan_in(first), beside_ ? beside_->fan_in(first) : 1,
                                          walk_.fan_out != nullptr ? walk_.fan_out->overlapping(first).size() : 1});
        slab_bytes = fan > most / wanted_run_bytes ? most : std::max(slab_bytes, fan * wanted_run_bytes);
    }
    return static_cast<std::int64_t>(slab_bytes / item);
}

void ActiveLeaf::guarded(const std::function<void()>& body)
{
    try {
        body();
    } catch (const Error& error) {
        if (!walk_.on_damage || !is_fault_of_data(error)) {
            throw;
        }
        if (!damaged_.exchange(true)) {
            walk_.on_damage(error);
        }
    }
}

} // namespace shardscope
