#include "core/formats/chunks/noted_source.hpp"

#include "core/formats/chunks/stored_tensor.hpp"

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
    [[nodiscard]] std::vector<std::string> check_files() const override
    {
        std::vector<std::string> faults = inner_->check_files();
        for (const SourcePtr& part : parts_) {
            std::ranges::move(part->check_files(), std::back_inserter(faults));
        }
        return faults;
    }

private:
    SourcePtr inner_;
    std::vector<SourcePtr> parts_;
};

} // namespace

SourcePtr with_note(SourcePtr source, std::string note)
{
    Checkpoint noted = source->checkpoint();
    noted.notes.insert(noted.notes.begin(), std::move(note));
    return std::make_shared<NotedSource>(std::move(noted), std::move(source));
}

SourcePtr with_checks_of(SourcePtr source, std::vector<SourcePtr> parts)
{
    Checkpoint same = source->checkpoint();
    return std::make_shared<NotedSource>(std::move(same), std::move(source), std::move(parts));
}

} // namespace shardscope
