#include "core/run/engine/leaf_walk.hpp"

#include "core/model/damage.hpp"
#include "core/model/slabs.hpp"
#include "core/run/engine/piece_reader.hpp"

#include <algorithm>
#include <utility>

namespace shardscope {
namespace {

/// Small enough to stay in cache from the read to the write.
constexpr std::size_t usual_slab_bytes = std::size_t{1} << 20U;
/// A slab that is shared among many shards grows until each gets a run of about this length.
constexpr std::size_t wanted_run_bytes = std::size_t{256} << 10U;
/// One thread takes this many slabs in a row, which keeps its reads and writes sequential.
constexpr std::int64_t slabs_per_task = 16;

/// A tensor that is being read. It is cut into tasks, each a box that one thread walks slab by slab.
class ActiveLeaf {
public:
    ActiveLeaf(Workers& workers, std::span<const Source* const> sources, SharedReaders& shared, LeafWalk walk)
        : workers_(workers), walk_(std::move(walk)), item_bytes_(item_bytes(walk_.type.dtype)),
          whole_(walk_.region.value_or(Box::whole(walk_.type.shape))), elements_left_(whole_.element_count())
    {
        guarded([&] {
            // Damage that is reported by tensor must be found before the tensor is done.
            reader_.emplace(sources, walk_.type, std::move(walk_.pieces), walk_.on_damage ? nullptr : &shared);
            if (walk_.beside) {
                LeafWalk other = whole_leaf(sources[walk_.beside->source]->checkpoint(), *walk_.beside);
                beside_.emplace(sources, std::move(other.type), std::move(other.pieces));
            }
            slab_elements_ = choose_slab_elements();
            tasks_.emplace(whole_, slab_elements_ * slabs_per_task);
        });
    }

    /// The next box to walk, if any is left. Must not be called from two threads at once.
    std::optional<Box> next_task()
    {
        if (!tasks_ || whole_.empty()) {
            return std::nullopt;
        }
        const std::int64_t rows = whole_.dimensions() == 0 ? 1 : whole_.shape[0];
        const std::int64_t rows_per_task =
            std::max<std::int64_t>(slab_elements_ * slabs_per_task / (whole_.element_count() / rows), 1);
        const auto seam = seam_from(next_row_ + rows_per_task);
        if (!seam) {
            return tasks_->next();
        }
        Box band = whole_;
        band.offset[0] = std::exchange(next_row_, std::min(*seam, whole_.end(0)));
        band.shape[0] = next_row_ - band.offset[0];
        return band.empty() ? std::nullopt : std::optional(band);
    }

    void run(const Box& task, WorkerMemory& memory)
    {
        guarded([&] {
            const std::size_t cache_bytes = workers_.buffer_bytes() / (beside_ ? 2 : 1);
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
                workers_.advance(bytes.size());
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

private:
    /// As PieceReader::seam_from, for both tensors.
    [[nodiscard]] std::optional<std::int64_t> seam_from(std::int64_t wanted) const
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

    [[nodiscard]] std::int64_t choose_slab_elements() const
    {
        const std::size_t most = workers_.buffer_bytes();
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

    template <typename Body>
    void guarded(const Body& body)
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

    Workers& workers_;
    LeafWalk walk_;
    std::size_t item_bytes_;
    /// All that is to be read.
    Box whole_;
    std::optional<PieceReader> reader_;
    std::optional<PieceReader> beside_;
    std::int64_t slab_elements_ = 1;
    std::optional<SlabWalker> tasks_;
    std::int64_t next_row_ = whole_.dimensions() == 0 ? 0 : whole_.offset[0];
    std::atomic<std::int64_t> elements_left_;
    std::atomic<bool> damaged_ = false;
};

} // namespace

void walk_leaves(Workers& workers, std::span<const Source* const> sources,
                 const std::function<std::optional<LeafWalk>()>& next)
{
    SharedReaders shared;
    std::shared_ptr<ActiveLeaf> current;
    workers.run([&]() -> Workers::Task {
        while (true) {
            if (auto task = current ? current->next_task() : std::nullopt) {
                return [leaf = current, box = *std::move(task)](WorkerMemory& memory) { leaf->run(box, memory); };
            }
            current.reset();
            auto walk = next();
            if (!walk) {
                return {};
            }
            current = std::make_shared<ActiveLeaf>(workers, sources, shared, *std::move(walk));
        }
    });
    shared.finish(workers);
}

std::vector<const Source*> pointers_to(const std::vector<SourcePtr>& sources)
{
    std::vector<const Source*> pointers(sources.size());
    std::ranges::transform(sources, pointers.begin(), &SourcePtr::get);
    return pointers;
}

LeafWalk whole_leaf(const Checkpoint& checkpoint, LeafRef leaf)
{
    // A leaf whose damage hides its type fails as soon as it is opened.
    const TensorType type = checkpoint.leaves[leaf.leaf].type.value_or(TensorType{});
    const Box whole = Box::whole(type.shape);
    return {type, {{leaf, whole, whole}}};
}

} // namespace shardscope
