// What a compiled kernel and the worker that runs it know of each other.
#pragma once

struct dim3 { unsigned x, y, z; };
extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

using Bits = unsigned long long;

// A NaN as float and as double, and a huge index as an integer.
constexpr Bits POISON = 0x7ffa5a5a7ffa5a5aULL;

// What the lanes of a warp brought to a shuffle or vote. Lanes that took no part hold POISON.
struct Exchange { Bits values[32]; unsigned present; };

extern unsigned lane;
extern unsigned char* const dynamic_shared;

int meet_block(bool vote, int line);  // returns the number of votes in favour
const Exchange& meet_warp(unsigned mask, Bits value, int line);
bool declare_shared(const volatile void* start, unsigned long bytes);

}  // namespace emulator
