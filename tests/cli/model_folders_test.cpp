#include "core/model/text.hpp"
#include "tests/cli/harness.hpp"

#include <algorithm>
#include <map>

namespace shardscope::test {
namespace {

namespace fs = std::filesystem;

using FileTexts = std::map<std::string, std::string>;

/// Two tensors of 4 bytes each.
std::string small_weights()
{
    return safetensors_bytes(R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},)"
                             R"("b":{"dtype":"F32","shape":[1],"data_offsets":[4,8]}})",
                             "12345678");
}

std::string folder_with(const fs::path& folder, const FileTexts& files)
{
    for (const auto& [name, text] : files) {
        fs::create_directories((folder / name).parent_path());
        write_file(folder / name, text);
    }
    return folder;
}

std::string all_files(const fs::path& folder)
{
    Words names;
    for (const auto& entry : fs::recursive_directory_iterator(folder)) {
        if (entry.is_regular_file()) {
            names.push_back(entry.path().lexically_relative(folder));
        }
    }
    std::ranges::sort(names);
    return join(names, " ");
}

Outcome to_hugging_face(const std::string& source, const std::string& destination, const Words& more = {})
{
    Words words{"restore", source, destination, "--to", "safetensors", "--verify"};
    words.insert(words.end(), more.begin(), more.end());
    return run(words);
}

std::string config_naming(const std::string& weights)
{
    return compact(QJsonObject{{"transformers_weights", QString::fromStdString(weights)}});
}

std::string format_at(const fs::path& path)
{
    return run({"ls", path, "--json"}).json().value("format").toString().toStdString();
}

class ModelFoldersTest : public QObject {
    Q_OBJECT

private slots:
    void everyFormatNamesWhatItLeavesBehind()
    {
        const Scratch scratch;
        const std::string in = folder_with(
            scratch / "in",
            {{"model.safetensors", small_weights()}, {"config.json", "{}"}, {"notes.xyz", ""}, {"onnx/x", ""}});
        for (const char* format : {"hdf5", "safetensors", "torch", "dcp", "orbax", "npz"}) {
            for (const char* extent : {"--dry-run", "--verify"}) {
                const std::string said = output_of({"restore", in, scratch / format, "--to", format, extent});
                VERIFY_CONTAINS(said, "left behind beside the weights: notes.xyz, onnx/\n");
                const bool carries = std::string_view(format) == "safetensors";
                VERIFY_CONTAINS(said, (carries ? "carried along from " : "left behind in ") + in + ": config.json");
                QCOMPARE(said.find("notes.xyz"), said.rfind("notes.xyz"));
            }
            QVERIFY(!contains(output_of({"restore", scratch / format, scratch / "x", "--dry-run"}), "beside the"));
        }
        const QJsonObject plan = run({"restore", in, scratch / "one.safetensors", "--dry-run", "--json"}).json();
        QCOMPARE(plan["notices"].toArray().last()["level"].toString(), "warning");
        VERIFY_CONTAINS(compact(plan["warnings"]), "config.json");
    }

    void theNeighboursOfALoneFileAreNotNamed()
    {
        const Scratch scratch;
        const std::string in = folder_with(scratch / "in", {{"model.safetensors", small_weights()}, {"tax.pdf", ""}});
        QVERIFY(!contains(output_of({"restore", in + "/model.safetensors", scratch / "a.pt"}), "tax.pdf"));
        VERIFY_CONTAINS(output_of({"restore", in, scratch / "b.pt"}), "tax.pdf");
    }

