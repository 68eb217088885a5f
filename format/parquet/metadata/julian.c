#include "format/parquet/metadata/julian.h"

#include "format/column/calendar.h"

enum {
    /* In days since 1970. */
    FIRST_GREGORIAN_DAY = -141427,
    JULIAN_MARCH_OF_YEAR_0 = -719470,
    DAYS_PER_FOUR_YEARS = 1461,
};

void julian_mark_leaves(parquet_footer *footer)
{
    const view version = footer_find_metadata(footer, "org.apache.spark.version");
    if (!version.data)
        return;
    const bool is_spark_2 = view_starts_with(version, VIEW("2."));
    const bool has_julian_times =
        is_spark_2 || footer_find_metadata(footer, "org.apache.spark.legacyDateTime").data;
    const bool has_julian_int96 = is_spark_2 || view_starts_with(version, VIEW("3.0.")) ||
                                  footer_find_metadata(footer, "org.apache.spark.legacyINT96").data;
    for (size_t i = 0; i < footer->tree.leaf_count; i++) {
        schema_leaf *leaf = &footer->tree.leaves[i];
        if (leaf->type.kind == TYPE_DATE || leaf->type.kind == TYPE_TIMESTAMP)
            leaf->is_julian =
                leaf->physical == PHYSICAL_INT96 ? has_julian_int96 : has_julian_times;
    }
}

bool julian_affects(const schema_leaf *leaf, int64_t time)
{
    return leaf->is_julian &&
           time < FIRST_GREGORIAN_DAY * (leaf->type.kind == TYPE_DATE ? 1 : MICROS_PER_DAY);
}

/* The calendars differ by the leap days of three centuries in four. Years start in March here, so
 * that a leap day ends its year. */
static int64_t days_to_add(int64_t day)
{
    const int64_t year = floor_divide(4 * (day - JULIAN_MARCH_OF_YEAR_0) + 3, DAYS_PER_FOUR_YEARS);
    return 2 - floor_divide(year, 100) + floor_divide(year, 400);
}

void julian_rebase(const schema_leaf *leaf, void *values, size_t count)
{
    int32_t *days = values;
    int64_t *micros = values;
    for (size_t i = 0; leaf->type.kind == TYPE_DATE && i < count; i++)
        if (julian_affects(leaf, days[i]))
            days[i] += (int32_t)days_to_add(days[i]);
    for (size_t i = 0; leaf->type.kind != TYPE_DATE && i < count; i++)
        if (julian_affects(leaf, micros[i]))
            micros[i] += days_to_add(floor_divide(micros[i], MICROS_PER_DAY)) * MICROS_PER_DAY;
}
