/* What the Open Inference Protocol asks of the store alone. */
#ifndef RELAXD_REPOSITORY_H
#define RELAXD_REPOSITORY_H

#include "common/answer.h"
#include "store/store.h"

void answer_repository_index(answer *out, const store_entry *entries, size_t count);
void answer_model_ready(answer *out, const char *name);

#endif
