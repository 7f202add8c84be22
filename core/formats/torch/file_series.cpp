#include "core/formats/torch/file_series.hpp"

#include "core/storage/files.hpp"
#include "core/storage/look_ahead.hpp"

#include <algorithm>

namespace shardscope::torch {
namespace {

std::unique_ptr<SavedFile> open_saved_file(const Location& file)
{
    const ByteSourcePtr bytes = open_input(file);
    reject_lfs_pointer(*bytes);
    return std::make_unique<SavedFile>(bytes);
}

std::string without_digits(std::string name)
{
    std::erase_if(name, [](char c) { return c >= '0' && c <= '9'; });
    return name;
}

} // namespace

std::unique_ptr<SavedFile> FileSeries::open(const Location& file)
{
    if (file.store().is_distant() && !tried_.contains(file)) {
        open_ahead(file);
    }
    auto ready = ready_.extract(file);
    return ready && ready.mapped() ? std::move(ready.mapped()) : open_saved_file(file);
}

void FileSeries::open_ahead(const Location& file)
{
    constexpr std::size_t most_together = 48;
    const Location folder = folder_of(file);
    const std::vector<std::string> names = list_folder(folder);
    const std::string pattern = without_digits(file.name());
    std::vector<Location> files;
    for (auto name = std::ranges::find(names, file.name()); name != names.end() && files.size() < most_together;
         ++name) {
        if (without_digits(*name) == pattern && tried_.insert(folder / *name).second) {
            files.push_back(folder / *name);
        }
    }
    std::vector<std::unique_ptr<SavedFile>> opened(files.size());
    look_ahead(folder, files.size(), [&](std::size_t i) { opened[i] = open_saved_file(files[i]); });
    for (std::size_t i = 0; i < files.size(); ++i) {
        ready_[files[i]] = std::move(opened[i]);
    }
}

} // namespace shardscope::torch
