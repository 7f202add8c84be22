#include "core/formats/chunks/stored_tensor.hpp"
#include "core/formats/memory_source.hpp"
#include "core/formats/open.hpp"
#include "core/model/fail.hpp"
#include "core/plan/planner.hpp"
#include "core/run/team.hpp"
#include "core/run/write/shares.hpp"
#include "core/storage/output_file.hpp"
#include "tests/support/file_hook.hpp"
#include "tests/support/files.hpp"
#include "tests/support/suite.hpp"
#include "tests/support/tensors.hpp"

#include <barrier>
#include <numeric>
#include <random>
#include <thread>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

struct Meeting {
    explicit Meeting(int size) : barrier(size), messages(size) {}

    std::barrier<> barrier;
    Words messages;
    std::atomic<bool> broken = false;
};

class ThreadTeam final : public Team {
public:
    ThreadTeam(Meeting& meeting, int member) : meeting_(meeting), member_(member) {}

    [[nodiscard]] int member() const override { return member_; }
    [[nodiscard]] int size() const override { return static_cast<int>(meeting_.messages.size()); }

    Words exchange(const std::string& message) override
    {
        if (exchanges_left-- == 0) {
            meeting_.broken = true;
            throw Error(ErrorKind::Io, "a process died");
        }
        meeting_.messages[member_] = message;
        meeting_.barrier.arrive_and_wait();
        if (meeting_.broken) {
            throw Error(ErrorKind::Io, "a process died");
        }
        Words all = meeting_.messages;
        meeting_.barrier.arrive_and_wait();
        return all;
    }

    /// Until this member dies.
    int exchanges_left = -1;

private:
    Meeting& meeting_;
    int member_;
};

/// Gives each member's failure, or "".
Words on_threads(int size, const std::function<void(ThreadTeam&)>& body)
{
    Meeting meeting(size);
    Words failures(size);
    std::vector<std::jthread> threads;
    threads.reserve(size);
    for (int member = 0; member < size; ++member) {
        threads.emplace_back([&, member] {
            ThreadTeam team(meeting, member);
            try {
                body(team);
            } catch (const std::exception& error) {
                failures[member] = error.what();
            }
            meeting.barrier.arrive_and_drop();
        });
    }
    threads.clear();
    return failures;
}

/// A source of which only the chunks of some ranks can be opened. Chunk i of each leaf must be that of rank i.
class OwnChunks final : public Source {
public:
    OwnChunks(SourcePtr whole, std::vector<int> owners, int member)
        : Source(whole->checkpoint()), whole_(std::move(whole)), owners_(std::move(owners)), member_(member)
    {
    }

    [[nodiscard]] StoredTensor stored(std::size_t leaf) const override
    {
        StoredTensor tensor = whole_->stored(leaf);
        tensor.open = [this, open = tensor.open](std::size_t i) {
            if (owners_[i] != member_) {
                fail(ErrorKind::Usage, "member {} has no shard {}", member_, i);
            }
            return open(i);
        };
        return tensor;
    }

private:
    SourcePtr whole_;
    std::vector<int> owners_;
    int member_;
};

class TeamTest : public QObject {
    Q_OBJECT

    const std::vector<std::byte> big_ = noise(std::size_t{600} * 720 * 4, 1);
    const std::vector<std::byte> cube_ = noise(std::size_t{6} * 12 * 10 * 2, 2);
    const std::vector<std::byte> scalar_ = noise(4, 3);
    const SourcePtr sample_ = CheckpointBuilder()
                                  .tensor("big", {DType::Float32, {600, 720}}, big_)
                                  .tensor("cube", {DType::Int16, {6, 12, 10}}, cube_)
                                  .tensor("none", {DType::Int16, {0, 3}}, {})
                                  .tensor("scalar", {DType::Int32, {}}, scalar_)
                                  .build();
    const JobOptions verified_{.work = {.memory_bytes = 1U << 20U}, .verify = true};
    const JobOptions overwrite_{.overwrite = true};

    static Plan plan_of(const SourcePtr& source, const Words& words)
    {
        return make_plan(source->checkpoint(), recipe_of(words));
    }

