// It includes no header of the harness, so its functions have C++'s names, but for the one that
// says otherwise.
#include <memory>
#include <stdexcept>
#include <string>

#include "table.hpp"

extern "C" int checksum(const char *bytes, unsigned long size);

static std::string what;
static int sum, caught;

int benchmark_init(int count, void **arguments)
{
    what = count ? static_cast<char *>(arguments[0]) : "";
    return 0;
}

void benchmark_execution(int, void **)
{
    std::unique_ptr<char[]> more(new char[2000000]());

    sum = checksum(table.data(), 1000) + checksum(more.get(), 1000);
    if (what == "throw")
        throw std::runtime_error("the sensor is gone");
    try {
        table.at(table.size()) = 0;
    } catch (const std::out_of_range &) {
        caught++;
    }
}

const char *benchmark_verify()
{
    return sum == 1000 && caught && what != "wrong" ? nullptr : "the sum is off";
}

extern "C" void benchmark_teardown(int, void **)
{
}
