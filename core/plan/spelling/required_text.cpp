#include "core/plan/spelling/required_text.hpp"

#include "core/model/text.hpp"

#include <algorithm>
#include <cctype>

namespace shardscope {
namespace {

class ExpressionScanner {
public:
    explicit ExpressionScanner(std::string_view expression) : rest_(expression) {}

    std::vector<std::string> scan()
    {
        while (!rest_.empty()) {
            if (!step(next())) {
                return {};
            }
        }
        return close_group();
    }

private:
    struct Group {
        /// The last one is still growing.
        std::vector<std::string> runs{1};
        bool has_alternatives = false;
    };

    char next()
    {
        const char c = rest_.empty() ? '\0' : rest_.front();
        skip(1);
        return c;
    }

    void skip(std::size_t count) { rest_.remove_prefix(std::min(count, rest_.size())); }
    [[nodiscard]] bool is_next(std::string_view any) const { return rest_.substr(0, 1).find_first_of(any) == 0; }
    std::string& run() { return groups_.back().runs.back(); }
    void end_run() { groups_.back().runs.emplace_back(); }

    /// False for syntax that is not followed here.
    bool step(char c)
    {
        switch (c) {
        case '\\': return escape(next());
        case '(': return open_group();
        case ')': return end_group();
        case '[': return skip_class();
        case '|': groups_.back().has_alternatives = true; break;
        case '{': skip(rest_.find_first_not_of("0123456789,")); [[fallthrough]];
        case '*':
        case '+':
        case '?': drop_last_character(); break;
        case '}':
        case '.':
        case '^':
        case '$': break;
        default: run() += c; return true;
        }
        end_run();
        return true;
    }

    bool escape(char c)
    {
        if (std::ispunct(static_cast<unsigned char>(c)) != 0) {
            run() += c;
            return true;
        }
        if (const auto byte = c == 'x' && is_next("01234567") ? from_hex(rest_.substr(0, 2)) : std::nullopt) {
            run() += *byte;
            skip(2);
            return true;
        }
        end_run();
        return std::string_view("dDsSwWbBAz").find(c) != std::string_view::npos;
    }

    void drop_last_character()
    {
        const auto continues = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; };
        std::string& text = run();
        text.erase(std::find_if_not(text.rbegin(), text.rend(), continues).base(), text.end());
        if (!text.empty()) {
            text.pop_back();
        }
    }

    bool skip_class()
    {
        end_run();
        skip(is_next("^") ? 1 : 0);
        do {
            if (rest_.starts_with("[:")) {
                return false;
            }
            skip(is_next("\\") ? 2 : 1);
        } while (!rest_.empty() && !is_next("]"));
        skip(1);
        return true;
    }

    bool open_group()
    {
        if (is_next("?") && !rest_.starts_with("?:")) {
            return false;
        }
        skip(is_next("?") ? 2 : 0);
        groups_.emplace_back();
        return true;
    }

    std::vector<std::string> close_group()
    {
        Group group = std::move(groups_.back());
        groups_.pop_back();
        std::erase(group.runs, "");
        return group.has_alternatives ? std::vector<std::string>() : std::move(group.runs);
    }

    bool end_group()
    {
        if (groups_.size() == 1) {
            return false;
        }
        std::vector<std::string> runs = close_group();
        if (!is_next("*+?{")) {
            std::ranges::move(runs, std::back_inserter(groups_.back().runs));
        }
        end_run();
        return true;
    }

    std::string_view rest_;
    /// Those that are open, starting with the whole expression.
    std::vector<Group> groups_{1};
};

} // namespace

std::vector<std::string> text_required_by(std::string_view expression)
{
    return ExpressionScanner(expression).scan();
}

} // namespace shardscope
