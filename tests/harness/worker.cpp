// Runs kernel launches that arrive on standard input (kernels.py writes them), under AddressSanitizer.
//
// Each thread of a block is a fiber that runs until it must wait. One warp gets as far ahead as it can before the
// next starts, and lanes, warps and blocks go in a shuffled order, so that a missing barrier gives wrong answers.
#include <dlfcn.h>
#include <sanitizer/asan_interface.h>
#include <ucontext.h>
#include <unistd.h>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "emulator.h"

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {
namespace {

constexpr size_t MAX_THREADS = 1024, SHARED_LIMIT = 48 << 10, SHARED_MARGIN = 1 << 20;
constexpr size_t STACK_BYTES = (256 << 10) + 320;  // not a power of two, or all stacks would share cache sets

enum State { READY, AT_WARP, AT_BLOCK, EXITED };
struct Thread {
    void* context[5];
    State state;
    dim3 index;
    unsigned lane, mask;
    int line;
    Bits value;
};
struct Region { unsigned char* start; size_t bytes; };

Thread threads[MAX_THREADS], scheduler;
Thread* queue[34];  // the scheduler, a warp's ready lanes, the scheduler again
Thread** running;
Exchange exchange;
int votes;
std::minstd_rand generator;

void (*kernel)(const Bits*);
std::vector<Bits> arguments;
std::vector<Region>* static_shared;
size_t dynamic_bytes;
alignas(256) unsigned char shared_arena[2 * SHARED_MARGIN];
alignas(16) char stacks[MAX_THREADS][STACK_BYTES];

template <class... Values> [[noreturn]] void fail(const char* format, Values... values) {
    fprintf(stderr, format, values...);
    fprintf(stderr, " (block %u, %u, %u)\n", blockIdx.x, blockIdx.y, blockIdx.z);
    _exit(1);
}

void poison(Region region) {
    size_t i = 0;
    for (; i + 8 <= region.bytes; i += 8) memcpy(region.start + i, &POISON, 8);
    memcpy(region.start + i, &POISON, region.bytes - i);
}

// GCC's own setjmp and longjmp save three words and make no system call, unlike swapcontext.
// Without noipa the optimiser looks inside, and concludes that a suspended thread never continues.
[[gnu::noipa]] void resume_next() {
    Thread* next = *++running;
    threadIdx = next->index;
    lane = next->lane;
    __builtin_longjmp(next->context, 1);
}

[[gnu::noipa]] void suspend(State state) {
    (*running)->state = state;
    if (!__builtin_setjmp((*running)->context)) resume_next();
}

void thread_main() {
    for (;;) {
        suspend(EXITED);
        kernel(arguments.data());
    }
}

[[gnu::noipa]] void start_fiber(size_t i) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks[i], 0, STACK_BYTES};
    makecontext(&context, thread_main, 0);
    queue[0] = &threads[i];
    queue[1] = &scheduler;
    running = queue;
    if (!__builtin_setjmp(scheduler.context)) setcontext(&context);
}

// Frees one group of lanes that have all reached the same shuffle or vote. Lanes that have exited are excused.
bool release_lanes(Thread* warp, unsigned size) {
    for (Thread* first = warp; first < warp + size; ++first) {
        if (first->state != AT_WARP) continue;
        unsigned present = 0, awaited = 0;
        for (unsigned i = 0; i < size; ++i) {
            const Thread& other = warp[i];
            if (other.state != EXITED) awaited |= first->mask & 1u << i;
            if (other.state == AT_WARP && other.mask == first->mask && other.line == first->line) present |= 1u << i;
        }
        if (present != awaited) continue;
        exchange.present = present;
        for (unsigned i = 0; i < 32; ++i) {
            exchange.values[i] = present >> i & 1 ? warp[i].value : POISON;
            if (present >> i & 1) warp[i].state = READY;
        }
        return true;
    }
    return false;
}

void run_warp(Thread* warp, unsigned size) {
    do {
        const unsigned draw = generator(), start = draw >> 8, stride = draw | 1;
        Thread** end = running = queue;
        *end++ = &scheduler;
        for (unsigned i = 0; i < 32; ++i) {
            const unsigned next = (start + i * stride) % 32;
            if (next < size && warp[next].state == READY) *end++ = &warp[next];
        }
        *end = &scheduler;
        suspend(READY);
    } while (release_lanes(warp, size));
    for (Thread* thread = warp; thread < warp + size; ++thread)
        if (thread->state == AT_WARP)
            fail("divergent warp: thread %ld waits at %s%d for lanes of mask %#x that never come", thread - threads,
                 thread->line ? "kernel.cu:" : "__syncwarp, lane ", thread->line ? thread->line : int(thread->lane),
                 thread->mask);
}

// Frees the threads at a barrier; false once all have exited.
bool release_block(unsigned size) {
    const Thread* first = nullptr;
    votes = 0;
    for (Thread* thread = threads; thread < threads + size; ++thread) {
        if (thread->state == EXITED) continue;
        if (!first) first = thread;
        if (thread->line != first->line)
            fail("divergent barrier: thread %ld waits at kernel.cu:%d and thread %ld at kernel.cu:%d", first - threads,
                 first->line, thread - threads, thread->line);
        votes += thread->value;
        thread->state = READY;
    }
    return first;
}

