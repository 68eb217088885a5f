/* XML through Expat, which is loaded on first use. Names lose their namespace prefix. A document
 * with a DOCTYPE is refused, so no entity is ever expanded. Bad XML is ERR_CORRUPT. */
#ifndef ENGINE_RUNTIME_XML_H
#define ENGINE_RUNTIME_XML_H

#include "format/base/arena.h"

/* ---- As a stream, for large documents ---- */

/* Any may be NULL. A failure ends the parse and is what xml_parser_feed returns. */
typedef struct {
    status (*on_start)(void *context, const char *name, const char **attributes, error *err);
    status (*on_end)(void *context, const char *name, error *err);
    /* An element's text may come in several pieces. */
    status (*on_text)(void *context, view text, error *err);
} xml_handlers;

typedef struct xml_parser xml_parser;

MUST_CHECK status xml_parser_new(const xml_handlers *handlers, void *context, xml_parser **out,
                                 error *err);
MUST_CHECK status xml_parser_feed(xml_parser *parser, view bytes, bool is_last, error *err);
void xml_parser_free(xml_parser *parser);

/* The value of an attribute given to on_start, or NULL. */
const char *xml_attribute(const char **attributes, const char *name);

/* ---- As a tree, for small ones ---- */

typedef struct xml_element xml_element;
struct xml_element {
    const char *name;
    const char *text; /* "" for an element with children */
    const char **attributes;
    xml_element *parent, *first_child, *last_child, *next;
};

MUST_CHECK status xml_parse_tree(arena *mem, view document, const xml_element **root, error *err);
/* The first child of that name, or its text. NULL when there is none or `parent` is NULL. */
const xml_element *xml_child(const xml_element *parent, const char *name);
const char *xml_child_text(const xml_element *parent, const char *name);

#endif
