#pragma once

#include "core/model/json.hpp"
#include "gui/web/server/http.hpp"
#include "gui/web/workspace.hpp"

#include <nlohmann/json.hpp>

#include <map>

namespace shardscope::web {

/// The members of a JSON object. One that is absent has its default, and one of the wrong kind throws Usage.
class Fields {
public:
    static constexpr std::size_t max_text_bytes = 4096;

    /// `object` must outlive this.
    explicit Fields(const Json& object) : object_(object) {}

    [[nodiscard]] bool has(const char* name) const { return member(name) != nullptr; }
    [[nodiscard]] bool flag(const char* name) const;
    [[nodiscard]] std::string text(const char* name, std::size_t most_bytes = max_text_bytes) const;
    [[nodiscard]] double real(const char* name, double least, double most, double otherwise) const;
    /// With no `otherwise`, it must be there.
    [[nodiscard]] std::int64_t integer(const char* name, std::int64_t least, std::int64_t most,
                                       std::optional<std::int64_t> otherwise = {}) const;
    /// A position among `count` things.
    [[nodiscard]] std::size_t position(const char* name, std::size_t count,
                                       std::optional<std::int64_t> otherwise = {}) const;
    [[nodiscard]] std::vector<std::int64_t> integers(const char* name, std::int64_t least, std::int64_t most) const;
    /// An object whose members are all text.
    [[nodiscard]] std::map<std::string, std::string> texts(const char* name) const;
    [[nodiscard]] Fields object(const char* name) const;

private:
    [[nodiscard]] const Json* member(const char* name) const;

    const Json& object_;
};

/// One request to a JSON route.
struct Call {
    Workspace& workspace;
    const Request& request;
    Fields given;
    /// Keeps the session open for as long as the request lasts.
    mutable std::shared_ptr<ServedSession> held;

    /// By default the first.
    [[nodiscard]] std::size_t checkpoint() const
    {
        return given.position("checkpoint", workspace.sessions().size(), 0);
    }
    /// For work that outlasts the request.
    [[nodiscard]] const std::shared_ptr<ServedSession>& shared_session() const;
    [[nodiscard]] ServedSession& session() const { return *shared_session(); }
    /// The session as it is now. Refuses if `revision` is given and is another, since the page then shows other
    /// choices.
    [[nodiscard]] Snapshot seen() const;
    /// The rows that `filter` and `rank` leave on show.
    [[nodiscard]] ShownRows shown_rows(const Snapshot& state, RowOrder order = {}) const;
    /// The number of the checkpoint for the step at the position `name`. Refuses unless the run is served.
    [[nodiscard]] std::size_t step(const char* name) const;
    /// Answers with the task's number, or refuses if too many run.
    [[nodiscard]] Json start(std::string title, Task::Work task) const;
    [[nodiscard]] Recipe confined(const Recipe& recipe) const { return workspace.confined(recipe, session().opened()); }
    /// By default the root.
    [[nodiscard]] NodeId node() const { return given.position("node", session().outline().size(), root_node); }
    /// From `rank_memory`, which is a size as a person types it.
    [[nodiscard]] std::optional<std::uint64_t> rank_memory_bytes() const;
    /// For reading that stops once the client has gone.
    [[nodiscard]] WorkOptions work() const;
};

struct Route {
    enum class Cost : std::uint8_t { Light, Heavy };

    std::string_view name;
    Json (*answer)(const Call& call) = nullptr;
    /// Only a few heavy ones run at once.
    Cost cost = Cost::Light;
};

} // namespace shardscope::web
