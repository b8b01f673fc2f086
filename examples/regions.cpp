// Marks the parts of a C++ program that matter.
//
//     c++ -O2 -I include examples/regions.cpp -o regions
//     pmtop stat --region -- ./regions

#include <algorithm>
#include <random>
#include <vector>

#include "pmtop.h"

int main() {
    std::vector<unsigned> numbers;

    pmtop_start_named("fill");
    std::generate_n(std::back_inserter(numbers), 1000000, std::mt19937());
    pmtop_stop_named("fill");

    for (int round = 0; round < 3; round++) {
        std::shuffle(numbers.begin(), numbers.end(), std::mt19937());
        pmtop::Region region("sort");
        std::sort(numbers.begin(), numbers.end());
    }
    return !std::is_sorted(numbers.begin(), numbers.end());
}
