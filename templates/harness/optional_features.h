/* RT-Bench's build switches, for benchmarks that test them. */
#ifndef MS_OPTIONAL_FEATURES_H
#define MS_OPTIONAL_FEATURES_H

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>

#define OPT_FEAT_DISABLED 0
#define OPT_FEAT_ENABLED 1

#if defined(FEAT_EXTENDED_REPORT_SUPPORT) && !defined(EXTENDED_REPORT)
#if FEAT_EXTENDED_REPORT_SUPPORT
#define EXTENDED_REPORT
#endif
#endif

#ifdef EXTENDED_REPORT
/* Tells a harness that was compiled without the switch. */
__attribute__((weak)) int ms_extended_report = 1;
#endif

#endif
