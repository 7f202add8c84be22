#include "core/formats/hdf5/isolated.hpp"

#include "core/formats/hdf5/library.hpp"
#include "core/model/fail.hpp"
#include "core/model/slabs.hpp"
#include "core/model/text.hpp"

#include <cstring>

namespace shardscope::hdf5 {
namespace {

constexpr std::chrono::seconds patience{60};
constexpr std::size_t max_request_bytes = std::size_t{4} << 20U;

/// A request is words joined by NUL: the file, then "size" NAME or "read" NAME OFFSET SIZE.
class Server {
public:
    std::string answer(std::string_view request)
    {
        const auto words = split(request, '\0');
        open(std::string(words.at(0)), std::string(words.at(2)));
        if (words[1] == "size") {
            return std::to_string(element_count(shape_) * item_bytes_);
        }
        return read(parse_integer(words.at(3)).value(), parse_integer(words.at(4)).value());
    }

private:
    void open(const std::string& file, const std::string& name)
    {
        if (file == file_name_ && name == dataset_name_) {
            return;
        }
        check(H5PLset_loading_state(0)); // A file must not choose a library to load.
        dataset_name_.clear();
        dataset_ = {};
        if (file != file_name_) {
            file_ = Handle(H5Fopen(file.c_str(), H5F_ACC_RDONLY, file_access()));
            file_name_ = file;
        }
        const Handle access(H5Pcreate(H5P_DATASET_ACCESS));
        check(H5Pset_elink_cb(access, [](auto... /*link*/) -> herr_t { return -1; }, nullptr));
        check(H5Pset_chunk_cache(access, 10007, std::size_t{32} << 20U, 1));
        dataset_ = Handle(H5Dopen2(file_, name.c_str(), access));
        const Handle creation(H5Dget_create_plist(dataset_));
        if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0) {
            fail(ErrorKind::Unsupported, "the dataset '{}' keeps its data in other files, which are not followed",
                 name);
        }
        type_ = Handle(H5Dget_type(dataset_));
        item_bytes_ = static_cast<std::int64_t>(H5Tget_size(type_));
        const Handle space(H5Dget_space(dataset_));
        std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
        check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
        shape_.assign(sizes.begin(), sizes.end());
        validate(TensorType{DType::UInt8, shape_});
        dataset_name_ = name;
    }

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

    std::string file_name_;
    std::string dataset_name_;
    Handle file_;
    Handle dataset_;
    Handle type_;
    Shape shape_;
    std::int64_t item_bytes_ = 1;
};

class Dataset final : public ByteSource {
public:
    Dataset(std::shared_ptr<IsolatedReader> reader, std::filesystem::path file, std::string name)
        : reader_(std::move(reader)), file_(std::move(file)), name_(std::move(name)),
          size_bytes_(parse_integer(reader_->ask(file_, fmt::format("size{}{}", '\0', name_))).value_or(0))
    {
    }

    [[nodiscard]] std::string name() const override { return file_; }
    [[nodiscard]] std::uint64_t size_bytes() const override { return size_bytes_; }

    void read_at(std::uint64_t offset_bytes, std::span<std::byte> out) const override
    {
        require_range(offset_bytes, out.size());
        for (std::size_t done = 0; done < out.size(); done += max_request_bytes) {
            const std::size_t size = std::min(max_request_bytes, out.size() - done);
            const std::string bytes =
                reader_->ask(file_, fmt::format("read{0}{1}{0}{2}{0}{3}", '\0', name_, offset_bytes + done, size));
            if (bytes.size() != size) {
                fail(ErrorKind::Corrupt, "{} has changed since the checkpoint was opened; open it again", name());
            }
            std::memcpy(&out[done], bytes.data(), size);
        }
    }

private:
    std::shared_ptr<IsolatedReader> reader_;
    std::filesystem::path file_;
    std::string name_;
    std::uint64_t size_bytes_;
};

} // namespace

ByteSourcePtr IsolatedReader::dataset(const std::filesystem::path& file, const std::string& name)
{
    return std::make_shared<Dataset>(shared_from_this(), file, name);
}

std::string IsolatedReader::ask(const std::filesystem::path& file, std::string_view request)
{
    const std::scoped_lock lock(mutex_);
    if (!child_) {
        // With the library's lock held, the child gets it between calls and with no file open.
        const auto library = lock_library();
        child_ = std::make_unique<ChildProcess>(
            [server = std::make_shared<Server>()](std::string_view text) { return server->answer(text); });
    }
    auto answer = with_context(
        file.string(), [&] { return child_->call(fmt::format("{}{}{}", file.string(), '\0', request), patience); });
    if (!answer) {
        child_.reset();
        fail(ErrorKind::Corrupt, "{} is corrupt: the HDF5 library crashed or hung on it; copy it again", file.string());
    }
    return *std::move(answer);
}

} // namespace shardscope::hdf5
