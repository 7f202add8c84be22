#include "core/formats/codecs/hdf5/isolated.hpp"

#include "core/formats/codecs/hdf5/deflated_chunks.hpp"
#include "core/formats/codecs/hdf5/walk.hpp"
#include "core/model/fail.hpp"
#include "core/model/json.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"
#include "core/storage/files.hpp"
#include "core/storage/local/local_store.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <list>

namespace shardscope::hdf5 {
namespace {

constexpr std::chrono::seconds patience{60};
constexpr std::size_t max_request_bytes = std::size_t{4} << 20U;
constexpr std::size_t min_cache_bytes = std::size_t{1} << 20U;
constexpr std::size_t usual_cache_bytes = std::size_t{64} << 20U;
constexpr std::size_t max_open_datasets = 4;
/// For all the datasets that need more than the usual cache, together.
constexpr std::size_t large_caches_bytes = std::size_t{2} << 30U;

/// Room for one row of chunks, which reads in C order come back to again and again. A filtered chunk that
/// did not stay would be decoded whole for each read.
std::size_t chunk_cache_bytes(hid_t creation, const Shape& shape, std::int64_t item_bytes)
{
    std::vector<hsize_t> chunk(shape.size());
    double row_bytes = 0;
    double most_bytes = usual_cache_bytes;
    if (!shape.empty() && H5Pget_layout(creation) == H5D_CHUNKED) {
        check(H5Pget_chunk(creation, static_cast<int>(chunk.size()), chunk.data()));
        row_bytes = static_cast<double>(item_bytes) * static_cast<double>(chunk[0]);
        double chunk_bytes = row_bytes;
        for (std::size_t d = 1; d < shape.size(); ++d) {
            const auto width = static_cast<double>(std::max<hsize_t>(chunk[d], 1));
            row_bytes *= std::ceil(static_cast<double>(shape[d]) / width) * width;
            chunk_bytes *= width;
        }
        if (H5Pget_nfilters(creation) > 0) {
            most_bytes = std::clamp<double>(chunk_bytes, large_caches_bytes, UINT32_MAX);
        }
    }
    return static_cast<std::size_t>(std::clamp<double>(row_bytes, min_cache_bytes, most_bytes));
}

class OpenDataset {
public:
    OpenDataset(const Input& file, std::string name) : name_(std::move(name))
    {
        const Handle access = local_access(H5P_DATASET_ACCESS);
        dataset_ = Handle(H5Dopen2(file.id(), name_.c_str(), access));
        const Handle creation(H5Dget_create_plist(dataset_));
        require_readable(creation);
        type_ = Handle(H5Dget_type(dataset_));
        item_bytes_ = static_cast<std::int64_t>(H5Tget_size(type_));
        shape_ = shape_of(Handle(H5Dget_space(dataset_)));
        // The cache is sized when a dataset is opened, but its chunks are known only after that.
        dataset_ = {};
        cache_bytes_ = chunk_cache_bytes(creation, shape_, item_bytes_);
        check(H5Pset_chunk_cache(access, 10007, cache_bytes_, 1));
        dataset_ = Handle(H5Dopen2(file.id(), name_.c_str(), access));
    }

    [[nodiscard]] hid_t id() const { return dataset_; }
    [[nodiscard]] std::size_t cache_bytes() const { return cache_bytes_; }
    [[nodiscard]] bool is_large() const { return cache_bytes_ > usual_cache_bytes; }
    [[nodiscard]] const std::string& name() const { return name_; }
    [[nodiscard]] std::int64_t size_bytes() const { return element_count(shape_) * item_bytes_; }

