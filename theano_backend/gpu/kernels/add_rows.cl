// table[rows[i]] += values[i]. A thread takes one column of every `lanes`-th row of values.
// With one lane, the sums have a fixed order.
#include "dialect.h"

GROUP_KERNEL void add_rows(OUT(T) table, IN(ROW) rows, IN(T) values, ga_long height, ga_long width, ga_long count,
                           ga_long lanes) {
    if (PLACE >= lanes * width) return;
    const ga_long column = PLACE % width;
    for (ga_long i = PLACE / width; i < count; i += lanes) {
        ga_long row = rows[i];
        if (row < 0) row += height;
        const T value = values[i * width + column];
        // Padding is one row many times over, with no gradient. Its additions would queue up.
        if (value != 0 && row >= 0 && row < height) ATOMIC_ADD(table + row * width + column, value);
    }
}
