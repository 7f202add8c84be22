// Compares two checkpoints of any formats and shardings.

#include "core/shardscope.hpp"

#include <iostream>

int main(int argc, char** argv)
{
    if (argc != 3) {
        std::cerr << "usage: compare A B\n";
        return 2;
    }
    try {
        const shardscope::Diff diff(shardscope::open_checkpoint(argv[1]), shardscope::open_checkpoint(argv[2]));
        std::cout << (diff.is_same() ? "same\n" : "different\n");
        return 0;
    } catch (const shardscope::Error& error) {
        std::cerr << error.what() << "\n";
        return 2;
    }
}
