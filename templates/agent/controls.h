/*
 * Measures, between two visits, whether the machine is still what it was. The line
 *
 *     controls cpu=N line=BYTES evict=BYTES spin=NS [with=CPU:BYTES]...
 *
 * is answered with that CPU's "clock" in MHz, its "throughput" in MIPS and the memory's "latency"
 * in ns. `evict` is how much must be read to empty the caches, for an instruction set whose
 * programs cannot flush a line.
 * `spin` keeps the CPU busy first, so that a governor raises its clock.
 *
 * Each `with` adds an entry to "partners". "handoff" is the time in which a line passes from one
 * CPU to the other, and "nearby" the latency of lines that the partner has just written. Reading
 * BYTES, unless 0, pushes a line out of a CPU's own caches and into the one that both are said to
 * share. "own" and "borrowed" are the latency of lines that this CPU, or the partner, has left
 * there. What could not be measured, because a CPU was busy with other work, is left out.
 */
#ifndef MS_CONTROLS_H
#define MS_CONTROLS_H

/* Takes the words after the first, and replies. */
void serve_controls(char *words);

#endif
