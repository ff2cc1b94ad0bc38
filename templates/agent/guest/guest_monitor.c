/* A guest's keeper: it makes the virtual machine, and stands in for the keeper inside. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/kvm.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "budgets.h"
#include "clock.h"
#include "cpu_time.h"
#include "guest.h"

#define MOST_CPUS 64
#define HUGE_PAGE (2UL << 20)
#define LONGEST_REPORT (256 << 20)
/* The timeout for a boot or a report, in ns. It is added to the program's own timeout. */
#define PATIENCE 180000000000ULL
/* A virtual CPU takes no interrupt while it waits for an order, so the wait is kept short. */
#define ORDER_MILLISECONDS 10
#define LINE_STATUS 5 /* of an 8250 */
#define READY_TO_SEND 0x60
#define CORE_REGISTER(name)                                                                        \
    (KVM_REG_ARM64 | KVM_REG_SIZE_U64 | KVM_REG_ARM_CORE | KVM_REG_ARM_CORE_REG(name))
#define MPIDR ARM64_SYS_REG(3, 0, 0, 0, 5)

static struct cpu {
    int file;
    unsigned int host; /* the CPU that it is pinned to */
    struct kvm_run *run;
} cpus[MOST_CPUS];

static struct keeper *keeper;
/* Held while an MMIO access of the guest is handled, and by the thread that ends the process. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int regulator = -1;
static long long clock_offset = LLONG_MAX; /* the host's clock less the guest's */
static u64 started, budget_reply;
static u64 due; /* when the guest has to have answered or reported */
static bool owes_answer = true;
static u64 ordered_at;
static char *report;
static size_t report_length;
static FILE *report_stream;

#define must(call) checked(call, #call)

static int checked(int result, const char *call)
{
    if (result < 0)
        give_up(keeper, "its guest cannot run, since %s failed: %s", call, strerror(errno));
    return result;
}

