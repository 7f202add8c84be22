#include "core/formats/native/rank_file_writer.hpp"

#include "core/formats/native/datasets.hpp"
#include "core/formats/native/rank_index.hpp"
#include "core/model/damage.hpp"
#include "core/model/fail.hpp"
#include "core/storage/digest.hpp"
#include "core/storage/files.hpp"

#include <algorithm>
#include <utility>

namespace shardscope::native {

using hdf5::check;
using hdf5::Handle;

namespace {

Handle rank_file_access(bool is_distant)
{
    constexpr hsize_t aligned_from_bytes = hsize_t{64} << 10U;
    constexpr hsize_t page_bytes = 4096;
    Handle access = hdf5::file_access();
    check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V110));
    check(is_distant ? H5Pset_small_data_block_size(access, 0)
                     : H5Pset_alignment(access, aligned_from_bytes, page_bytes));
    return access;
}

/// A dataset whose place in the file is fixed when it is created, and is not written until we write it.
Handle contiguous_unfilled()
{
    Handle creation(H5Pcreate(H5P_DATASET_CREATE));
    check(H5Pset_layout(creation, H5D_CONTIGUOUS));
    check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY));
    check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER));
    check(H5Pset_obj_track_times(creation, false));
    return creation;
}

std::uint64_t offset_of(const Handle& dataset)
{
    const haddr_t offset = H5Dget_offset(dataset);
    if (offset == HADDR_UNDEF) {
        hdf5::fail_library();
    }
    return offset;
}

} // namespace

RankFileWriter::RankFileWriter(Location path, const Checkpoint& checkpoint, std::vector<Slot> slots,
                               const std::function<void()>& poll)
    : path_(std::move(path)), checkpoint_(checkpoint), slots_(std::move(slots)), poll_(poll)
{
    for (const Slot& slot : slots_) {
        missing_bytes_ += size_of(slot);
    }
    if (path_.store().is_distant()) {
        skeleton_.emplace();
    } else {
        open();
    }
}

std::uint64_t RankFileWriter::size_of(const Slot& slot) const
{
    return slot.box->element_count() * item_bytes(checkpoint_.leaves[slot.leaf].type->dtype);
}

Skeleton::Ranges RankFileWriter::data_ranges() const
{
    Skeleton::Ranges ranges;
    for (const Slot& slot : slots_) {
        ranges.emplace(slot.offset_bytes, size_of(slot));
    }
    return ranges;
}

void RankFileWriter::open()
{
    const std::scoped_lock lock(mutex_);
    if (file_) {
        return;
    }
    with_context(path_, [&] {
        if (skeleton_) {
            skeleton_->edit([&](const std::string& path) {
                lay_out(path);
                return data_ranges();
            });
        } else {
            lay_out(local_path(path_, "HDF5"));
        }
    });
    file_.emplace(path_, skeleton_ ? skeleton_->size_bytes() : open_input(path_)->size_bytes());
}

void RankFileWriter::lay_out(const std::string& path)
{
    const auto library = hdf5::lock_library();
    const Handle access = rank_file_access(skeleton_.has_value());
    if (skeleton_) {
        // An upload holds the parts around the skeleton's bytes until the end, so those should lie together.
        constexpr hsize_t bytes_per_dataset = 512;
        hsize_t size_bytes = 4 * bytes_per_dataset;
        for (const Slot& slot : slots_) {
            size_bytes += bytes_per_dataset + 2 * checkpoint_.leaves[slot.leaf].path.size();
        }
        check(H5Pset_meta_block_size(access, size_bytes));
    }
    Handle file(H5Fcreate(path.c_str(), skeleton_ ? H5F_ACC_TRUNC : H5F_ACC_EXCL, H5P_DEFAULT, access));
    {
        DatasetMaker maker;
        const Handle creation = contiguous_unfilled();
        for (Slot& slot : slots_) {
            poll_();
            const Leaf& leaf = checkpoint_.leaves[slot.leaf];
            slot.offset_bytes = offset_of(maker.create(file, shard_dataset_name(leaf.path, *slot.box),
                                                       {leaf.type->dtype, slot.box->shape}, creation));
        }
    }
    file.close();
}

