/* C that is no C++. */
int checksum(const char *new, unsigned long size)
{
    int class = 0;

    while (size--)
        class += *new++;
    return class;
}
