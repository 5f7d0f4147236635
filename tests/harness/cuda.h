// CUDA's built-ins for g++. Like bare NVRTC it includes no standard header, which also keeps it quick to compile.
#pragma once
#include "emulator.h"

#define __CUDA_ARCH__ 900
#define __global__
#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = unsigned long;
using ptrdiff_t = long;
constexpr int warpSize = 32;
extern "C" int printf(const char*, ...);
inline void __trap() { __builtin_trap(); }

namespace emulator {

template <class To, class From> To bit_cast(From from) { return __builtin_bit_cast(To, from); }

// NumPy's letter for a kind of number; 'V' for anything else.
template <class T> constexpr char kind = 'V';
template <> inline constexpr char kind<bool> = 'b';
#define KIND(T, letter) template <> inline constexpr char kind<T> = letter;
KIND(char, 'i') KIND(signed char, 'i') KIND(short, 'i') KIND(int, 'i') KIND(long, 'i') KIND(long long, 'i')
KIND(unsigned char, 'u') KIND(unsigned short, 'u') KIND(unsigned, 'u') KIND(unsigned long, 'u') KIND(Bits, 'u')
KIND(float, 'f') KIND(double, 'f')
#undef KIND

template <class T> struct Element { using type = T; };
template <class T> struct Element<const T> : Element<T> {};
template <class T> struct Element<volatile T> : Element<T> {};
template <> struct Element<void> { struct type {}; };

// Four characters a parameter: passed by (v)alue, to (r)ead or to (w)rite; kind; size as a digit; a space.
template <class T, char passing> struct Described {
    using E = typename Element<T>::type;
    static constexpr char text[4] = {passing, kind<E>, kind<E> == 'V' ? '0' : char('0' + sizeof(E)), ' '};
};
template <class T> struct Parameter : Described<T, 'v'> {};
template <class T> struct Parameter<T*> : Described<T, 'w'> {};
template <class T> struct Parameter<const T*> : Described<T, 'r'> {};

template <class... P> int describe(void (*)(P...), char* text) {
    int length = 0;
    ((__builtin_memcpy(text + length, Parameter<P>::text, 4), length += 4), ...);
    return length;
}

template <size_t... I> struct Indices {};
template <class T> __attribute__((no_sanitize("address", "undefined"))) T unpack(Bits bits) { return *(T*)&bits; }
template <class... P, size_t... I> void call(void (*kernel)(P...), const Bits* args, Indices<I...>) {
    kernel(unpack<P>(args[I])...);
}
template <class... P> void call(void (*kernel)(P...), const Bits* args) {
    call(kernel, args, Indices<__integer_pack(sizeof...(P))...>{});
}

template <class T> T shuffle(unsigned mask, T value, unsigned source, int line) {
    static_assert(kind<T> != 'V', "only numbers can be shuffled");
    Bits bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return unpack<T>(meet_warp(mask, bits, line).values[source]);
}

inline unsigned lanes_holding(const Exchange& exchange, Bits value) {
    unsigned lanes = 0;
    for (int i = 0; i < 32; ++i) lanes |= unsigned(exchange.values[i] == value) << i;
    return lanes & exchange.present;
}

}  // namespace emulator

// Vectors
#define VECTORS(T, name)                                                                 \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                   \
    struct name##3 { T x, y, z; };                                                       \
    struct alignas(16) name##4 { T x, y, z, w; };                                        \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                           \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }                   \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }           \
    template <> struct emulator::Element<name##2> { using type = T; };                   \
    template <> struct emulator::Element<name##3> { using type = T; };                   \
    template <> struct emulator::Element<name##4> { using type = T; };
VECTORS(float, float) VECTORS(double, double) VECTORS(int, int) VECTORS(unsigned, uint)
#undef VECTORS

// Barriers, shuffles and votes. The caller's line tells whether threads wait at the same one.
#define HERE int line = __builtin_LINE()
inline void __syncthreads(HERE) { emulator::meet_block(false, line); }
inline int __syncthreads_count(int vote, HERE) { return emulator::meet_block(vote, line); }
inline int __syncthreads_or(int vote, HERE) { return emulator::meet_block(vote, line) > 0; }
inline int __syncthreads_and(int vote, HERE) { return emulator::meet_block(!vote, line) == 0; }
inline void __syncwarp(unsigned mask = ~0u) { emulator::meet_warp(mask, 0, 0); }
inline void __threadfence() {}
inline void __threadfence_block() {}

template <class T> auto __shfl_sync(unsigned mask, T value, int source, int width = 32, HERE) {
    return emulator::shuffle(mask, +value, (emulator::lane & -width) | (source & (width - 1)), line);
}
template <class T> auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, HERE) {
    const unsigned lane = emulator::lane;
    return emulator::shuffle(mask, +value, lane % width >= delta % 32 ? lane - delta % 32 : lane, line);
}
template <class T> auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, HERE) {
    const unsigned lane = emulator::lane;
    return emulator::shuffle(mask, +value, lane % width + delta % 32 < width ? lane + delta % 32 : lane, line);
}
template <class T> auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, HERE) {
    const unsigned lane = emulator::lane, source = lane ^ (flip & 31);
    return emulator::shuffle(mask, +value, source <= (lane | (width - 1)) ? source : lane, line);
}
inline unsigned __ballot_sync(unsigned mask, int vote, HERE) {
    return emulator::lanes_holding(emulator::meet_warp(mask, vote != 0, line), 1);
}
inline unsigned __match_any_sync(unsigned mask, long long value, HERE) {
    return emulator::lanes_holding(emulator::meet_warp(mask, value, line), value);
}
inline int __any_sync(unsigned mask, int vote, HERE) { return __ballot_sync(mask, vote, line) != 0; }
inline int __all_sync(unsigned mask, int vote, HERE) { return __ballot_sync(mask, !vote, line) == 0; }
#undef HERE

