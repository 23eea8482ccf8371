/* For clients: what the library knows of the files that they send, and of the text that they show.
 * Every callback gets `user` first. */
#ifndef RELAX_FILES_H
#define RELAX_FILES_H

#include <stdbool.h>

#include "relax/relax.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The bytes last only as long as the call. */
typedef void rx_receiver(void *user, rx_bytes bytes);

/* Gives the name of each file that an ONNX model has external data in, once. RX_INVALID unless the
 * model is well-formed ONNX. The elements of its tensors are not read. */
RX_API rx_status rx_onnx_external_files(rx_bytes model, rx_receiver *receive, void *user);

/* Lends the external data of that name until the caller returns, or says that it is absent. */
typedef bool rx_file_finder(void *user, const char *name, rx_bytes *out_content);
/* Gives a model that infers as `model` does, with its large tensors marked as absent external data.
 * Small ones may hold shapes, so those that are external are brought in. */
RX_API rx_status rx_onnx_without_weights(rx_bytes model, rx_file_finder *find, rx_receiver *receive,
                                         void *user);

/* Reads an envelope as a service would. With RX_OK it gives its fields as standard JSON in UTF-8,
 * with null for `module` and `inputs`. Otherwise it gives a JSON array of diagnostics, if there is
 * memory for one. */
RX_API rx_status rx_read_envelope(rx_bytes envelope, rx_receiver *receive, void *user);

/* The same for any JSON object, such as a file of settings, whose keys are the caller's to judge.
 */
RX_API rx_status rx_read_json_object(rx_bytes file, rx_receiver *receive, void *user);

/* Whether the character at `offset` of a text in UTF-8 could steer what shows it: a control, a
 * separator of lines, a mark of writing direction, or the punctuation that makes a command in the
 * log of a CI job, which is the first colon of a line's opening `::` and the bracket of `##[` or
 * `##word[`. A byte that is not UTF-8 counts too. All such characters are below U+10000. */
RX_API bool rx_is_disruptive(rx_bytes text, size_t offset);

#ifdef __cplusplus
}
#endif

#endif
