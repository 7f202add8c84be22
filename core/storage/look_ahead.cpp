#include "core/storage/look_ahead.hpp"

#include "core/model/damage.hpp"
#include "core/storage/files.hpp"

#include <set>

namespace shardscope {

void look_ahead(const Location& near, std::size_t count, const std::function<void(std::size_t)>& body)
{
    for_each_file(near, near.store().is_distant() ? count : 0, [&](std::size_t i) {
        try {
            body(i);
        } catch (const Error& error) {
            rethrow_unless_bad_data(error);
        }
    });
}

void examine_ahead(std::span<const Location> files)
{
    if (files.empty() || !files.front().store().is_distant()) {
        return;
    }
    // One file of each folder goes first, since its folder's listing may answer for the rest.
    std::set<std::string> folders;
    std::vector<const Location*> first;
    std::vector<const Location*> rest;
    for (const Location& file : files) {
        (folders.insert(file.parent().key()).second ? first : rest).push_back(&file);
    }
    for (const auto* const wave : {&first, &rest}) {
        look_ahead(files.front(), wave->size(), [&](std::size_t i) { is_file(*(*wave)[i]); });
    }
}

} // namespace shardscope