    /// Three members must write what one does, and give its warnings.
    void compareWithOneProcess(const SourcePtr& source, const Words& words, std::size_t extra_warnings = 0)
    {
        const Scratch scratch;
        const Plan plan = plan_of(source, words);
        const JobResult alone = run_job(plan, {source}, scratch / "one/x");
        std::vector<Words> warnings(3);
        QCOMPARE(on_threads(3,
                            [&](Team& team) {
                                warnings[team.member()] =
                                    run_job_together(team, plan, {source}, scratch / "three/x", verified_).warnings;
                            }),
                 Words(3));
        QCOMPARE(names_in(scratch / "three"), Words{"x"});
        for (Words& given : warnings) {
            QCOMPARE(given.size(), alone.warnings.size() + extra_warnings);
            given.resize(alone.warnings.size());
            QCOMPARE(given, alone.warnings);
        }
        const SourcePtr expected = open_checkpoint(scratch / "one/x");
        const SourcePtr found = open_checkpoint(scratch / "three/x");
        QCOMPARE(found->checkpoint().leaves.size(), expected->checkpoint().leaves.size());
        QCOMPARE(found->check_files(), Words{});
        for (const Leaf& leaf : expected->checkpoint().leaves) {
            QVERIFY2(!leaf.has_data() || found->read(leaf.path) == expected->read(leaf.path), leaf.path.c_str());
        }
    }

private slots:
    void rowsToColumnsShareTheChecksums()
    {
        constexpr int members = 6;
        const TensorType type{DType::Float32, {240, 3072}};
        const auto data = noise(type.size_bytes());
        for (const std::string format : {"hdf5", "dcp"}) {
            const Scratch scratch;
            const SourcePtr rows = run_recipe(CheckpointBuilder().tensor("w", type, data).build(), scratch / "rows",
                                              {"--to", format, "--ranks", "4"});
            const Plan plan = plan_of(rows, {"--ranks", std::to_string(members), "--shard", "w=-,ranks"});
            const auto run_to = [&](const char* name) {
                return on_threads(members, [&](Team& team) {
                    const SourcePtr own = open_checkpoint(scratch / "rows");
                    run_job_together(team, make_plan(own->checkpoint(), plan.recipe), {own}, scratch / name);
                });
            };
            std::atomic<std::uint64_t> read_bytes = 0;
            {
                const ScopedFileHook hook([&](FileOperation operation, const fs::path&, std::uint64_t size) {
                    read_bytes += operation == FileOperation::Read ? size : 0;
                    return 0;
                });
                QCOMPARE(run_to("columns"), Words(members));
            }
            QVERIFY2(read_bytes < type.size_bytes() * 23 / 10, std::to_string(read_bytes).c_str());
            QVERIFY(open_checkpoint(scratch / "columns")->read("w") == data);

            for (const std::string& name : names_in(scratch / "rows")) {
                if (const fs::path file = scratch / "rows" / name; fs::file_size(file) > type.size_bytes() / 4) {
                    flip_bit(file, type.size_bytes() / 8);
                    for (const std::string& failure : run_to("damaged")) {
                        QVERIFY2(failure.find("checksum") != std::string::npos, (name + ": " + failure).c_str());
                    }
                    QVERIFY(!fs::exists(scratch / "damaged"));
                    flip_bit(file, type.size_bytes() / 8);
                }
            }
        }
    }

    void filesAreDividedInRunsOfNearlyEqualBytes()
    {
        std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
        for (int round = 0; round < 200; ++round) {
            std::vector<std::uint64_t> sizes(1 + random() % 40);
            std::ranges::generate(sizes, [&] { return random() % 3 == 0 ? 0 : random() % 1000; });
            const int members = 1 + static_cast<int>(random() % 8);
            const std::vector<int> owners = divide_by_bytes(sizes, members);
            QVERIFY(std::ranges::is_sorted(owners) && owners.back() < members);
            std::vector<std::uint64_t> loads(members);
            for (std::size_t i = 0; i < sizes.size(); ++i) {
                loads[owners[i]] += sizes[i];
            }
            QVERIFY(std::ranges::max(loads) <=
                    std::reduce(sizes.begin(), sizes.end()) / members + 1 + std::ranges::max(sizes));
        }
    }

    void neighbouringBoxesAreJoined()
    {
        const std::vector<Box> grid{
            {{0, 0}, {2, 3}}, {{0, 3}, {2, 3}}, {{2, 0}, {2, 3}}, {{2, 3}, {2, 3}}, {{4, 0}, {2, 3}}};
        const auto joined = join_boxes(grid, std::vector<std::size_t>{0, 1, 2, 3, 4});
        QCOMPARE(joined.size(), 2U);
        QCOMPARE(describe(joined[1].box), "[0:4, 0:6]");
        QCOMPARE(joined[1].parts, (std::vector<std::size_t>{0, 1, 2, 3}));
        QCOMPARE(join_boxes(grid, std::vector<std::size_t>{0, 3}).size(), 2U);
    }

