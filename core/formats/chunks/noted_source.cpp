#include "core/formats/chunks/noted_source.hpp"

#include "core/formats/chunks/stored_tensor.hpp"
#include "core/model/damage.hpp"
#include "core/storage/location.hpp"

#include <algorithm>

namespace shardscope {
namespace {

class NotedSource final : public Source {
public:
    NotedSource(Checkpoint noted, SourcePtr inner, std::vector<SourcePtr> parts = {})
        : Source(std::move(noted)), inner_(std::move(inner)), parts_(std::move(parts))
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override { return inner_->stored(leaf); }
    [[nodiscard]] std::vector<Message> file_faults(bool reads_data, const std::function<void()>& poll) const override
    {
        std::vector<Message> faults = inner_->file_faults(reads_data, poll);
        for (const SourcePtr& part : parts_) {
            std::ranges::move(part->file_faults(reads_data, poll), std::back_inserter(faults));
        }
        return faults;
    }

private:
    SourcePtr inner_;
    std::vector<SourcePtr> parts_;
};

} // namespace

SourcePtr with_note(SourcePtr source, Message note, Notice::Level level)
{
    Checkpoint noted = source->checkpoint();
    std::vector<Notice> notices = notices_of(noted);
    notices.insert(notices.begin(), {level, std::move(note)});
    set_notices(noted, std::move(notices));
    return std::make_shared<NotedSource>(std::move(noted), std::move(source));
}

SourcePtr as_if_saved(SourcePtr source)
{
    Checkpoint plain = source->checkpoint();
    plain.computed.reset();
    return std::make_shared<NotedSource>(std::move(plain), std::move(source));
}

SourcePtr with_file_listed(SourcePtr source)
{
    Checkpoint listed = source->checkpoint();
    listed.files = {Location(listed.location).name()};
    return std::make_shared<NotedSource>(std::move(listed), std::move(source));
}

SourcePtr with_checks_of(SourcePtr source, std::vector<SourcePtr> parts)
{
    Checkpoint same = source->checkpoint();
    return std::make_shared<NotedSource>(std::move(same), std::move(source), std::move(parts));
}

} // namespace shardscope
