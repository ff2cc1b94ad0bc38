# As a user would write it. HARNESS_FLAGS and HARNESS_LIBRARIES are what `memscope harness` prints.
CPPFLAGS = -O2 -ffunction-sections -fdata-sections $(HARNESS_FLAGS)

filter: filter.o checksum.o
	$(CXX) -s -Wl,--gc-sections -o $@ $^ $(HARNESS_LIBRARIES)