std::uint64_t RankFileWriter::add_index(const std::string& path, std::size_t words) const
{
    const auto library = hdf5::lock_library();
    Handle file(H5Fopen(path.c_str(), H5F_ACC_RDWR, rank_file_access(skeleton_.has_value())));
    const std::uint64_t offset_bytes = offset_of(DatasetMaker().create(
        file, index_dataset_name, {DType::UInt64, {static_cast<std::int64_t>(words)}}, contiguous_unfilled()));
    file.close();
    return offset_bytes;
}

void RankFileWriter::write(std::size_t leaf, std::size_t shard, std::uint64_t offset_bytes,
                           std::span<const std::byte> bytes)
{
    open();
    const auto slot = std::ranges::lower_bound(slots_, std::pair(leaf, shard), {}, [](const Slot& candidate) {
        return std::pair<std::size_t, std::size_t>(candidate.leaf, candidate.shard);
    });
    for (std::size_t done = 0; done < bytes.size(); done += written_block_bytes) {
        const auto block = bytes.subspan(done, std::min(written_block_bytes, bytes.size() - done));
        const Written written{static_cast<std::uint32_t>(slot - slots_.begin()),
                              static_cast<std::uint32_t>(block.size()), offset_bytes + done, digest_of(block)};
        file_->write_at(slot->offset_bytes + written.offset_bytes, block);
        std::unique_lock lock(mutex_);
        written_.push_back(written);
        missing_bytes_ -= block.size();
        if (skeleton_ && missing_bytes_ == 0) {
            lock.unlock();
            finish();
        }
    }
}

std::vector<std::uint64_t> RankFileWriter::take_index()
{
    std::vector<Written> written = std::move(written_);
    std::ranges::sort(written, {}, [](const Written& block) { return std::pair(block.slot, block.offset_bytes); });
    RankIndex index;
    auto next = written.begin();
    for (std::size_t i = 0; i < slots_.size(); ++i) {
        const Slot& slot = slots_[i];
        const Leaf& leaf = checkpoint_.leaves[slot.leaf];
        std::vector<Block> blocks;
        std::uint64_t end_bytes = 0;
        bool tiled = true;
        for (; next != written.end() && next->slot == i; ++next) {
            tiled = tiled && next->offset_bytes == end_bytes;
            end_bytes += next->size_bytes;
            blocks.push_back({end_bytes, next->digest});
        }
        if (!tiled || end_bytes != size_of(slot)) {
            fail(ErrorKind::Conflict, "{} of {} was not written exactly once", describe(*slot.box), named(leaf));
        }
        index.add(slot.leaf, slot.shard, slot.offset_bytes, blocks);
    }
    return index.encode();
}

RankFileInfo RankFileWriter::finish()
{
    if (info_) {
        return *info_;
    }
    open();
    const std::vector<std::uint64_t> words = take_index();
    const auto index = std::as_bytes(std::span(words));
    RankFileInfo info{
        .name = path_.name(), .index_size_bytes = index.size(), .index_digest = digest_text(digest_of(index))};
    with_context(path_, [&] {
        if (skeleton_) {
            skeleton_->edit([&](const std::string& path) {
                Skeleton::Ranges ranges = data_ranges();
                ranges.emplace(info.index_offset_bytes = add_index(path, words.size()), index.size());
                return ranges;
            });
        } else {
            info.index_offset_bytes = add_index(local_path(path_, "HDF5"), words.size());
        }
    });
    file_->write_at(info.index_offset_bytes, index);
    if (skeleton_) {
        skeleton_->write_to(*file_);
    }
    file_->close();
    info.size_bytes = skeleton_ ? std::exchange(*skeleton_, {}).size_bytes() : open_input(path_)->size_bytes();
    return info_.emplace(std::move(info));
}

} // namespace shardscope::native
