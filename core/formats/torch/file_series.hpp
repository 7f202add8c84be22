#pragma once

#include "core/formats/torch/saved_file.hpp"
#include "core/storage/location.hpp"

#include <map>
#include <set>

namespace shardscope::torch {

/// Opens the torch.save files of a checkpoint, which come in series whose names differ only in their numbers. In a
/// distant store the next ones of a series are opened together with the one that is asked for.
class FileSeries {
public:
    std::unique_ptr<SavedFile> open(const Location& file);

private:
    void open_ahead(const Location& file);

    std::set<Location> tried_;
    std::map<Location, std::unique_ptr<SavedFile>> ready_;
};

} // namespace shardscope::torch