void run_block(unsigned size) {
    poison({dynamic_shared, dynamic_bytes});
    for (Region region : *static_shared) poison(region);
    for (unsigned i = 0; i < size; ++i) threads[i].state = READY;
    unsigned warps[32], *end = warps + (size + 31) / 32;
    std::iota(warps, end, 0);
    do {
        std::shuffle(warps, end, generator);
        for (unsigned* warp = warps; warp < end; ++warp) run_warp(threads + 32 * *warp, std::min(32u, size - 32 * *warp));
    } while (release_block(size));
}

dim3 unravel(size_t i, dim3 shape) {
    return {unsigned(i % shape.x), unsigned(i / shape.x % shape.y), unsigned(i / shape.x / shape.y)};
}

void run_grid() {
    static size_t started = 0;
    const unsigned size = blockDim.x * blockDim.y * blockDim.z;
    while (started < size) start_fiber(started++);
    for (unsigned i = 0; i < size; ++i) {
        threads[i].index = unravel(i, blockDim);
        threads[i].lane = i % 32;
    }
    ASAN_POISON_MEMORY_REGION(shared_arena, sizeof shared_arena);
    ASAN_UNPOISON_MEMORY_REGION(dynamic_shared, dynamic_bytes);
    std::vector<size_t> blocks(size_t(gridDim.x) * gridDim.y * gridDim.z);
    std::iota(blocks.begin(), blocks.end(), 0);
    std::shuffle(blocks.begin(), blocks.end(), generator);
    for (size_t block : blocks) {
        blockIdx = unravel(block, gridDim);
        run_block(size);
    }
    size_t shared = dynamic_bytes;
    for (Region region : *static_shared) shared += region.bytes;
    if (shared > SHARED_LIMIT) fail("%zu bytes of shared memory are over the limit of %zu", shared, SHARED_LIMIT);
}

FILE* replies;

void receive(void* start, size_t bytes) {
    if (fread(start, 1, bytes, stdin) != bytes) _exit(0);  // the tests are over
}

Bits receive() {
    Bits word;
    receive(&word, sizeof word);
    return word;
}

void* load_library() {
    static std::map<std::string, std::vector<Region>> shared_by_library;
    std::string path(receive(), '\0');
    receive(path.data(), path.size());
    static_shared = &shared_by_library[path];
    void* library = dlopen(path.c_str(), RTLD_NOW);
    if (!library) fail("%s", dlerror());
    return library;
}

void describe(void* library) {
    char text[1024];
    const int length = reinterpret_cast<int (*)(char*)>(dlsym(library, "emulator_describe"))(text);
    fwrite(text, 1, length, replies);
}

void launch(void* library) {
    kernel = reinterpret_cast<decltype(kernel)>(dlsym(library, "emulator_call"));
    for (dim3* shape : {&gridDim, &blockDim}) *shape = {unsigned(receive()), unsigned(receive()), unsigned(receive())};
    dynamic_bytes = receive();
    generator.seed(std::mt19937(receive())());

    // Each buffer ends where its array does, and is as badly aligned as the array would be on the device.
    struct Buffer { void* allocation; char* start; size_t bytes; bool written; };
    std::vector<Buffer> buffers(receive());
    for (Buffer& buffer : buffers) {
        const size_t misalignment = receive();
        buffer.bytes = receive();
        buffer.written = receive();
        if (posix_memalign(&buffer.allocation, 256, misalignment + buffer.bytes)) fail("%s", "out of memory");
        buffer.start = static_cast<char*>(buffer.allocation) + misalignment;
        receive(buffer.start, buffer.bytes);
        ASAN_POISON_MEMORY_REGION(buffer.allocation, buffer.bytes ? misalignment : misalignment + 1);
    }
    arguments.resize(receive());
    for (Bits& argument : arguments) {
        const Bits buffer = receive();  // counted from 1; 0 for a plain value
        argument = receive() + (buffer ? Bits(buffers[buffer - 1].start) : 0);
    }

    run_grid();

    for (Buffer& buffer : buffers) {
        if (buffer.written) fwrite(buffer.start, 1, buffer.bytes, replies);
        free(buffer.allocation);
    }
}

}  // namespace

unsigned lane;
unsigned char* const dynamic_shared = shared_arena + SHARED_MARGIN;

int meet_block(bool vote, int line) {
    (*running)->value = vote;
    (*running)->line = line;
    suspend(AT_BLOCK);
    return votes;
}

const Exchange& meet_warp(unsigned mask, Bits value, int line) {
    if (!(mask >> lane & 1)) fail("lane %u is not in its own mask %#x at kernel.cu:%d", lane, mask, line);
    (*running)->mask = mask;
    (*running)->value = value;
    (*running)->line = line;
    suspend(AT_WARP);
    return exchange;
}

bool declare_shared(const volatile void* start, size_t bytes) {
    poison(static_shared->emplace_back(Region{(unsigned char*)start, bytes}));
    return true;
}

}  // namespace emulator

int main() {
    using namespace emulator;
    replies = fdopen(dup(STDOUT_FILENO), "w");
    dup2(STDERR_FILENO, STDOUT_FILENO);  // a kernel's printf goes to the log
    __sanitizer_set_death_callback([] {
        fprintf(stderr, "in block (%u, %u, %u), thread %u\n", blockIdx.x, blockIdx.y, blockIdx.z, threadIdx.x);
    });
#ifdef __x86_64__
    _mm_setcsr(_mm_getcsr() | 0x8040);  // flush subnormals, as CuPy's -ftz=true does for float32
#endif
    for (;;) {
        const bool is_launch = receive();
        (is_launch ? launch : describe)(load_library());
        fflush(stdout);
        fputc('\n', replies);
        fflush(replies);
    }
}