__attribute__((noreturn)) static void leave(void)
{
    _exit(fflush(keeper->report) ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void end(bool succeeded)
{
    fflush(report_stream);
    if (!succeeded || *report != '{') {
        (void)!ftruncate(keeper->output, 0);
        give_up(keeper, "in its guest, %s", report);
    }
    fprintf(keeper->report, "{\"clock_offset\":%lld,%s", clock_offset, report + 1);
    leave();
}

static enum happening next_order(void)
{
    struct pollfd line = {.fd = keeper->program->line, .events = POLLIN};

    if (poll(&line, 1, ORDER_MILLISECONDS) <= 0)
        return TIME_UP;
    owes_answer = await_order(keeper);
    ordered_at = raw_clock();
    /* Each trial of a search may take as long as the timeout. */
    due = ordered_at + keeper->program->timeout * (keeper->program->search ? 64 : 1) + PATIENCE;
    /* Only the keeper inside learns a fitted period, which is below twice the timeout. */
    if (keeper->program->fits_period)
        due += (keeper->program->warmup + keeper->program->runs) * 2 * keeper->program->timeout;
    return owes_answer ? ORDERED : DISMISSED;
}

static void write_mailbox(enum mailbox which, u64 value)
{
    const struct program *program = keeper->program;

    if (which == CLOCK && (long long)(raw_clock() - value) < clock_offset) {
        /* Each reading arrives late, so the smallest difference is the most accurate. */
        clock_offset = raw_clock() - value;
    } else if (which == BOOTED && program->account && regulator < 0) {
        regulator = must(claim_account(program->account - 1));
    } else if (which == ANSWER && owes_answer) {
        started = started ?: raw_clock();
        if (ordered_at && !program->kind->harnessed)
            note_run_time(keeper, raw_clock() - ordered_at);
        owes_answer = false;
        due = NEVER;
        answer(keeper);
    } else if (which == REPORT && ftell(report_stream) < LONGEST_REPORT) {
        fwrite(&value, 1, strnlen((char *)&value, sizeof(value)), report_stream);
    } else if (which == END) {
        end(value);
    } else if (which == BUDGET) {
        budget_reply = ioctl(regulator, MS_ASK, &value) ? (u64)-errno : value;
    }
}

static void serve_access(struct kvm_run *run)
{
    u64 address = run->mmio.phys_addr, which = (address - MAILBOX) / sizeof(u64), value = 0;

    if (run->mmio.is_write) {
        memcpy(&value, run->mmio.data, run->mmio.len);
        if (address == CONSOLE && lseek(keeper->output, 0, SEEK_END) < LONGEST_REPORT)
            (void)!write(keeper->output, &value, value != '\r');
        else if (which < REGISTERS)
            write_mailbox(which, value);
        return;
    }
    if (address == CONSOLE + LINE_STATUS)
        value = READY_TO_SEND;
    else if (which == ORDER)
        value = next_order();
    else if (which == BUDGET)
        value = budget_reply;
    memcpy(run->mmio.data, &value, run->mmio.len);
}

static void *run_cpu(void *argument)
{
    const struct cpu *cpu = argument;

    for (;;) {
        int error = ioctl(cpu->file, KVM_RUN, 0) ? errno : 0;

        if (error == EINTR || error == EAGAIN)
            continue;
        pthread_mutex_lock(&lock);
        if (error)
            give_up(keeper, "its guest cannot go on: %s", strerror(error));
        if (cpu->run->exit_reason != KVM_EXIT_MMIO)
            give_up(keeper, "its guest went down");
        serve_access(cpu->run);
        pthread_mutex_unlock(&lock);
    }
    return NULL;
}

static void start_cpu(struct cpu *cpu)
{
    size_t bytes = CPU_ALLOC_SIZE(cpu->host + 1);
    cpu_set_t *only = calloc(1, bytes);
    pthread_attr_t attributes;
    pthread_t thread;

    if (only)
        CPU_SET_S(cpu->host, bytes, only);
    if (!only || pthread_attr_init(&attributes) ||
        pthread_attr_setaffinity_np(&attributes, bytes, only) ||
        pthread_create(&thread, &attributes, run_cpu, cpu))
        give_up(keeper, "its guest cannot have CPU %u; is it still online?", cpu->host);
    free(only);
}

static void access_register(const struct cpu *cpu, unsigned long how, u64 id, u64 *value)
{
    must(ioctl(cpu->file, how, &(struct kvm_one_reg){id, (uintptr_t)value}));
}

static unsigned int make_cpus(int kvm, int machine, u64 *affinities)
{
    int run_bytes = must(ioctl(kvm, KVM_GET_VCPU_MMAP_SIZE, 0));
    char *rest = (char *)keeper->program->cpus;
    unsigned int count;

    for (count = 0; *rest; count++, rest += !!*rest) {
        struct cpu *cpu = &cpus[count];
        struct kvm_vcpu_init model;

        if (count == MOST_CPUS)
            give_up(keeper, "a guest has at most %d CPUs", MOST_CPUS);
        cpu->host = strtoul(rest, &rest, 10);
        cpu->file = must(ioctl(machine, KVM_CREATE_VCPU, count));
        must(ioctl(machine, KVM_ARM_PREFERRED_TARGET, &model));
        model.features[0] = 1 << KVM_ARM_VCPU_PSCI_0_2 | (count > 0) << KVM_ARM_VCPU_POWER_OFF;
        must(ioctl(cpu->file, KVM_ARM_VCPU_INIT, &model));
        access_register(cpu, KVM_GET_ONE_REG, MPIDR, &affinities[count]);
        cpu->run = mmap(NULL, run_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, cpu->file, 0);
        if (cpu->run == MAP_FAILED)
            give_up(keeper, "there is no memory for its guest");
    }
    return count;
}

static void set_gic(int gic, u32 group, u64 name, u64 *value)
{
    must(ioctl(gic, KVM_SET_DEVICE_ATTR,
               &(struct kvm_device_attr){.group = group, .attr = name, .addr = (uintptr_t)value}));
}

/* Returns the GIC's version, which is the same as the host's. */
static unsigned int make_gic(int machine)
{
    struct kvm_create_device gic = {.type = KVM_DEV_TYPE_ARM_VGIC_V3};
    bool third = !ioctl(machine, KVM_CREATE_DEVICE, &gic);

    gic.type = KVM_DEV_TYPE_ARM_VGIC_V2;
    if (!third)
        must(ioctl(machine, KVM_CREATE_DEVICE, &gic));
    set_gic(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR,
            third ? KVM_VGIC_V3_ADDR_TYPE_DIST : KVM_VGIC_V2_ADDR_TYPE_DIST,
            &(u64){GIC_DISTRIBUTOR});
    set_gic(gic.fd, KVM_DEV_ARM_VGIC_GRP_ADDR,
            third ? KVM_VGIC_V3_ADDR_TYPE_REDIST : KVM_VGIC_V2_ADDR_TYPE_CPU, &(u64){GIC_CPUS});
    set_gic(gic.fd, KVM_DEV_ARM_VGIC_GRP_CTRL, KVM_DEV_ARM_VGIC_CTRL_INIT, NULL);
    return third ? 3 : 2;
}

/* Every page is allocated now. KVM still maps each one only when the guest first touches it. */
static unsigned char *make_memory(int machine)
{
    u64 size = keeper->program->guest_memory;
    unsigned char *memory =
        mmap(NULL, size + HUGE_PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct kvm_userspace_memory_region region = {.guest_phys_addr = RAM, .memory_size = size};
    u64 offset;

    if (memory == MAP_FAILED)
        give_up(keeper, "there is no memory for its guest");
    memory += -(uintptr_t)memory % HUGE_PAGE;
    madvise(memory, size, MADV_HUGEPAGE);
    for (offset = 0; offset < size; offset += 4096)
        ((volatile unsigned char *)memory)[offset] = 0;
    region.userspace_addr = (uintptr_t)memory;
    must(ioctl(machine, KVM_SET_USER_MEMORY_REGION, &region));
    return memory;
}

static void boot(void)
{
    int kvm = must(open("/dev/kvm", O_RDWR | O_CLOEXEC));
    int address_bits = must(ioctl(kvm, KVM_CHECK_EXTENSION, KVM_CAP_ARM_VM_IPA_SIZE));
    int machine = must(ioctl(kvm, KVM_CREATE_VM, ms_min(address_bits, 40)));
    u64 affinities[MOST_CPUS];
    struct guest_image image = {.memory = make_memory(machine), .affinities = affinities};
    unsigned int i;

    image.cpus = make_cpus(kvm, machine, affinities);
    image.gic_version = make_gic(machine);
    access_register(cpus, KVM_SET_ONE_REG, CORE_REGISTER(regs.pc),
                    &(u64){load_guest(keeper, &image)});
    access_register(cpus, KVM_SET_ONE_REG, CORE_REGISTER(regs.regs[0]), &(u64){RAM});
    for (i = 0; i < image.cpus; i++)
        start_cpu(&cpus[i]);
}

void keep_guest(struct keeper *owner)
{
    const struct program *program = owner->program;

    keeper = owner;
    pin_to_program(keeper);
    report_stream = open_memstream(&report, &report_length);
    if (!report_stream)
        give_up(keeper, "there is no memory for its results");
    due = raw_clock() + PATIENCE + program->settle + program->timeout;
    boot();
    for (;;) {
        struct pollfd line = {.fd = program->line};
        bool dismissed = poll(&line, 1, 500) > 0;

        pthread_mutex_lock(&lock);
        if (dismissed && owes_answer)
            give_up(keeper, "it was stopped");
        if (dismissed && program->role != MS_OBSERVED) {
            fprintf(keeper->report, "{\"started\":%llu,\"stopped\":%llu,\"cpu_time\":%llu}",
                    started, raw_clock(), read_usage().cpu_time);
            leave();
        }
        if (dismissed)
            due = ms_min(due, raw_clock() + PATIENCE);
        if (raw_clock() > due)
            give_up(keeper, "its guest has stopped answering");
        pthread_mutex_unlock(&lock);
        if (dismissed)
            usleep(100000);
    }
}
