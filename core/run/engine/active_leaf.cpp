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
            beside_.emplace(sources, std::move(other.type), std::move(other.pieces), nullptr, walk_.region);
        }
        choose_slabs();
        const auto slabs = static_cast<std::int64_t>(context.task_bytes / item_bytes_ / slab_elements_);
        task_elements_ = slab_elements_ * std::clamp<std::int64_t>(slabs, 1, slabs_per_task);
        cut_into_lanes();
    });
}

void ActiveLeaf::cut_into_lanes()
{
    const auto tasks = static_cast<std::size_t>(whole_.element_count() / task_elements_);
    const std::size_t boxes = walk_.fan_out != nullptr ? walk_.fan_out->boxes().size() : 1;
    const auto lanes = static_cast<std::int64_t>(std::min({context_.lanes, tasks, boxes}));
    if (lanes < 2 || whole_.shape[0] < lanes) {
        lanes_.emplace_back(whole_, task_elements_);
        return;
    }
    for (std::int64_t lane = 0; lane < lanes; ++lane) {
        Box rows = whole_;
        rows.offset[0] += whole_.shape[0] * lane / lanes;
        rows.shape[0] = whole_.offset[0] + whole_.shape[0] * (lane + 1) / lanes - rows.offset[0];
        lanes_.emplace_back(rows, task_elements_);
    }
}

std::optional<Box> ActiveLeaf::next_task()
{
    if (lanes_.empty() || whole_.empty()) {
        return std::nullopt;
    }
    const std::int64_t rows = whole_.dimensions() == 0 ? 1 : whole_.shape[0];
    const std::int64_t rows_per_task = std::max<std::int64_t>(task_elements_ / (whole_.element_count() / rows), 1);
    const auto seam = seam_from(next_row_ + rows_per_task);
    if (!seam) {
        for (; !lanes_.empty(); lanes_.pop_front()) {
            if (auto task = lanes_.front().next()) {
                std::ranges::rotate(lanes_, lanes_.begin() + 1);
                return task;
            }
        }
        return std::nullopt;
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
    context_.gate.admit(memory, task_memory_bytes_);
    guarded([&] {
        PieceReader::Cursor cursor(*reader_, memory, cache_bytes_);
        std::optional<PieceReader::Cursor> other;
        if (beside_) {
            other.emplace(*beside_, memory, cache_bytes_);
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

void ActiveLeaf::choose_slabs()
{
    std::vector<PieceReader*> readers{&*reader_};
    if (beside_) {
        readers.push_back(&*beside_);
    }
    std::size_t item = 1;
    for (const PieceReader* reader : readers) {
        item = std::max(item, reader->widest_item_bytes());
    }
    const std::uint64_t budget = context_.gate.budget_bytes();
    const std::size_t narrow_bytes = std::min<std::uint64_t>(usual_slab_bytes, budget / 3);
    const std::size_t wide_bytes = std::max<std::uint64_t>(narrow_bytes, budget / 12);
    const auto first_slab = [&](std::size_t size_bytes) {
        return SlabWalker(whole_, static_cast<std::int64_t>(size_bytes / item)).next().value_or(whole_);
    };

    std::size_t fan_in = 1;
    std::size_t fan_out = 1;
    if (const Box first = first_slab(narrow_bytes); first != whole_) {
        for (const PieceReader* reader : readers) {
            fan_in = std::max(fan_in, reader->fan_in(first));
        }
        fan_out = walk_.fan_out != nullptr ? walk_.fan_out->overlapping(first).size() : 1;
    }
    const std::size_t fan = std::max(fan_in, fan_out);
    std::size_t slab_bytes =
        fan > wide_bytes / wanted_run_bytes ? wide_bytes : std::max(narrow_bytes, fan * wanted_run_bytes);
    cache_bytes_ = fan_in > 2 * wide_bytes / usual_slab_bytes ? 0 : fan_in * usual_slab_bytes;

    std::size_t slab_buffers = fan_out > 1 ? 2 : 1;
    for (PieceReader* reader : readers) {
        reader->spill_wasteful(first_slab(slab_bytes).shape,
                               {context_.spill_space, wide_bytes, budget / 2 / readers.size()});
        task_memory_bytes_ += cache_bytes_ + reader->decoder_bytes(first_slab(slab_bytes).shape);
        slab_buffers += (reader->is_direct() ? 0 : 2) + (reader == &*reader_ ? 0 : 1);
    }
    if (std::ranges::any_of(readers, &PieceReader::has_spills)) {
        slab_bytes = wide_bytes;
        task_memory_bytes_ += wide_bytes + usual_slab_bytes;
    }
    slab_elements_ = static_cast<std::int64_t>(slab_bytes / item);
    task_memory_bytes_ +=
        std::min<std::uint64_t>(slab_bytes, whole_.element_count() * item) * slab_buffers + usual_slab_bytes / 2;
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
