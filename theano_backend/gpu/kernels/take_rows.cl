// out[i] = table[rows[i]]. A row outside the table gives MISSING, since the host would have to wait to raise an error.
#include "dialect.h"

GROUP_KERNEL void take_rows(IN(T) table, IN(ROW) rows, OUT(T) out, ga_long height, ga_long width, ga_long size) {
    if (PLACE >= size) return;
    ga_long row = rows[PLACE / width];
    if (row < 0) row += height;
    out[PLACE] = row >= 0 && row < height ? table[row * width + PLACE % width] : MISSING;
}
