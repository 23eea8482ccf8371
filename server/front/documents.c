#include "front/documents.h"

#include "front/exchange.h"

void serve_openapi(exchange *current) {
    static const unsigned char content[] = {
#include "documents/openapi.json.inc"
    };
    answer_bytes(&current->answer, 200, CONTENT_JSON, content, sizeof content);
}

void serve_module_schema(exchange *current) {
    static const unsigned char content[] = {
#include "documents/module.schema.json.inc"
    };
    answer_bytes(&current->answer, 200, CONTENT_JSON, content, sizeof content);
}