    void everyFormatEqualsThatOfOneProcess()
    {
        for (const std::string format : {"hdf5", "dcp"}) {
            compareWithOneProcess(sample_, {"--to", format, "--ranks", "7"});
            compareWithOneProcess(sample_, {"--to", format, "--mesh", "a=2,b=4", "--shard", "*=a,b"});
        }
        compareWithOneProcess(sample_, {"--to", "orbax", "--skip", "none", "--ranks", "6"});
        compareWithOneProcess(sample_, {"--to", "safetensors", "--max-shard-size", "1000"});
        for (const std::string format : {"safetensors", "torch", "npz"}) {
            compareWithOneProcess(sample_, {"--to", format}, 1);
        }
    }

    void regionsFollowTransposesReshapesAndCasts()
    {
        for (const std::string axes : {"*=a,b", "*=-,a+b", "*=b"}) {
            for (Words words : {Words{"--transpose", "big=1,0", "--transpose", "cube=2,0,1"},
                                Words{"--reshape", "big=1080,400", "--reshape", "cube=9,16,5"},
                                Words{"--transpose", "big=1,0", "--reshape", "big=400,1080", "--cast", "big=float16"},
                                Words{"--cast", "big=float16"}}) {
                words.insert(words.end(), {"--mesh", "a=2,b=4", "--shard", axes});
                compareWithOneProcess(sample_, words);
            }
        }
    }

    void regionsOfCompressedSourcesAreRead()
    {
        for (const std::string name : {"numpy/npz-compressed/arrays.npz", "dcp/zstd/ckpt", "orbax/ocdbt/ckpt"}) {
            const SourcePtr source = open_checkpoint(project_file("tests/fixtures/" + name));
            compareWithOneProcess(source, {"--ranks", "5", "--shard", "*=ranks"});
        }
    }

    void ownersReadOnlyTheirOwnShards()
    {
        const Scratch scratch;
        const SourcePtr saved = run_recipe(sample_, scratch / "saved", {"--mesh", "a=2,b=2", "--shard", "*=a,b"});
        const std::vector owners{2, 0, 0, 1};
        for (const std::string format : {"hdf5", "dcp"}) {
            const Plan plan = plan_of(saved, {"--to", format});
            QCOMPARE(on_threads(4,
                                [&](Team& team) {
                                    run_job_together(team, plan,
                                                     {std::make_shared<OwnChunks>(saved, owners, team.member())},
                                                     scratch / format, verified_, owners);
                                }),
                     Words(4));
            QVERIFY(open_checkpoint(scratch / format)->read("big") == big_);
            QVERIFY(open_checkpoint(scratch / format)->read("scalar") == scalar_);
        }
    }

    void membersThatDisagreeAreRefused()
    {
        const Scratch scratch;
        const Plan plan = plan_of(sample_, {"--ranks", "3"});
        const Plan other = plan_of(sample_, {"--ranks", "4"});
        QCOMPARE(on_threads(2,
                            [&](Team& team) {
                                run_job_together(team, team.member() == 0 ? plan : other, {sample_}, scratch / "x");
                            }),
                 Words(2, "process 1 has another plan than process 0; give every process the same"));
        const Scratch elsewhere;
        QCOMPARE(on_threads(2,
                            [&](Team& team) {
                                run_job_together(team, plan, {sample_},
                                                 (team.member() == 0 ? scratch : elsewhere) / "x");
                            }),
                 Words(2, "process 1: " + fs::canonical(elsewhere.path()).string() +
                              " is not the folder that process 0 writes in; choose a destination on a file system that "
                              "all processes share"));
        QCOMPARE(names_in(scratch.path()), Words{});
        QCOMPARE(names_in(elsewhere.path()), Words{});
    }

