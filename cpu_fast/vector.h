// All that differs between instruction sets. The kernels use the compiler's generic vectors, and
// these few operations for which it has no operator.
#pragma once

#include <string.h>

#include "cpu_fast/kernels.h"

#if defined(KERNELS_AVX512)
#include <immintrin.h>
enum { LANES = 16, REGISTERS = 32 };
#elif defined(KERNELS_AVX2)
#include <immintrin.h>
enum { LANES = 8, REGISTERS = 16 };
#elif defined(KERNELS_NEON)
#include <arm_neon.h>
enum { LANES = 4, REGISTERS = 32 };
#elif defined(KERNELS_WIDE) // AVX-512's sizes in plain C, so that any machine can test them
enum { LANES = 16, REGISTERS = 32 };
#else
enum { LANES = 4, REGISTERS = 16 };
#endif

// Arguments that are constants at the call become constants in the body, so that arrays of
// vectors turn into registers. With a sanitizer's checks, all those copies take minutes to compile.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define INLINE static inline
#define UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

// Stops the compiler from folding a pointer's origin into every address made from it.
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

typedef float Vector __attribute__((vector_size(4 * LANES)));
typedef int32_t Integers __attribute__((vector_size(4 * LANES))); // a comparison gives 0 or -1
typedef float LooseVector __attribute__((vector_size(4 * LANES), aligned(4)));
typedef int32_t LooseIntegers __attribute__((vector_size(4 * LANES), aligned(4)));

INLINE Vector load(const float *from) {
    return *(const LooseVector *)from;
}

INLINE void store(float *to, Vector value) {
    *(LooseVector *)to = value;
}

INLINE Integers load_integers(const int32_t *from) {
    return *(const LooseIntegers *)from;
}

INLINE void store_integers(int32_t *to, Integers value) {
    *(LooseIntegers *)to = value;
}

INLINE Vector splat(float value) {
    return value - (Vector){0};
}

INLINE Integers splat_integer(int32_t value) {
    return value + (Integers){0};
}

INLINE Integers lane_numbers(void) {
    static const int32_t NUMBERS[MAX_LANES] = {0, 1, 2,  3,  4,  5,  6,  7,
                                               8, 9, 10, 11, 12, 13, 14, 15};
    return load_integers(NUMBERS);
}

INLINE Vector keep_where(Integers mask, Vector value) {
    return (Vector)(mask & (Integers)value);
}

INLINE Vector choose(Integers mask, Vector yes, Vector no) {
#if defined(KERNELS_AVX512)
    return (Vector)_mm512_ternarylogic_epi32((__m512i)mask, (__m512i)yes, (__m512i)no, 0xCA);
#elif defined(KERNELS_AVX2)
    return _mm256_blendv_ps(no, yes, (Vector)mask);
#else
    return (Vector)((mask & (Integers)yes) | (~mask & (Integers)no));
#endif
}

// a > b ? yes : no
INLINE Vector if_greater(Vector a, Vector b, Vector yes, Vector no) {
#if defined(KERNELS_AVX512)
    return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_GT_OQ), no, yes);
#else
    return choose(a > b, yes, no);
#endif
}

// a > b ? a : b
INLINE Vector maximum(Vector a, Vector b) {
#if defined(KERNELS_AVX512)
    return _mm512_max_ps(a, b);
#elif defined(KERNELS_AVX2)
    return _mm256_max_ps(a, b);
#else
    return if_greater(a, b, a, b);
#endif
}

// a * b + c
INLINE Vector multiply_add(Vector a, Vector b, Vector c) {
#if defined(KERNELS_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(KERNELS_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(KERNELS_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

typedef int8_t Bytes __attribute__((vector_size(LANES), aligned(1)));

INLINE Integers load_bytes(const int8_t *from) {
#if defined(KERNELS_AVX512)
    return (Integers)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)from));
#elif defined(KERNELS_AVX2)
    return (Integers)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)from));
#else
    return __builtin_convertvector(*(const Bytes *)from, Integers);
#endif
}

// Every lane fits a byte.
INLINE void store_bytes(int8_t *to, Integers value) {
#if defined(KERNELS_AVX512)
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)value));
#elif defined(KERNELS_AVX2)
    __m128i halves = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value),
                                     _mm256_extracti128_si256((__m256i)value, 1));
    _mm_storel_epi64((void *)to, _mm_packs_epi16(halves, halves));
#else
    *(Bytes *)to = __builtin_convertvector(value, Bytes);
#endif
}

