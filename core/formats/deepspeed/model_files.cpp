#include "core/formats/deepspeed/model_files.hpp"

#include "core/formats/deepspeed/file_set.hpp"
#include "core/model/damage.hpp"
#include "core/storage/archive/zip.hpp"
#include "core/storage/files.hpp"

namespace shardscope::deepspeed {

std::vector<Message> model_file_faults(const Location& folder, const std::function<void()>& poll)
{
    std::vector<Message> faults;
    for (const std::string& name : list_folder(folder)) {
        if (!is_state_file(name) || !name.ends_with("model_states.pt")) {
            continue;
        }
        try {
            const ZipArchive archive(open_input(folder / name));
            for (const ZipArchive::Member& member : archive.members()) {
                poll();
                archive.open(member)->check_whole();
            }
        } catch (const Error& error) {
            faults.push_back(damage_from(error));
        }
    }
    return faults;
}

} // namespace shardscope::deepspeed