    [[nodiscard]] std::string read(std::int64_t offset_bytes, std::int64_t size_bytes) const
    {
        const std::int64_t begin = offset_bytes / item_bytes_;
        const std::int64_t end = (offset_bytes + size_bytes + item_bytes_ - 1) / item_bytes_;
        std::string bytes((end - begin) * item_bytes_, '\0');
        char* at = bytes.data();
        const Handle space(H5Dget_space(dataset_));
        for (const Box& box : boxes_of_flat_range(shape_, begin, end)) {
            select_box(space, H5S_SELECT_SET, box.offset, box.shape);
            check(H5Dread(dataset_, type_, dataspace(box.shape), space, H5P_DEFAULT, at));
            at += box.element_count() * item_bytes_;
        }
        return bytes.substr(offset_bytes % item_bytes_, size_bytes);
    }

private:
    std::string name_;
    Handle dataset_;
    Handle type_;
    Shape shape_;
    std::int64_t item_bytes_ = 1;
    std::size_t cache_bytes_ = 0;
};

/// A request is words joined by NUL: the file and its extent, then "list", "size" NAME, "chunks" NAME or
/// "read" NAME OFFSET SIZE.
class Server {
public:
    std::string answer(std::string_view request)
    {
        const auto words = split(request, '\0');
        const auto number = [&](std::size_t i) { return parse_integer(words.at(i)).value(); };
        if (!file_ || words.at(0) != file_name_) {
            datasets_.clear();
            file_name_ = words.at(0);
            file_.emplace(file_name_, number(1), number(2));
        }
        if (words.at(3) == "list") {
            return encode(list_file(*file_));
        }
        const OpenDataset& dataset = open(words.at(4));
        if (words[3] != "read") {
            return words[3] == "size" ? std::to_string(dataset.size_bytes()) : list_deflated_chunks(dataset.id());
        }
        std::string bytes = dataset.read(number(5), number(6));
        if (dataset.is_large() && number(5) + number(6) == dataset.size_bytes()) {
            datasets_.pop_front();
        }
        return bytes;
    }

private:
    /// A few stay open, with their caches, since threads take turns with different ones.
    const OpenDataset& open(std::string_view name)
    {
        const auto found = std::ranges::find(datasets_, name, &OpenDataset::name);
        if (found != datasets_.end()) {
            datasets_.splice(datasets_.begin(), datasets_, found);
            return datasets_.front();
        }
        const OpenDataset& opened = datasets_.emplace_front(*file_, std::string(name));
        std::size_t usual = 0;
        std::size_t large_bytes = 0;
        datasets_.remove_if([&](const OpenDataset& dataset) {
            const bool is_over = dataset.is_large() ? (large_bytes += dataset.cache_bytes()) > large_caches_bytes
                                                    : ++usual > max_open_datasets;
            return is_over && &dataset != &opened;
        });
        return opened;
    }

    std::string file_name_;
    std::optional<Input> file_;
    std::list<OpenDataset> datasets_;
};

class Dataset final : public ByteSource {
public:
    Dataset(std::shared_ptr<IsolatedReader> reader, Location file, std::string name, Extent extent,
            ByteSourcePtr witness)
        : reader_(std::move(reader)), file_(std::move(file)), name_(std::move(name)), extent_(extent),
          witness_(std::move(witness)),
          size_bytes_(parse_integer(reader_->ask(file_, extent_, fmt::format("size{}{}", '\0', name_))).value_or(0))
    {
    }

    [[nodiscard]] Message name() const override { return as_message(file_); }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        for (std::size_t done = 0; done < out.size(); done += max_request_bytes) {
            const std::size_t size = std::min(max_request_bytes, out.size() - done);
            const std::string bytes = reader_->ask(
                file_, extent_, fmt::format("read{0}{1}{0}{2}{0}{3}", '\0', name_, offset_bytes + done, size));
            if (bytes.size() != size) {
                fail_changed(name());
            }
            std::memcpy(&out[done], bytes.data(), size);
        }
        if (witness_) {
            static_cast<void>(witness_->read_string(0, 1));
        }
    }

    void check_whole() const override
    {
        if (witness_) {
            witness_->check_whole();
        }
    }

private:
    std::shared_ptr<IsolatedReader> reader_;
    Location file_;
    std::string name_;
    Extent extent_;
    ByteSourcePtr witness_;
    std::uint64_t size_bytes_;
};

} // namespace

ByteSourcePtr IsolatedReader::dataset(const Location& file, const std::string& name, Extent extent,
                                      ByteSourcePtr witness)
{
    return std::make_shared<Dataset>(shared_from_this(), file, name, extent, std::move(witness));
}

std::string IsolatedReader::deflated_chunks(const Location& file, const std::string& name, Extent extent)
{
    return ask(file, extent, fmt::format("chunks{}{}", '\0', name));
}

Listing IsolatedReader::list(const Location& file, Extent extent)
{
    const std::string answer = ask(file, extent, "list");
    Listing listing;
    interpret_json(file, [&] { listing = decode_listing(answer); });
    return listing;
}

void IsolatedReader::rest()
{
    const std::scoped_lock lock(mutex_);
    child_.reset();
}

std::string IsolatedReader::path_for_child(const Location& file)
{
    return is_local(file) ? (working_folder_ / file.key()).key()
                          : copies_.try_emplace(file, *open_input(file)).first->second.path();
}

std::string IsolatedReader::ask(const Location& file, Extent extent, std::string_view request)
{
    const std::scoped_lock lock(mutex_);
    if (!child_) {
        // With the library's lock held, the child gets it between calls and with no file open.
        const auto library = lock_library();
        child_ = std::make_unique<ChildProcess>(
            [server = std::make_shared<Server>()](std::string_view text) { return server->answer(text); });
    }
    const std::string message = fmt::format("{1}{0}{2}{0}{3}{0}{4}", '\0', path_for_child(file), extent.offset_bytes,
                                            extent.size_bytes, request);
    auto answer = with_context(file, [&] { return child_->call(message, patience); });
    if (!answer) {
        child_.reset();
        fail(ErrorKind::Corrupt, "{} is corrupt: the HDF5 library crashed or hung on it; copy it again", file);
    }
    return *std::move(answer);
}

} // namespace shardscope::hdf5