    void theWeightsKeepTheNameThatTheirLibraryLoads()
    {
        struct Case {
            std::string weights;
            FileTexts beside;
            std::string whole;
            std::string sharded;
        };
        const auto shards = [](const std::string& stem, const std::string& variant) {
            return stem + variant + "-00001-of-00002.safetensors " + stem + variant + "-00002-of-00002.safetensors " +
                   stem + ".safetensors.index" + variant + ".json";
        };
        const std::string unet = "diffusion_pytorch_model";
        const std::string adapter = "adapter_config.json adapter_model.safetensors";
        for (const auto& [weights, beside, whole, sharded] :
             std::vector<Case>{{"adapter_model.safetensors", {{"adapter_config.json", "{}"}}, adapter, adapter},
                               {"lora.safetensors", {{"adapter_config.json", "{}"}}, adapter, adapter},
                               {unet + ".fp16.safetensors",
                                {{"config.json", "{}"}},
                                "config.json " + unet + ".fp16.safetensors",
                                "config.json " + shards(unet, ".fp16")},
                               {"ema.safetensors",
                                {{"config.json", R"({"_diffusers_version": "0.1"})"}},
                                "config.json " + unet + ".safetensors",
                                "config.json " + shards(unet, "")},
                               {"own.safetensors",
                                {{"config.json", R"({"transformers_weights": "own.safetensors"})"}},
                                "config.json own.safetensors",
                                "config.json " + shards("own", "")},
                               {"model.safetensors",
                                {{"config.json", "{}"}, {"adapter_config.json", "{}"}, {"adapter_model.bin", ""}},
                                "config.json model.safetensors",
                                "config.json " + shards("model", "")}}) {
            const Scratch scratch;
            write_file(fs::path(folder_with(scratch / "in", beside)) / weights, small_weights());
            QCOMPARE(to_hugging_face(scratch / "in" / weights, scratch / "out", {"--max-shard-size", "4"}).err, "");
            QCOMPARE(all_files(scratch / "out"), sharded);
            QCOMPARE(to_hugging_face(scratch / "out", scratch / "again").status, 0);
            QCOMPARE(all_files(scratch / "again"), whole);
            for (const char* written : {"out", "again"}) {
                QCOMPARE(to_hugging_face(scratch / "in" / weights, scratch / written, {"--overwrite"}).err, "");
            }
        }
    }

    void aConfigNeverNamesAFileThatIsGone()
    {
        const Scratch scratch;
        const std::string in = folder_with(
            scratch / "in", {{"w.safetensors", small_weights()}, {"config.json", config_naming("w.safetensors")}});
        to_hugging_face(in, scratch / "cut", {"--max-shard-size", "4"});
        QCOMPARE(read_file(scratch / "cut/config.json"), config_naming("w.safetensors.index.json"));
        write_file(scratch / "in/config.json", config_naming("../w.safetensors"));
        to_hugging_face(in, scratch / "flat");
        QCOMPARE(read_file(scratch / "flat/config.json"), config_naming("model.safetensors"));
        QCOMPARE(all_files(scratch / "flat"), "config.json model.safetensors");
    }

    void codeTemplatesAndModulesComeAlong()
    {
        const Scratch scratch;
        const std::string in = folder_with(
            scratch / "in",
            {{"model.safetensors", small_weights()},
             {"config.json", R"({"x": Infinity, "auto_map": {"AutoModel": "me/repo--net.Net"}})"},
             {"tokenizer_config.json", R"({"auto_map": {"AutoTokenizer": ["words.Words", null]}})"},
             {"net.py", "import train\nfrom .parts.layer import Layer\nfrom . import ops, net\n"},
             {"parts/layer.py", "from .norm import Norm\n"},
             {"parts/norm.py", ""},
             {"ops.py", ""},
             {"words.py", ""},
             {"train.py", ""},
             {"additional_chat_templates/tools.jinja", ""},
             {"modules.json", R"([{"path": ""}, {"path": "1_Pooling"}, {"path": "2_Dense"}, {"path": ".."}])"},
             {"1_Pooling/config.json", "{}"},
             {"2_Dense/model.safetensors", small_weights()},
             {"checkpoint-5/model.safetensors", small_weights()},
             {"optimizer.pt", ""},
             {"pytorch_model.bin", ""}});
        VERIFY_CONTAINS(to_hugging_face(in, scratch / "out").out,
                        "beside the weights: checkpoint-5/, optimizer.pt, pytorch_model.bin, train.py\n");
        QCOMPARE(to_hugging_face(in, scratch / "out", {"--overwrite"}).err, "");
        QCOMPARE(all_files(scratch / "out"),
                 "1_Pooling/config.json 2_Dense/model.safetensors additional_chat_templates/tools.jinja config.json "
                 "model.safetensors modules.json net.py ops.py parts/layer.py parts/norm.py tokenizer_config.json "
                 "words.py");
        for (const char* mine : {"additional_chat_templates/mine.jinja", "parts/mine.py", "1_Pooling/.mine"}) {
            write_file(scratch / "out" / mine, "");
            VERIFY_REFUSAL(to_hugging_face(in, scratch / "out", {"--overwrite", "--dry-run"}), 2, mine);
            fs::remove(scratch / "out" / mine);
        }
    }

