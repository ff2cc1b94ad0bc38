#include <vector>

/* Made by a static constructor. */
static std::vector<char> table(3000000, 1);