// LANES unsigned 16-bit numbers.
INLINE Integers load_halves(const void *from) {
#if defined(KERNELS_AVX512)
    return (Integers)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
#elif defined(KERNELS_AVX2)
    return (Integers)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
#else
    uint16_t __attribute__((vector_size(2 * LANES))) halves;
    memcpy(&halves, from, sizeof halves);
    return __builtin_convertvector(halves, Integers);
#endif
}

#if defined(KERNELS_AVX2)
// For each 8-bit mask, the positions of its set bits, a byte each.
#define PLACE(m, i) ((uint64_t)((m) >> (i)&1) * (i) << 8 * __builtin_popcount((m) % (1 << (i))))
#define PLACES(m)                                                                                  \
    (PLACE(m, 1) | PLACE(m, 2) | PLACE(m, 3) | PLACE(m, 4) | PLACE(m, 5) | PLACE(m, 6) |           \
     PLACE(m, 7))
#define PLACES_4(m) PLACES(m), PLACES((m) + 1), PLACES((m) + 2), PLACES((m) + 3)
#define PLACES_16(m) PLACES_4(m), PLACES_4((m) + 4), PLACES_4((m) + 8), PLACES_4((m) + 12)
#define PLACES_64(m) PLACES_16(m), PLACES_16((m) + 16), PLACES_16((m) + 32), PLACES_16((m) + 48)
static const uint64_t SET_BITS[256] = {PLACES_64(0), PLACES_64(64), PLACES_64(128), PLACES_64(192)};
#endif

// Writes the lanes that are not zero (a NaN is not), and the same lanes of `index`. Returns how
// many there are; up to LANES entries are overwritten.
INLINE int compress(Vector value, Integers index, float *values, int *indices) {
#if defined(KERNELS_AVX512)
    __mmask16 mask = _mm512_cmp_ps_mask(value, splat(0), _CMP_NEQ_UQ);
    store(values, _mm512_mask_compress_ps(value, mask, value));
    _mm512_storeu_si512(indices, _mm512_mask_compress_epi32((__m512i)index, mask, (__m512i)index));
    return __builtin_popcount(mask);
#elif defined(KERNELS_AVX2)
    int mask = _mm256_movemask_ps((Vector)(value != 0));
    __m256i places = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)&SET_BITS[mask]));
    store(values, _mm256_permutevar8x32_ps(value, places));
    store_integers(indices, (Integers)_mm256_permutevar8x32_epi32((__m256i)index, places));
    return __builtin_popcount(mask);
#else
    int count = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        values[count] = value[lane];
        indices[count] = index[lane];
        count += value[lane] != 0;
    }
    return count;
#endif
}

#if defined(KERNELS_AVX512) || defined(KERNELS_AVX2)
enum { SQUARE = 8 };

// The loads put rows i and i + 4 side by side, which leaves two 4x4 transposes within halves.
INLINE void transpose_square(const float *from, ptrdiff_t from_stride, float *to,
                             ptrdiff_t to_stride) {
    UNROLL for (int half = 0; half < 8; half += 4) {
        __m256 r[4];
        UNROLL for (int i = 0; i < 4; i++) {
            __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(from + i * from_stride + half));
            r[i] = _mm256_insertf128_ps(low, _mm_loadu_ps(from + (i + 4) * from_stride + half), 1);
        }
        __m256 a = _mm256_unpacklo_ps(r[0], r[1]), b = _mm256_unpacklo_ps(r[2], r[3]);
        __m256 c = _mm256_unpackhi_ps(r[0], r[1]), d = _mm256_unpackhi_ps(r[2], r[3]);
        _mm256_storeu_ps(to + (half + 0) * to_stride, _mm256_shuffle_ps(a, b, 0x44));
        _mm256_storeu_ps(to + (half + 1) * to_stride, _mm256_shuffle_ps(a, b, 0xEE));
        _mm256_storeu_ps(to + (half + 2) * to_stride, _mm256_shuffle_ps(c, d, 0x44));
        _mm256_storeu_ps(to + (half + 3) * to_stride, _mm256_shuffle_ps(c, d, 0xEE));
    }
}
#else
enum { SQUARE = 4 };

INLINE void transpose_square(const float *restrict from, ptrdiff_t from_stride, float *restrict to,
                             ptrdiff_t to_stride) {
    UNROLL for (int i = 0; i < SQUARE; i++) {
        UNROLL for (int j = 0; j < SQUARE; j++) to[i * to_stride + j] = from[j * from_stride + i];
    }
}
#endif
