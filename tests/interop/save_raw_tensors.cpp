// Saves files of raw elements, each named after its dtype, as one checkpoint: no framework can write every dtype.

#include "core/model/text.hpp"
#include "core/shardscope.hpp"
#include "core/storage/files.hpp"

#include <list>

int main(int argc, char** argv)
{
    using namespace shardscope;
    if (argc != 5) {
        std::fputs("usage: save_raw_tensors FOLDER DESTINATION ROWS COLUMNS\n", stderr);
        return 2;
    }
    const Shape shape{parse_integer(argv[3]).value(), parse_integer(argv[4]).value()};
    std::list<std::string> files;
    CheckpointBuilder builder;
    for (const DType dtype : all_dtypes()) {
        const std::string name(name_of(dtype));
        files.push_back(read_all(*open_input(std::filesystem::path(argv[1]) / name), max_tensor_bytes));
        builder.tensor(name, {dtype, shape}, bytes_of(files.back()));
    }
    save_checkpoint(builder.build(), argv[2]);
}
