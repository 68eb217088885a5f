#include "format/text/wanted_columns.h"

const field *wanted_columns_find(const wanted_columns *wanted, view name)
{
    char cleaned[1024];
    size_t index = schema_find(&wanted->types, name);
    if (index == NO_COLUMN && wanted->cleans_names && name.size <= sizeof cleaned) {
        for (size_t i = 0; i < name.size; i++)
            cleaned[i] = name.data[i] && strchr(" ,;{}()=\t\n", name.data[i]) ? '_' : name.data[i];
        index = schema_find(&wanted->types, (view){cleaned, name.size});
    }
    return index == NO_COLUMN ? NULL : &wanted->types.fields[index];
}
