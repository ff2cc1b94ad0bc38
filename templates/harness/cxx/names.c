/*
 * A C++ task that neither includes periodic_benchmark.h nor says extern "C" has its functions under
 * mangled names. This file is compiled once for each function, into a member of an archive, which
 * the linker takes only if the task lacks the plain name.
 */
#include "../periodic_benchmark.h"

#if defined(NAME_init)
int cxx_init(int, void **) __asm__("_Z14benchmark_initiPPv");

int benchmark_init(int count, void **arguments)
{
    return cxx_init(count, arguments);
}
#elif defined(NAME_execution)
void cxx_execution(int, void **) __asm__("_Z19benchmark_executioniPPv");

void benchmark_execution(int count, void **arguments)
{
    cxx_execution(count, arguments);
}
#elif defined(NAME_teardown)
void cxx_teardown(int, void **) __asm__("_Z18benchmark_teardowniPPv");

void benchmark_teardown(int count, void **arguments)
{
    cxx_teardown(count, arguments);
}
#endif
