/* The arithmetic of _kernel.c, for the instruction set that NAME, TARGET, VECTOR and OP name. */

#define LANES ((int)(sizeof(VECTOR) / sizeof(double)))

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
    for (int i = 0; i < rows; i++) out[i] = *(const type *)(base + (row) * column.stride)
    if (table->order) {
        const int64_t *order = table->order + start;
        if (column.size == 4) GATHER(float, order[i]);
        else GATHER(double, order[i]);
    } else if (column.size == 4) GATHER(float, start + i);
    else if (column.stride == 8) from = (const double *)base + start;
    else GATHER(double, start + i);
#undef GATHER

    double shift = table->shift[c], scale = table->scale[c];
    VECTOR shifts = OP(set1)(shift), scales = OP(set1)(scale);
    VECTOR lows = OP(set1)(from[0]), highs = lows;
    int i = 0;
    for (; i + LANES <= rows; i += LANES) {
        VECTOR values = OP(loadu)(from + i);
        lows = OP(min)(lows, values);
        highs = OP(max)(highs, values);
        OP(storeu)(out + i, (values - shifts) * scales);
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
                              Py_ssize_t i, Py_ssize_t j, uintptr_t ahead, int step,
                              const int tall, const int wide, const int diagonal,
                              const int weighted, const int careful) {
#define EACH_PRODUCT \
    for (int p = 0; p < tall; p++) for (int q = diagonal ? p : 0; q < wide; q++)
    const double *left = (weighted ? panel->weighted : panel->values) + i * PITCH;
    const double *right = panel->values + j * PITCH;
    double bias[2][2];
    VECTOR high[2][2], middle[2][2], low[2][2];
    EACH_PRODUCT {
        bias[p][q] = 2 * BLOCK * panel->heaviest * panel->largest[i + p] * panel->largest[j + q];
        high[p][q] = OP(set1)(bias[p][q]);
        middle[p][q] = OP(set1)(bias[p][q] * 0x1p-43);
        low[p][q] = OP(set1)(0.0);
    }
    for (int r = 0; r < rows; r += LANES, ahead += step) {
        PREFETCH(ahead);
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

/* All products of one block. Meanwhile the tiles share out the fetching of the block at `next`. */
TARGET INLINE void NAME(multiply)(const Table *table, const Panel *panel, int rows, Py_ssize_t next,
                                  Sum *sums, const int weighted, const int careful) {
    Py_ssize_t side = table->width + 1, pairs = (side + 1) / 2, c = 0, share = 0;
    Py_ssize_t shares = table->width ? pairs * (pairs + 1) / 2 / table->width : 1;
    shares = shares >= 4 ? 4 : shares >= 2 ? 2 : 1;
    for (Py_ssize_t i = 0; i < side; i += 2)
        for (Py_ssize_t j = i; j < side; j += 2) {
            uintptr_t ahead = (uintptr_t)panel->values;
            int step = 0;
            if (c < table->width && !table->order) {
                const Column *column = &table->columns[c];
                step = (int)(LANES * column->size / shares);
                ahead = (uintptr_t)(column->address + next * column->stride +
                                    column->size * (column->rank * (BLOCK - 1) +
                                                    share * BLOCK / shares));
                if (++share == shares) share = 0, c++;
            }
#define TILE(tall, wide, diagonal) \
    NAME(tile)(panel, rows, side, sums, i, j, ahead, step, tall, wide, diagonal, weighted, careful)
            if (i + 1 == side) TILE(1, 1, 1);
            else if (i == j) TILE(2, 2, 1);
            else if (j + 1 == side) TILE(2, 1, 0);
            else TILE(2, 2, 0);
#undef TILE
        }
}

TARGET static void NAME(accumulate)(const Table *table, Py_ssize_t start, Py_ssize_t stop,
                                    Panel *panel, Sum *sums, int careful) {
    for (int i = 0; i < BLOCK; i++) panel->values[i] = 1;
    panel->largest[0] = 1;
    for (Py_ssize_t row = start; row < stop; row += BLOCK) {
        int rows = stop - row < BLOCK ? (int)(stop - row) : BLOCK;
        int padded = (rows + LANES - 1) / LANES * LANES;
        for (Py_ssize_t c = 1; c <= table->width; c++)
            panel->largest[c] = NAME(pack_column)(table, c - 1, row, rows, panel->values + c * PITCH);
        for (int i = rows; i < padded; i++)
            for (Py_ssize_t c = 0; c <= table->width; c++) panel->values[c * PITCH + i] = 0;
        if (table->weights) NAME(weigh)(table, row, rows, padded, panel);
#define MULTIPLY(weighted, careful) \
    NAME(multiply)(table, panel, padded, row + BLOCK, sums, weighted, careful)
        if (table->weights && careful) MULTIPLY(1, 1);
        else if (table->weights) MULTIPLY(1, 0);
        else if (careful) MULTIPLY(0, 1);
        else MULTIPLY(0, 0);
#undef MULTIPLY
    }
}

#undef FOLD_LANES
#undef LANES
#undef NAME
#undef TARGET
#undef VECTOR
#undef OP