    void aFailureOfOneReachesAllAndKeepsTheOld()
    {
        const Scratch scratch;
        const std::string old = run_recipe(sample_, scratch / "x")->checkpoint().fingerprint;
        const Plan plan = plan_of(sample_, {"--ranks", "3"});
        for (const FileOperation failing : {FileOperation::Allocate, FileOperation::Write, FileOperation::Sync}) {
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
                return operation == failing && path.filename().string().starts_with("rank-00002") ? ENOSPC : 0;
            });
            const Words failures =
                on_threads(3, [&](Team& team) { run_job_together(team, plan, {sample_}, scratch / "x", overwrite_); });
            QVERIFY2(failures[0].starts_with("process 2: ") && failures[0].find("/x/rank-00002") != std::string::npos &&
                         failures[0].find("shardscope-tmp") == std::string::npos,
                     failures[0].c_str());
            QCOMPARE(failures, Words(3, failures[0]));
            QCOMPARE(names_in(scratch.path()), Words{"x"});
        }
        QCOMPARE(open_checkpoint(scratch / "x")->checkpoint().fingerprint, old);
    }

    void aFailureReachesAllWithItsFacts()
    {
        const Scratch scratch;
        const Plan plan = plan_of(sample_, {"--ranks", "3", "--to", "dcp"});
        const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
            return operation == FileOperation::Write && path.filename() == "__2_0.distcp" ? EACCES : 0;
        });
        std::vector<Message::Facts> facts(3);
        on_threads(3, [&](Team& team) {
            try {
                run_job_together(team, plan, {sample_}, scratch / "x");
            } catch (const Error& error) {
                facts[team.member()] = error.message().facts();
            }
        });
        for (const Message::Facts& given : facts) {
            QVERIFY(given.cause == Cause::Denied);
            QCOMPARE(given.file, (scratch / "x/__2_0.distcp").string());
        }
    }

    void aCancelOfOneReachesAll()
    {
        const Scratch scratch;
        const Plan plan = plan_of(sample_, {"--ranks", "3"});
        for (const Phase phase : {Phase::Preparing, Phase::Copying, Phase::Syncing}) {
            QCOMPARE(on_threads(3,
                                [&](Team& team) {
                                    std::stop_source stop;
                                    const auto watch = [&](const Progress& progress) {
                                        if (team.member() == 1 && progress.phase == phase) {
                                            stop.request_stop();
                                        }
                                    };
                                    run_job_together(team, plan, {sample_}, scratch / "x",
                                                     {.work = {.on_progress = watch, .stop = stop.get_token()}});
                                }),
                     Words(3, "the job was cancelled, and " + (scratch / "x").string() + " is as it was"));
            QCOMPARE(names_in(scratch.path()), Words{});
        }
    }

    void aDeathAtAnyPointPublishesAllOrNothing()
    {
        const Plan plan = plan_of(sample_, {"--ranks", "3"});
        for (int exchanges = 0;; ++exchanges) {
            const Scratch scratch;
            const Words failures = on_threads(3, [&](ThreadTeam& team) {
                team.exchanges_left = team.member() == 2 ? exchanges : -1;
                run_job_together(team, plan, {sample_}, scratch / "x");
            });
            if (!names_in(scratch.path()).empty()) {
                QVERIFY(exchanges > 5 && open_checkpoint(scratch / "x")->read("big") == big_);
                return;
            }
            QCOMPARE(failures, Words(3, "a process died"));
        }
    }

    void aStragglerCannotReachTheNextJob()
    {
        const Scratch scratch;
        const Plan plan = plan_of(sample_, {"--ranks", "3", "--to", "dcp"});
        const auto job = [&](Team& team) { run_job_together(team, plan, {sample_}, scratch / "x"); };
        fs::path stale;
        {
            const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
                if (operation != FileOperation::Allocate || path.filename() != "__2_0.distcp") {
                    return 0;
                }
                stale = path;
                return ENOSPC;
            });
            QVERIFY(!on_threads(3, job).front().empty());
        }
        std::atomic<bool> struck = false;
        const ScopedFileHook hook([&](FileOperation operation, const fs::path& path, std::uint64_t) {
            if (operation == FileOperation::Sync && path.filename() == stale.filename() && !struck.exchange(true)) {
                create_folder(stale.parent_path());
                write_file(stale, "spoilt");
            }
            return 0;
        });
        QCOMPARE(on_threads(3, job), Words(3));
        QVERIFY(struck && open_checkpoint(scratch / "x")->read("big") == big_);
        QCOMPARE(names_in(scratch.path()), Words{"x"});
    }

    void progressIsSummed()
    {
        const Scratch scratch;
        const Plan plan = plan_of(sample_, {"--ranks", "3"});
        std::vector<std::uint64_t> copied(3);
        QCOMPARE(
            on_threads(3,
                       [&](Team& team) {
                           const auto watch = [&](const Progress& progress) {
                               if (progress.phase == Phase::Copying && progress.done_bytes == progress.total_bytes) {
                                   copied[team.member()] = progress.done_bytes;
                               }
                           };
                           run_job_together(team, plan, {sample_}, scratch / "x", {.work = {.on_progress = watch}});
                       }),
            Words(3));
        QCOMPARE(copied, std::vector<std::uint64_t>(3, big_.size() + cube_.size() + scalar_.size()));
    }
};

SHARDSCOPE_SUITE(TeamTest)

} // namespace
} // namespace shardscope::test

#include "team_test.moc"