// Atomics, for just the types that CUDA has. Threads never run at once, so plain updates do.
#define ATOMIC(name, T, updated) \
    inline T name(T* address, T value) { const T old = *address; *address = (updated); return old; }
#define INTEGER_ATOMICS(T)                                                                              \
    ATOMIC(atomicMin, T, value < old ? value : old) ATOMIC(atomicMax, T, value > old ? value : old)     \
    ATOMIC(atomicOr, T, old | value) ATOMIC(atomicAnd, T, old & value) ATOMIC(atomicXor, T, old ^ value)
#define WORD_ATOMICS(T)                                                                                 \
    ATOMIC(atomicAdd, T, emulator::Bits(old) + value)    ATOMIC(atomicExch, T, value)                   \
    inline T atomicCAS(T* address, T expected, T value) {                                               \
        return *address == expected ? atomicExch(address, value) : *address;                            \
    }
INTEGER_ATOMICS(int) INTEGER_ATOMICS(unsigned) INTEGER_ATOMICS(long long) INTEGER_ATOMICS(unsigned long long)
WORD_ATOMICS(int) WORD_ATOMICS(unsigned) WORD_ATOMICS(unsigned long long)
ATOMIC(atomicSub, int, int(unsigned(old) - value)) ATOMIC(atomicSub, unsigned, old - value)
ATOMIC(atomicAdd, float, old + value) ATOMIC(atomicAdd, double, old + value) ATOMIC(atomicExch, float, value)
#undef ATOMIC
#undef INTEGER_ATOMICS
#undef WORD_ATOMICS

// Bits
template <class T> T __ldg(const T* address) { return *address; }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline unsigned __float_as_uint(float x) { return emulator::bit_cast<unsigned>(x); }
inline int __float_as_int(float x) { return emulator::bit_cast<int>(x); }
inline float __uint_as_float(unsigned x) { return emulator::bit_cast<float>(x); }
inline float __int_as_float(int x) { return emulator::bit_cast<float>(x); }
inline long long __double_as_longlong(double x) { return emulator::bit_cast<long long>(x); }
inline double __longlong_as_double(long long x) { return emulator::bit_cast<double>(x); }

// Mathematics
#define MATH(name, parameters, ...)                                                       \
    inline float name##f parameters(float) { return __builtin_##name##f(__VA_ARGS__); }   \
    inline float name parameters(float) { return __builtin_##name##f(__VA_ARGS__); }      \
    inline double name parameters(double) { return __builtin_##name(__VA_ARGS__); }
#define ONE(T) (T x)
#define TWO(T) (T x, T y)
#define THREE(T) (T x, T y, T z)
MATH(sqrt, ONE, x) MATH(fabs, ONE, x) MATH(exp, ONE, x) MATH(exp2, ONE, x) MATH(expm1, ONE, x) MATH(log, ONE, x)
MATH(log2, ONE, x) MATH(log1p, ONE, x) MATH(sin, ONE, x) MATH(cos, ONE, x) MATH(tanh, ONE, x) MATH(erf, ONE, x)
MATH(floor, ONE, x) MATH(ceil, ONE, x) MATH(rint, ONE, x) MATH(round, ONE, x) MATH(trunc, ONE, x)
MATH(fmin, TWO, x, y) MATH(fmax, TWO, x, y) MATH(pow, TWO, x, y) MATH(hypot, TWO, x, y) MATH(fmod, TWO, x, y)
MATH(copysign, TWO, x, y) MATH(nextafter, TWO, x, y) MATH(atan2, TWO, x, y) MATH(fma, THREE, x, y, z)
#undef MATH
#undef ONE
#undef TWO
#undef THREE

#define REAL(T, letter)                                              \
    inline T __##letter##add_rn(T x, T y) { return x + y; }          \
    inline T __##letter##sub_rn(T x, T y) { return x - y; }          \
    inline T __##letter##mul_rn(T x, T y) { return x * y; }          \
    inline T __##letter##div_rn(T x, T y) { return x / y; }          \
    inline T __##letter##rcp_rn(T x) { return 1 / x; }               \
    inline T __##letter##sqrt_rn(T x) { return sqrt(x); }            \
    inline T rsqrt(T x) { return 1 / sqrt(x); }                      \
    inline T abs(T x) { return fabs(x); }                            \
    inline bool isnan(T x) { return __builtin_isnan(x); }            \
    inline bool isinf(T x) { return __builtin_isinf(x); }            \
    inline bool isfinite(T x) { return __builtin_isfinite(x); }      \
    inline bool signbit(T x) { return __builtin_signbit(x); }
REAL(float, f) REAL(double, d)
#undef REAL
inline float rsqrtf(float x) { return rsqrt(x); }
inline float __expf(float x) { return expf(x); }
inline float __fdividef(float x, float y) { return x / y; }
inline float __fmaf_rn(float x, float y, float z) { return fma(x, y, z); }
inline double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
inline int abs(int x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }

// As on the device, a NaN loses to any number.
template <class A, class B> auto min(A a, B b) { return b < a || a != a ? +b : +a; }
template <class A, class B> auto max(A a, B b) { return b > a || a != a ? +b : +a; }
