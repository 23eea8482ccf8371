#include "front/documents.h"

void answer_openapi(struct front *daemon, answer *out) {
    (void)daemon;
    static const unsigned char content[] = {
#include "documents/openapi.json.inc"
    };
    answer_bytes(out, 200, CONTENT_JSON, content, sizeof content);
}

void answer_module_schema(struct front *daemon, answer *out) {
    (void)daemon;
    static const unsigned char content[] = {
#include "documents/module.schema.json.inc"
    };
    answer_bytes(out, 200, CONTENT_JSON, content, sizeof content);
}
