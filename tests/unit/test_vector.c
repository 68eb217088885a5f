#include "format/column/vector.h"
#include "tests/unit/unit.h"

static const field list_of_text = {.name = "element", .type = {TYPE_STRING}};

/* Row i is NULL when i % 5 == 0, and otherwise holds i % 4 strings. */
static vector *make_lists(size_t rows)
{
    error err;
    vector *lists;
    REQUIRE_OK(vector_new(&(data_type){.kind = TYPE_LIST, .children = {&list_of_text, 1}}, 0,
                          &lists, &err));
    for (size_t row = 0; row < rows; row++) {
        for (size_t i = 0; row % 5 && i < row % 4; i++)
            REQUIRE_OK(vector_append_value(
                lists->children[0],
                &(value){.is_null = i == 1,
                         .bytes = {"a string that is longer than a short copy", row % 41}},
                &err));
        REQUIRE_OK(row % 5 ? vector_append_nested(lists, &err) : vector_append_null(lists, &err));
    }
    return lists;
}

TEST(vector, ranges_keep_their_nulls_at_every_alignment)
{
    error err;
    vector *lists = make_lists(200), *copy;
    REQUIRE_OK(vector_new_like(lists, 0, &copy, &err));
    for (size_t first = 0; first < 70; first++) {
        const size_t start = copy->length;
        REQUIRE_OK(vector_append_range(copy, lists, first, 125, &err));
        for (size_t i = 0; i < 125; i++)
            REQUIRE(vector_equal(copy, start + i, lists, first + i));
        REQUIRE(vector_null_count(copy) == 25 * (first + 1));
    }
    vector_truncate(copy, 1);
    REQUIRE_OK(
        vector_append_rows(copy, lists, (const uint32_t[]){199, 3, 1, 2, 6, NO_ROW}, 6, &err));
    REQUIRE(vector_equal(copy, 1, lists, 199) && vector_equal(copy, 5, lists, 6) &&
            vector_null_count(copy) == 2);
    REQUIRE(vector_compare(copy, 2, lists, 1) > 0 && vector_compare(copy, 6, lists, 4) < 0);
    vector_release(copy);
    vector_release(lists);
}

TEST(vector, both_forms_of_a_string_are_equal)
{
    error err;
    vector *constant, *taken, *flat;
    REQUIRE_OK(
        vector_new_constant(&list_of_text.type, &(value){.bytes = VIEW("")}, 3, &constant, &err));
    REQUIRE_OK(vector_take(constant, (const uint32_t[]){2, NO_ROW}, 2, &taken, &err));
    REQUIRE_OK(vector_flatten(taken, &flat, &err));
    uint8_t differs[2] = {0};
    REQUIRE(taken->dictionary && !flat->dictionary);
    REQUIRE(vector_mark_different(flat, NULL, constant, NULL, 2, differs) == 1 && differs[1]);
    vector_release(flat);
    vector_release(taken);
    vector_release(constant);
}

TEST(vector, column_lists_take_quotes_and_refuse_repeats)
{
    error err;
    arena mem = {0};
    buffer printed = {0};
    column_list list;
    const schema columns = {(const field[]){{.name = "Id"}, {.name = "a,b"}}, 2};
    REQUIRE_OK(column_list_parse(&columns, " `a,b` , ID", &mem, &list, &err));
    column_list_print(&columns, list, &printed);
    REQUIRE(strcmp(buffer_text(&printed), "`a,b`,Id") == 0);
    REQUIRE_FAILS(column_list_parse(&columns, "id,Id", &mem, &list, &err), ERR_USAGE, "twice");
    REQUIRE_FAILS(column_list_parse(&columns, "id,", &mem, &list, &err), ERR_USAGE, "empty");
    buffer_release(&printed);
    arena_release(&mem);
}