    void anEditedCompanionOutlivesEveryOverwrite()
    {
        const Scratch scratch;
        const std::string in =
            folder_with(scratch / "in", {{"model.safetensors", small_weights()}, {"config.json", "{}"}});
        const fs::path out = scratch / "out";
        to_hugging_face(in, out);
        for (const std::string edit : {"1", "2"}) {
            write_file(out / "config.json", edit);
            const std::string kept = "kept as " + (out / "replaced-files/config.json.").string() + edit;
            VERIFY_CONTAINS(to_hugging_face(in, out, {"--overwrite", "--dry-run"}).out, kept);
            VERIFY_CONTAINS(to_hugging_face(in, out, {"--overwrite"}).out, kept);
        }
        QVERIFY(!contains(to_hugging_face(in, out, {"--overwrite"}).out, "kept as"));
        QCOMPARE(read_file(out / "config.json") + read_file(out / "replaced-files/config.json.1") +
                     read_file(out / "replaced-files/config.json.2"),
                 "{}12");
    }

    void theSuffixChoosesTheFormat()
    {
        const Scratch scratch;
        const std::string in = folder_with(scratch / "in", {{"w", small_weights()}}) + "/w";
        for (const auto& [name, format] : FileTexts{{"a.SafeTensors", "safetensors"},
                                                    {"a.pt", "torch"},
                                                    {"a.PTH", "torch"},
                                                    {"a.bin", "torch"},
                                                    {"a.ckpt", "torch"},
                                                    {"a.npz", "npz"},
                                                    {"a.opt", "hdf5"}}) {
            output_of({"restore", in, scratch / name});
            QCOMPARE(format_at(scratch / name), format);
            QCOMPARE(fs::is_directory(scratch / name), format == "hdf5");
        }
        output_of({"reshard", in, scratch / "sharded.ckpt", "--ranks", "2"});
        output_of({"restore", in, scratch / "sharded.ckpt", "--overwrite"});
        QCOMPARE(format_at(scratch / "sharded.ckpt"), "hdf5");
        VERIFY_CONTAINS(output_of({"restore", in, scratch / "old.safetensors", "--to", "hdf5"}),
                        "suggests safetensors");
        output_of({"diff", in, scratch / "old.safetensors"});

        output_of({"restore", in, scratch / "b.pt", "--dry-run", "--save-plan", scratch / "named.json"});
        output_of({"run", scratch / "named.json"});
        QCOMPARE(format_at(scratch / "b.pt"), "torch");
        output_of({"restore", in, scratch / "b", "--dry-run", "--save-plan", scratch / "plain.json"});
        output_of({"run", scratch / "plain.json", "--destination", scratch / "b.npz"});
        QCOMPARE(format_at(scratch / "b.npz"), "npz");
    }

    void anAddressIsNoFolder()
    {
        const Scratch scratch;
        const std::string in = write_sample(scratch);
        fs::create_directory(scratch / "here");
        for (const char* address : {"nothing://bucket/x", "nothing:/bucket/x"}) {
            VERIFY_REFUSAL(in_shell(R"(cd "$1" && "$0" restore "$2" "$3")", {scratch / "here", in, address}), 2,
                           "address");
        }
        QVERIFY(fs::is_empty(scratch / "here"));
    }
};

SHARDSCOPE_SUITE(ModelFoldersTest)

} // namespace
} // namespace shardscope::test

#include "model_folders_test.moc"
