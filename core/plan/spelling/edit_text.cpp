#include "core/plan/spelling/edit_text.hpp"

#include "core/model/fail.hpp"
#include "core/model/keyword.hpp"
#include "core/model/text.hpp"
#include "core/plan/spelling/renamer.hpp"
#include "core/plan/spelling/rule_text.hpp"

#include <algorithm>
#include <array>

namespace shardscope {
namespace {

struct Spelling {
    std::string_view name;
    std::string_view example;
};

constexpr auto spellings = std::to_array<Spelling>({
    {"rename", R"('^module\.(.*)=\1')"},
    {"transpose", "'*kernel=1,0'"},
    {"reshape", "'*kernel=768,-1'"},
    {"resize", "'*embeddings.weight=32064,-' or '*embeddings.weight=like'"},
    {"split", "'qkv=0:q,k,v' or 'qkv=0:q@512,k@128,v@128'"},
    {"concat", "'qkv=0:q,k,v'"},
    {"unstack", "'layers=0:layers.{}'"},
    {"stack", "'layers=0:layers.{}'"},
    {"drop", "'^optimizer'"},
    {"copy", "'embed.weight=head.weight'"},
    {"tie", "'head.weight=embed.weight'"},
});

class Parser {
public:
    explicit Parser(const Edit& edit) : edit_(edit), example_(spellings[static_cast<std::size_t>(edit.kind)].example) {}

    EditTerms parse()
    {
        using enum Edit::Kind;
        if (edit_.kind == Drop) {
            require(!edit_.text.empty());
            static_cast<void>(Renamer(edit_.text, ""));
            return {.subject = edit_.text};
        }
        const auto [subject, setting] = split_rule(edit_.text, example_);
        terms_.subject = subject;
        if (edit_.kind == Rename) {
            terms_.names = {edit_.text.substr(subject.size() + 1)};
            static_cast<void>(Renamer(subject, terms_.names.front()));
        } else if (edit_.kind == Copy || edit_.kind == Tie) {
            require(!setting.empty() && setting != subject);
            terms_.names = {std::string(setting)};
        } else if (edit_.kind == Resize && keyword_of(setting) == "like") {
            terms_.to_like = true;
        } else if (edit_.kind == Transpose || edit_.kind == Reshape || edit_.kind == Resize) {
            refuse_digit_groups(setting);
            parse_numbers(setting);
        } else {
            parse_parts(setting);
        }
        return terms_;
    }

private:
    void require(bool holds) const
    {
        if (!holds) {
            fail(ErrorKind::Usage, "'{}' is not such a rule; write it like {}", edit_.text, example_);
        }
    }

    [[nodiscard]] std::int64_t size_from(std::string_view text) const
    {
        const std::int64_t size = parse_integer(text).value_or(-1);
        require(size >= 0 && size <= max_tensor_bytes);
        return size;
    }

    void parse_numbers(std::string_view setting)
    {
        for (const std::string_view number : setting.empty() && edit_.kind == Edit::Kind::Reshape
                                                 ? std::vector<std::string_view>{}
                                                 : split(setting, ',')) {
            terms_.numbers.push_back(trim(number) == "-" || trim(number) == "-1" ? -1 : size_from(number));
        }
        require(terms_.numbers.size() <= max_dimensions &&
                (edit_.kind != Edit::Kind::Reshape || std::ranges::count(terms_.numbers, -1) <= 1));
        for (std::int64_t axis = 0; edit_.kind == Edit::Kind::Transpose && axis < std::ssize(terms_.numbers); ++axis) {
            require(std::ranges::count(terms_.numbers, axis) == 1);
        }
    }

    void parse_parts(std::string_view setting)
    {
        constexpr std::size_t most_parts = 4096;
        const auto colon = setting.find(':');
        require(colon != std::string_view::npos && !terms_.subject.empty());
        terms_.dimension = size_from(setting.substr(0, colon));
        for (const std::string_view part : split(setting.substr(colon + 1), ',')) {
            const auto at = edit_.kind == Edit::Kind::Split ? part.find('@') : std::string_view::npos;
            const std::string name(trim(part.substr(0, at)));
            require(!name.empty() && std::ranges::count(terms_.names, name) == 0 && terms_.names.size() < most_parts);
            terms_.names.push_back(name);
            terms_.numbers.push_back(at == std::string_view::npos ? -1 : size_from(part.substr(at + 1)));
            require((terms_.numbers.back() < 0) == (terms_.numbers.front() < 0));
        }
        const bool is_numbered = edit_.kind == Edit::Kind::Stack || edit_.kind == Edit::Kind::Unstack;
        require(is_numbered ? terms_.names.size() == 1 && terms_.names.front().find("{}") != std::string::npos
                            : terms_.names.size() > 1);
    }

    const Edit& edit_;
    std::string_view example_;
    EditTerms terms_;
};

} // namespace

std::string_view name_of(Edit::Kind kind)
{
    return spellings[static_cast<std::size_t>(kind)].name;
}

EditTerms parse_edit(const Edit& edit)
{
    return Parser(edit).parse();
}

Message mention_of(const Edit& edit)
{
    return say("{} '{}'", option_name(std::string(name_of(edit.kind))), edit.text);
}

} // namespace shardscope
