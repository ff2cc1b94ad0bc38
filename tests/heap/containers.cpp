#include <cstdio>
#include <list>
#include <new>
#include <vector>

struct Node {
    long words[6];
};

int main()
{
    std::vector<long> numbers(1 << 20, 3);
    std::vector<long> others(1 << 19, 4);
    std::list<Node> some, more;

    for (int count = 0; count < 50000; count++)
        some.push_back(Node{});
    for (int count = 0; count < 20000; count++)
        more.emplace_front();
    try {
        std::printf("%p\n", operator new(std::size_t(1) << 43));
    } catch (const std::bad_alloc &) {
        std::printf("%ld\n", numbers[7] + others[7] + long(some.size() + more.size()));
    }
}
