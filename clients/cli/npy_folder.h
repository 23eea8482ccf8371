#ifndef RELAXCTL_NPY_FOLDER_H
#define RELAXCTL_NPY_FOLDER_H

#include "support.h"

/* Writes each tensor of a safetensors file as FOLDER/NAME.npy, and prints the paths. */
void write_npy_folder(const char *folder, rx_bytes safetensors);

#endif
