/* Cross-products of columns in about 100 bits. kernel.py is the only caller and documents it.
 *
 * This file reads the arguments and picks a build; _kernel_body.h holds the arithmetic, and is
 * compiled once for each instruction set. Build with -ffp-contract=off and never with fast-math.
 */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BLOCK 256           /* rows at a time: a dozen columns of them stay in the first cache */
#define PITCH (BLOCK + 8)   /* so that columns do not fall on the same cache sets */
#define SPARE 6             /* columns of zeros after a panel, and the longest side of a tile */

enum { PLAIN, FAST, CAREFUL };   /* about 53, 97 and 106 bits */

typedef struct {
    int64_t address, stride;
    int64_t size;           /* 8 for float64, 4 for float32 */
    int64_t rank;           /* its place in the row of a row-major array, and otherwise 0 */
} Column;

typedef struct {
    Column *columns;
    Py_ssize_t width;
    const int64_t *order;   /* the rows to take, or NULL for all in turn */
    const double *weights;
    const double *shift, *scale;
    double *minimum, *maximum;
    Py_ssize_t ahead;       /* added to a place in `order`, it gives a row of the next stretch */
} Table;

/* Three doubles: running sums of many blocks would lose bits in two. */
typedef struct { double high, middle, low; } Sum;

/* One block, shifted and scaled, under a column of ones; and the same times the weights. */
typedef struct {
    double *values, *weighted, *weighted_low, *largest, *lanes;
    double heaviest;
} Panel;

static inline double add_exactly(double *sum, double term) {
    double total = *sum + term, part = total - *sum;
    double error = (*sum - (total - part)) + (term - part);
    *sum = total;
    return error;
}

/* While one block is multiplied, its tiles share out the fetching of the next. */
typedef struct { const Table *table; Py_ssize_t row, column; int share, shares; } Fetcher;
typedef struct { uintptr_t address; int step; } Fetch;

static inline Fetcher fetcher_for(const Table *table, Py_ssize_t row, Py_ssize_t tiles) {
    int shares = tiles >= 4 * table->width ? 4 : tiles >= 2 * table->width ? 2 : 1;
    return (Fetcher){table, row + table->ahead, 0, 0, shares};
}

static inline Fetch next_fetch(Fetcher *from, int lanes) {
    if (from->column == from->table->width) return (Fetch){(uintptr_t)from, 0};
    const Column *column = &from->table->columns[from->column];
    int64_t values = column->rank * (BLOCK - 1) + from->share * BLOCK / from->shares;
    if (++from->share == from->shares) from->share = 0, from->column++;
    return (Fetch){(uintptr_t)(column->address + from->row * column->stride + values * column->size),
                   (int)(lanes * column->size / from->shares)};
}

#if defined(__GNUC__)
#define INLINE static inline __attribute__((always_inline))
#define PREFETCH(address) __builtin_prefetch((const void *)(address), 0, 2)
#define UNROLLED _Pragma("GCC unroll 8")
#else
#define INLINE static inline
#define PREFETCH(address) ((void)(address))
#define UNROLLED
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#define X86 1
#include <immintrin.h>

#define NAME(name) name##_avx512
#define TARGET __attribute__((target("avx512f")))
#define VECTOR __m512d
#define OP(name) _mm512_##name##_pd
#define TALL 6
#define WIDE 4
#include "_kernel_body.h"

#define NAME(name) name##_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define VECTOR __m256d
#define OP(name) _mm256_##name##_pd
#define TALL 3
#define WIDE 4
#include "_kernel_body.h"
#endif

#if defined(__GNUC__) && defined(__aarch64__)
#include <arm_neon.h>
#define VECTOR float64x2_t
#define portable_set1 vdupq_n_f64
#define portable_loadu vld1q_f64
#define portable_storeu vst1q_f64
#define portable_fmadd(a, b, c) vfmaq_f64(c, a, b)
#define portable_min vminq_f64
#define portable_max vmaxq_f64
#else
#define VECTOR double
#define portable_set1(x) (x)
#define portable_loadu(address) (*(address))
#define portable_storeu(address, x) (*(address) = (x))
#define portable_fmadd fma
#define portable_min(a, b) ((a) < (b) ? (a) : (b))
#define portable_max(a, b) ((a) > (b) ? (a) : (b))
#endif
#define NAME(name) name##_portable
#define TARGET
#define OP(name) portable_##name
#define TALL 4
#define WIDE 4
#include "_kernel_body.h"

typedef struct {
    const char *name;
    void (*pack)(const Table *, Py_ssize_t, Py_ssize_t, double *, Py_ssize_t);
    void (*accumulate)(const Table *, Py_ssize_t, Py_ssize_t, Panel *, Sum *, int);
} Build;

static Build builds[3];     /* those that this processor can run, fastest first */
static int build_count;

static void find_builds(void) {
    build_count = 0;
#ifdef X86
    if (__builtin_cpu_supports("avx512f"))
        builds[build_count++] = (Build){"AVX-512", pack_avx512, accumulate_avx512};
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        builds[build_count++] = (Build){"AVX2", pack_avx2, accumulate_avx2};
#endif
    builds[build_count++] = (Build){"portable", pack_portable, accumulate_portable};
}

