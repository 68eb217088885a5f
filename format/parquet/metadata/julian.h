/* Spark 2, and later versions in LEGACY rebase mode, count days before 15 October 1582 in the
 * Julian calendar. They mean the same year, month and day in ours. */
#ifndef FORMAT_PARQUET_METADATA_JULIAN_H
#define FORMAT_PARQUET_METADATA_JULIAN_H

#include "format/parquet/metadata/footer.h"

/* Sets is_julian on the dates and timestamps of such a writer. */
void julian_mark_leaves(parquet_footer *footer);
/* Whether a date or timestamp of this leaf is stored as another number than it reads as. */
bool julian_affects(const schema_leaf *leaf, int64_t time);
/* Corrects the values of a marked leaf, which have its Delta type. */
void julian_rebase(const schema_leaf *leaf, void *values, size_t count);

#endif
