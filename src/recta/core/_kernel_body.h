/* The arithmetic of _kernel.c, for the instruction set that NAME, TARGET, VECTOR and OP name.
 * TALL by WIDE is the largest tile of sums that fits its registers. */

#define LANES ((int)(sizeof(VECTOR) / sizeof(double)))

/* Fewer lanes take fewer rows at a time, so that none adds up over 64 terms and their rounding. */
#define ROWS (LANES < 4 ? 64 * LANES : BLOCK)

#define FOLD_LANES(name, combine)                                      \
    TARGET INLINE double NAME(name)(VECTOR vector) {                   \
        double lane[LANES];                                            \
        OP(storeu)(lane, vector);                                      \
        for (int half = LANES / 2; half; half /= 2)                    \
            for (int i = 0; i < half; i++) {                           \
                double a = lane[i], b = lane[i + half];                \
                lane[i] = combine;                                     \
            }                                                          \
        return lane[0];                                                \
    }
FOLD_LANES(total, a + b)
FOLD_LANES(least, a < b ? a : b)
FOLD_LANES(most, a > b ? a : b)

/* Copies up to BLOCK values of column c, shifted and scaled. Returns their largest size. */
TARGET INLINE double NAME(pack_column)(const Table *table, Py_ssize_t c, Py_ssize_t start, int rows,
                                       double *restrict out) {
    const Column column = table->columns[c];
    const char *base = (const char *)(uintptr_t)column.address;
    const double *from = out;
#define GATHER(type, row) \
    UNROLLED for (int i = 0; i < rows; i++) out[i] = *(const type *)(base + (row) * column.stride)
    if (table->order) {
        const int64_t *order = table->order + start;
        if (column.size == 4) { GATHER(float, order[i]); }
        else { GATHER(double, order[i]); }
    }
    else if (column.size == 4) { GATHER(float, start + i); }
    else if (column.stride != 8) { GATHER(double, start + i); }
    else from = (const double *)base + start;
#undef GATHER

    double shift = table->shift[c], scale = table->scale[c];
    VECTOR shifts = OP(set1)(shift), scales = OP(set1)(scale);
    VECTOR lows = OP(set1)(from[0]), highs = lows;
    int i = 0;
    for (; i + 2 * LANES <= rows; i += 2 * LANES) {
        VECTOR first = OP(loadu)(from + i), second = OP(loadu)(from + i + LANES);
        lows = OP(min)(lows, OP(min)(first, second));
        highs = OP(max)(highs, OP(max)(first, second));
        OP(storeu)(out + i, (first - shifts) * scales);
        OP(storeu)(out + i + LANES, (second - shifts) * scales);
    }
    double low = NAME(least)(lows), high = NAME(most)(highs);
    for (; i < rows; i++) {
        if (from[i] < low) low = from[i];
        if (from[i] > high) high = from[i];
        out[i] = (from[i] - shift) * scale;
    }
    if (low < table->minimum[c]) table->minimum[c] = low;
    if (high > table->maximum[c]) table->maximum[c] = high;
    return (high - shift > shift - low ? high - shift : shift - low) * scale;
}

/* Rows start to stop, one column after another, for BLAS. */
TARGET static void NAME(pack)(const Table *table, Py_ssize_t start, Py_ssize_t stop, double *out,
                              Py_ssize_t pitch) {
    for (Py_ssize_t row = start; row < stop; row += BLOCK)
        for (Py_ssize_t c = 0; c < table->width; c++)
            NAME(pack_column)(table, c, row, stop - row < BLOCK ? (int)(stop - row) : BLOCK,
                              out + c * pitch + (row - start));
}

TARGET INLINE void NAME(weigh)(const Table *table, Py_ssize_t start, int rows, int padded,
                               Panel *panel) {
    double weights[BLOCK] = {0};
    panel->heaviest = 0;
    for (int i = 0; i < rows; i++) {
        weights[i] = table->weights[table->order ? table->order[start + i] : start + i];
        if (weights[i] > panel->heaviest) panel->heaviest = weights[i];
    }
    for (Py_ssize_t at = 0; at <= table->width * PITCH; at += PITCH)
        for (int i = 0; i < padded; i += LANES) {
            VECTOR weight = OP(loadu)(weights + i), value = OP(loadu)(panel->values + at + i);
            VECTOR product = weight * value;
            OP(storeu)(panel->weighted + at + i, product);
            OP(storeu)(panel->weighted_low + at + i, OP(fmadd)(weight, value, -product));
        }
}

