// A model whose layers make their variables only when they first run, restored from a backbone and a newer head.

#include "core/shardscope.hpp"

#include <iostream>

using namespace shardscope;

namespace {

/// It learns its size from its first input, so it has no variable when the restore is asked for.
class LazyScale {
public:
    LazyScale(Restorer& restorer, std::string name) : restorer_(restorer), name_(std::move(name)) {}
    LazyScale(const LazyScale&) = delete;
    LazyScale& operator=(const LazyScale&) = delete;
    ~LazyScale() { restorer_.forget(name_); }

    std::vector<float> operator()(std::vector<float> input)
    {
        if (weight_.empty()) {
            weight_.resize(input.size());
            restorer_.create({name_, {DType::Float32, {std::ssize(input)}}, std::as_writable_bytes(std::span(weight_))},
                             [&](std::span<std::byte> /*data*/) { weight_.assign(weight_.size(), 1.0F); });
        }
        for (std::size_t i = 0; i < input.size(); ++i) {
            input[i] *= weight_[i];
        }
        return input;
    }

private:
    Restorer& restorer_;
    std::string name_;
    std::vector<float> weight_;
};

void save_examples(const std::filesystem::path& folder)
{
    const std::vector<float> twos{2, 2};
    const std::vector<float> threes{3, 3};
    const TensorType type{DType::Float32, {2}};
    save_checkpoint(CheckpointBuilder()
                        .tensor("body", type, std::as_bytes(std::span(twos)))
                        .tensor("head", type, std::as_bytes(std::span(twos)))
                        .build(),
                    folder / "pretrained", {.overwrite = true});
    save_checkpoint(CheckpointBuilder().tensor("net/head", type, std::as_bytes(std::span(threes))).build(),
                    folder / "tuned", {.overwrite = true});
}

void run(const std::filesystem::path& folder)
{
    Restorer restorer;
    const std::size_t pretrained =
        restorer.restore(open_checkpoint(folder / "pretrained"), {.key_of = without_prefix("net/")});
    const std::size_t tuned = restorer.restore(open_checkpoint(folder / "tuned"));

    LazyScale body(restorer, "net/body");
    LazyScale head(restorer, "net/head");
    const std::vector<float> output = head(body({1, 10}));

    restorer.status(tuned).require_consumed();
    std::cout << "output " << output[0] << " " << output[1] << ", shadowed "
              << restorer.status(pretrained).paths(RestoreStatus::State::Shadowed).at(0) << "\n";
}

} // namespace

int main(int argc, char** argv)
{
    const std::filesystem::path folder = argc > 1 ? argv[1] : "example";
    try {
        save_examples(folder);
        run(folder);
        return 0;
    } catch (const Error& error) {
        std::cerr << error.what() << "\n";
        return 1;
    }
}
