#include "format/parquet/metadata/page_header.h"

/* Field IDs of the headers for each type of page. */
enum {
    FIELD_DATA = 5,
    FIELD_DICTIONARY = 7,
    FIELD_DATA_V2 = 8,
};

/* Where an integer field of one of those headers goes; NULL for those we do not use. */
static int32_t *detail_field(page_header *header, int header_id, int id)
{
    int32_t *const data[] = {NULL, &header->value_count, &header->encoding,
                             &header->definition_encoding, &header->repetition_encoding};
    int32_t *const data_v2[] = {NULL,
                                &header->value_count,
                                NULL,
                                NULL,
                                &header->encoding,
                                &header->definition_bytes,
                                &header->repetition_bytes};
    if (header_id == FIELD_DATA_V2)
        return (size_t)id < COUNT_OF(data_v2) ? data_v2[id] : NULL;
    /* A dictionary page's header starts with the same two fields. */
    return (size_t)id < (header_id == FIELD_DATA ? COUNT_OF(data) : 3) ? data[id] : NULL;
}

static void read_details(cursor *in, int header_id, page_header *out)
{
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        int32_t *number = detail_field(out, header_id, f.id);
        if (number)
            *number = thrift_read_i32(in, f.type);
        else if (header_id == FIELD_DATA_V2 && f.id == 7)
            out->is_uncompressed = !thrift_read_bool(in, f.type);
        else
            thrift_skip(in, f.type);
    }
}

bool page_header_read(cursor *in, page_header *out)
{
    *out = (page_header){.type = -1, .uncompressed_size = -1, .compressed_size = -1};
    int details = 0;
    for (thrift_field f = {0}; thrift_next_field(in, &f);) {
        if (f.id == 1) {
            out->type = thrift_read_i32(in, f.type);
        } else if (f.id == 2) {
            out->uncompressed_size = thrift_read_i32(in, f.type);
        } else if (f.id == 3) {
            out->compressed_size = thrift_read_i32(in, f.type);
        } else if (f.id == 4) {
            out->has_crc = true;
            out->crc = (uint32_t)thrift_read_i64(in, f.type);
        } else if (f.id != FIELD_DATA && f.id != FIELD_DICTIONARY && f.id != FIELD_DATA_V2) {
            thrift_skip(in, f.type);
        } else if (thrift_is_struct(in, f.type)) {
            details = f.id;
            read_details(in, f.id, out);
        }
    }
    const bool lacks_details = (out->type == PAGE_DATA && details != FIELD_DATA) ||
                               (out->type == PAGE_DICTIONARY && details != FIELD_DICTIONARY) ||
                               (out->type == PAGE_DATA_V2 && details != FIELD_DATA_V2);
    return !in->overrun && !lacks_details && out->type >= 0 && out->uncompressed_size >= 0 &&
           out->compressed_size >= 0 && out->value_count >= 0 && out->definition_bytes >= 0 &&
           out->repetition_bytes >= 0;
}

void page_header_write(const page_header *header, buffer *out)
{
    thrift_struct s = {out};
    thrift_put_i32(&s, 1, header->type);
    thrift_put_i32(&s, 2, header->uncompressed_size);
    thrift_put_i32(&s, 3, header->compressed_size);
    thrift_struct details =
        thrift_put_struct(&s, header->type == PAGE_DATA ? FIELD_DATA : FIELD_DICTIONARY);
    thrift_put_i32(&details, 1, header->value_count);
    thrift_put_i32(&details, 2, header->encoding);
    if (header->type == PAGE_DATA) {
        thrift_put_i32(&details, 3, ENCODING_RLE);
        thrift_put_i32(&details, 4, ENCODING_RLE);
    }
    thrift_end(&details);
    thrift_end(&s);
}