/* Adds the products of `tall` columns from i by `wide` columns from j, on or above the diagonal.
 *
 * Each running sum starts at a bias larger than all that the block can add to it. The sum then
 * moves by an amount that is known exactly, so one more fused operation yields what it dropped.
 * The careful form catches the rounding of that remainder too, in a second biased sum.
 */
TARGET INLINE void NAME(tile)(const Panel *panel, int rows, Py_ssize_t side, Sum *sums,
                              Py_ssize_t i, Py_ssize_t j, Fetch fetch,
                              const int tall, const int wide, const int diagonal,
                              const int weighted, const int careful) {
#define EACH_PRODUCT \
    for (int p = 0; p < tall; p++) for (int q = diagonal ? p : 0; q < wide; q++)
    const double *left = (weighted ? panel->weighted : panel->values) + i * PITCH;
    const double *right = panel->values + j * PITCH;
    double bias[2][2];
    VECTOR high[2][2], middle[2][2], low[2][2];
    EACH_PRODUCT {
        bias[p][q] = 2 * ROWS * panel->heaviest * panel->largest[i + p] * panel->largest[j + q];
        high[p][q] = OP(set1)(bias[p][q]);
        middle[p][q] = OP(set1)(bias[p][q] * 0x1p-43);
        low[p][q] = OP(set1)(0.0);
    }
    for (int r = 0; r < rows; r += LANES, fetch.address += fetch.step) {
        PREFETCH(fetch.address);
        EACH_PRODUCT {
            VECTOR a = OP(loadu)(left + p * PITCH + r), b = OP(loadu)(right + q * PITCH + r);
            VECTOR before = high[p][q], dropped;
            if (careful) {
                VECTOR product = a * b, middle_before = middle[p][q];
                high[p][q] = before + product;
                dropped = product + (before - high[p][q]);
                middle[p][q] = middle_before + dropped;
                dropped = dropped + (middle_before - middle[p][q]) + OP(fmadd)(a, b, -product);
            } else {
                high[p][q] = OP(fmadd)(a, b, before);
                dropped = OP(fmadd)(a, b, before - high[p][q]);
            }
            if (weighted)
                dropped = OP(fmadd)(OP(loadu)(panel->weighted_low + (i + p) * PITCH + r), b, dropped);
            low[p][q] = low[p][q] + dropped;
        }
    }
    EACH_PRODUCT {
        Sum *sum = &sums[(i + p) * side + j + q];
        double carry = add_exactly(&sum->high, NAME(total)(high[p][q] - OP(set1)(bias[p][q])));
        sum->low += add_exactly(&sum->middle, carry);
        sum->low += add_exactly(&sum->middle, NAME(total)(low[p][q]));
        if (careful)
            sum->low += add_exactly(
                &sum->middle, NAME(total)(middle[p][q] - OP(set1)(bias[p][q] * 0x1p-43)));
    }
#undef EACH_PRODUCT
}

/* All products of one block, each with its rounding error. */
TARGET INLINE void NAME(multiply)(const Table *table, const Panel *panel, int rows, Py_ssize_t next,
                                  Sum *sums, const int weighted, const int careful) {
    Py_ssize_t side = table->width + 1, pairs = (side + 1) / 2;
    Fetcher fetcher = fetcher_for(table, next, pairs * (pairs + 1) / 2);
    for (Py_ssize_t i = 0; i < side; i += 2)
        for (Py_ssize_t j = i; j < side; j += 2) {
            Fetch fetch = next_fetch(&fetcher, LANES);
#define TILE(tall, wide, diagonal) \
    NAME(tile)(panel, rows, side, sums, i, j, fetch, tall, wide, diagonal, weighted, careful)
            if (i + 1 == side) TILE(1, 1, 1);
            else if (i == j) TILE(2, 2, 1);
            else if (j + 1 == side) TILE(2, 1, 0);
            else TILE(2, 2, 0);
#undef TILE
        }
}

