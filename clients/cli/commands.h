#ifndef RELAXCTL_COMMANDS_H
#define RELAXCTL_COMMANDS_H

#include "request.h"

outcome command_check(const session *self);
outcome command_init(const session *self);
outcome command_diff(const session *self);
outcome command_infer(const session *self);
outcome command_run(const session *self);
outcome command_legalize(const session *self);
outcome command_transform(const session *self);
outcome command_export(const session *self);
outcome command_push(const session *self);
outcome command_models(const session *self);
outcome command_ops(const session *self);
outcome command_state(const session *self);

/* Sends a request and prints its reply, which the daemon lays out as text or JSON. */
outcome show_reply(const session *self, request *asked);

#endif
