/* Walks the protobuf of an ONNX file from tensor to tensor, and steps over their data unread. */
#ifndef RELAXCTL_ONNX_FILE_H
#define RELAXCTL_ONNX_FILE_H

#include "support.h"

/* The model with its large tensors marked as external data, which a check can do without. Small
 * ones may hold shapes, so those that are external are brought in from beside `path`. Anything but
 * well-formed ONNX comes back as it is, for the daemon to judge. */
rx_bytes onnx_without_weights(const char *path, rx_bytes content);
/* An array of the files that the model names as external data, each once. */
cJSON *onnx_external_files(rx_bytes content);

#endif