/* Arrays arrive as addresses; kernel.py checks their types and keeps them alive. */
static int read_table(PyObject *description, void *result) {
    unsigned long long at[7];
    Table *table = result;
    if (!PyArg_ParseTuple(description, "KnKKKKKK", &at[0], &table->width, &at[1], &at[2], &at[3],
                          &at[4], &at[5], &at[6]))
        return 0;
    table->columns = (Column *)(uintptr_t)at[0];
    table->order = (const int64_t *)(uintptr_t)at[1];
    table->weights = (const double *)(uintptr_t)at[2];
    table->shift = (const double *)(uintptr_t)at[3];
    table->scale = (const double *)(uintptr_t)at[4];
    table->minimum = (double *)(uintptr_t)at[5];
    table->maximum = (double *)(uintptr_t)at[6];
    table->ahead = 0;
    return 1;
}

static PyObject *pack(PyObject *module, PyObject *arguments) {
    Table table;
    int build;
    Py_ssize_t start, stop, pitch;
    unsigned long long out;
    if (!PyArg_ParseTuple(arguments, "iO&nnKn", &build, read_table, &table, &start, &stop, &out,
                          &pitch))
        return NULL;
    Py_BEGIN_ALLOW_THREADS
    builds[build].pack(&table, start, stop, (double *)(uintptr_t)out, pitch);
    Py_END_ALLOW_THREADS
    Py_RETURN_NONE;
}

static void write_pairs(Sum *sums, Py_ssize_t side, double *high, double *low) {
    for (Py_ssize_t i = 0; i < side; i++)
        for (Py_ssize_t j = i; j < side; j++) {
            Sum *sum = &sums[i * side + j];
            double rest = add_exactly(&sum->high, sum->middle) + sum->low;
            low[i * side + j] = low[j * side + i] = add_exactly(&sum->high, rest);
            high[i * side + j] = high[j * side + i] = sum->high;
        }
}

/* Takes the rows a stretch at a time, sorted by group, so that each is fetched from memory once. */
static void accumulate_groups(const Build *build, Table *table, Py_ssize_t rows, Py_ssize_t stretch,
                              const int32_t *codes, Py_ssize_t groups, int64_t *order, Panel *panel,
                              Sum *sums, int precision) {
    int64_t *next = order + stretch;
    Py_ssize_t side = table->width + 1;
    table->order = order;
    for (Py_ssize_t start = 0; start < rows; start += stretch) {
        Py_ssize_t stop = start + stretch < rows ? start + stretch : rows;
        table->ahead = stop - BLOCK;
        memset(next, 0, (groups + 1) * sizeof(int64_t));
        for (Py_ssize_t row = start; row < stop; row++) next[codes[row] + 1]++;
        for (Py_ssize_t g = 0; g < groups; g++) next[g + 1] += next[g];
        for (Py_ssize_t row = start; row < stop; row++) order[next[codes[row]]++] = row;
        for (Py_ssize_t g = 0; g < groups; g++)
            build->accumulate(table, g ? next[g - 1] : 0, next[g], panel, sums + g * side * side,
                              precision);
    }
}

static PyObject *accumulate(PyObject *module, PyObject *arguments) {
    Table table;
    int build, precision;
    Py_ssize_t rows, groups;
    unsigned long long codes_at, high_at, low_at;
    if (!PyArg_ParseTuple(arguments, "iO&nKniKK", &build, read_table, &table, &rows, &codes_at,
                          &groups, &precision, &high_at, &low_at))
        return NULL;
    double *high = (double *)(uintptr_t)high_at, *low = (double *)(uintptr_t)low_at;
    Py_ssize_t side = table.width + 1, area = (side + SPARE) * PITCH;
    Py_ssize_t lanes = precision == PLAIN ? 4 * (side + 2 * SPARE) * (side + 2 * SPARE) : 0;
    /* A little under whole blocks, so that a group with a row to spare needs no further one. */
    Py_ssize_t stretch = groups * (BLOCK - 4) * (precision == PLAIN ? 16 : 1);
    stretch = stretch < rows ? stretch : rows;
    Sum *sums = calloc(groups * side * side, sizeof(Sum));
    double *scratch = calloc(3 * area + lanes + side + 8, sizeof(double));
    int64_t *order = malloc((stretch + groups + 1) * sizeof(int64_t));
    int failed = !sums || !scratch || !order;
    if (!failed) {
        double *aligned = scratch + (-(uintptr_t)scratch % 64) / sizeof(double);
        double *last = aligned + 3 * area;
        Panel panel = {aligned, aligned + area, aligned + 2 * area, last + lanes, last, 1};
        Py_BEGIN_ALLOW_THREADS
        if (codes_at)
            accumulate_groups(&builds[build], &table, rows, stretch,
                              (const int32_t *)(uintptr_t)codes_at, groups, order, &panel, sums,
                              precision);
        else
            builds[build].accumulate(&table, 0, rows, &panel, sums, precision);
        for (Py_ssize_t at = 0; at < groups * side * side; at += side * side)
            write_pairs(sums + at, side, high + at, low + at);
        Py_END_ALLOW_THREADS
    }
    free(sums);
    free(scratch);
    free(order);
    if (failed) return PyErr_NoMemory();
    Py_RETURN_NONE;
}

static PyObject *build_names(PyObject *module, PyObject *unused) {
    PyObject *names = PyTuple_New(build_count);
    for (int i = 0; names && i < build_count; i++)
        PyTuple_SetItem(names, i, PyUnicode_FromString(builds[i].name));
    return names;
}

static PyMethodDef methods[] = {
    {"accumulate", accumulate, METH_VARARGS, NULL},
    {"pack", pack, METH_VARARGS, NULL},
    {"builds", build_names, METH_NOARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_kernel", NULL, -1, methods};

PyMODINIT_FUNC PyInit__kernel(void) {
    find_builds();
    return PyModule_Create(&definition);
}
