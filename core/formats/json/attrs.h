#ifndef RX_FORMATS_JSON_ATTRS_H
#define RX_FORMATS_JSON_ATTRS_H

#include "ir/attr.h"

void rx_json_put_attr(rx_text *out, const rx_attr *attr);

#endif
