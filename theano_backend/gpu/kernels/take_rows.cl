// out[i] = table[rows[i]]. To raise an error the host would have to wait, so a row outside the table is MISSING.
#include "dialect.h"

GROUP_KERNEL void take_rows(IN(T) table, IN(ROW) rows, OUT(T) out, ga_long height, ga_long width, ga_long size) {
    if (PLACE >= size) return;
    ga_long row = rows[PLACE / width];
    if (row < 0) row += height;
    out[PLACE] = row >= 0 && row < height ? table[row * width + PLACE % width] : MISSING;
}