/* All products of one block in plain float64, added to one running sum for each lane.
 * The panel ends in columns of zeros, so that every tile is whole. */
TARGET INLINE void NAME(multiply_plainly)(const Table *table, const Panel *panel, int rows,
                                          Py_ssize_t next, Sum *sums, int flush) {
    Py_ssize_t side = table->width + 1;
    Fetcher fetcher = fetcher_for(table, next, side * (side + TALL) / (2 * TALL * WIDE));
    double *lanes = panel->lanes;
#define EACH_PRODUCT \
    UNROLLED for (int q = 0; q < WIDE; q++) UNROLLED for (int p = 0; p < TALL; p++)
    for (Py_ssize_t i = 0; i < side; i += TALL)
        for (Py_ssize_t j = i; j < side; j += WIDE, lanes += TALL * WIDE * LANES) {
            const double *left = (table->weights ? panel->weighted : panel->values) + i * PITCH;
            const double *right = panel->values + j * PITCH;
            Fetch fetch = next_fetch(&fetcher, LANES);
            VECTOR sum[TALL * WIDE];
            EACH_PRODUCT sum[p * WIDE + q] = OP(set1)(0.0);
            for (int r = 0; r < rows; r += LANES, fetch.address += fetch.step) {
                PREFETCH(fetch.address);
                EACH_PRODUCT sum[p * WIDE + q] =
                    OP(fmadd)(OP(loadu)(left + p * PITCH + r), OP(loadu)(right + q * PITCH + r),
                              sum[p * WIDE + q]);
            }
            EACH_PRODUCT {
                double *at = lanes + (p * WIDE + q) * LANES;
                OP(storeu)(at, OP(loadu)(at) + sum[p * WIDE + q]);
            }
            for (int at = 0; flush && at < TALL * WIDE; at++) {
                Py_ssize_t row = i + at / WIDE, column = j + at % WIDE;
                if (row <= column && column < side) {
                    Sum *to = &sums[row * side + column];
                    to->middle += add_exactly(&to->high, NAME(total)(OP(loadu)(lanes + at * LANES)));
                }
                OP(storeu)(lanes + at * LANES, OP(set1)(0.0));
            }
        }
#undef EACH_PRODUCT
}

TARGET static void NAME(accumulate)(const Table *table, Py_ssize_t start, Py_ssize_t stop,
                                    Panel *panel, Sum *sums, int precision) {
    for (int i = 0; i < BLOCK && i < stop - start; i++) panel->values[i] = 1;
    panel->largest[0] = 1;
    for (Py_ssize_t row = start, blocks = 1; row < stop; row += ROWS, blocks++) {
        int rows = stop - row < ROWS ? (int)(stop - row) : ROWS;
        int padded = (rows + LANES - 1) / LANES * LANES;
        for (Py_ssize_t c = 1; c <= table->width; c++)
            panel->largest[c] = NAME(pack_column)(table, c - 1, row, rows, panel->values + c * PITCH);
        for (int i = rows; i < padded; i++)
            for (Py_ssize_t c = 0; c <= table->width; c++) panel->values[c * PITCH + i] = 0;
        if (table->weights) NAME(weigh)(table, row, rows, padded, panel);
#define MULTIPLY(weighted, careful) \
    NAME(multiply)(table, panel, padded, row + ROWS, sums, weighted, careful)
        if (precision == PLAIN)
            NAME(multiply_plainly)(table, panel, padded, row + ROWS, sums,
                                   blocks % 16 == 0 || row + ROWS >= stop);
        else if (table->weights && precision == CAREFUL) MULTIPLY(1, 1);
        else if (table->weights) MULTIPLY(1, 0);
        else if (precision == CAREFUL) MULTIPLY(0, 1);
        else MULTIPLY(0, 0);
#undef MULTIPLY
    }
}

#undef FOLD_LANES
#undef LANES
#undef ROWS
#undef NAME
#undef TARGET
#undef VECTOR
#undef OP
#undef TALL
#undef WIDE
