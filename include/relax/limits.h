/* Every limit, with its reason. Those named RX_DEFAULT_* can be changed by a setting or a flag.
 * The values may grow in later releases. */
#ifndef RELAX_LIMITS_H
#define RELAX_LIMITS_H

#include <stdint.h>

#define RX_MIB (INT64_C(1) << 20)
#define RX_GIB (INT64_C(1) << 30)

/* ---- Modules ---- */

/* Real models stay below 8; the rest is room for rewrites that split an axis in two. */
#define RX_MAX_RANK 16
/* Readers and passes recurse over nesting, so this bounds their stack. */
#define RX_MAX_NESTING 128
/* The largest exported models have about 100,000 nodes, and legalization multiplies that. */
#define RX_MAX_NODES 8000000
/* How often one body is inferred: two or three times for each loop around it, multiplied. */
#define RX_MAX_LOOP_BUILDS 256
/* Fields of one tuple type with nested ones counted: n bindings could otherwise describe 2^n. */
#define RX_MAX_TYPE_SIZE 65536
/* Operands and operators in one dimension, written out. Products of sums grow exponentially. */
#define RX_MAX_DIM_SIZE 4096
/* Terms of one sum, or parts of one condition, which are collected on the stack. */
#define RX_MAX_TERMS 1024
/* Elements of an integer tensor whose values inference follows: enough for shapes and paddings. */
#define RX_MAX_TRACKED_VALUES 64
/* The prover's work on one question, and on one module: about 10 ms and half a second. */
#define RX_MAX_PROOF_STEPS INT64_C(20000)
#define RX_MAX_MODULE_PROOF_STEPS INT64_C(1000000)
/* Each requirement is held against all the assumptions. */
#define RX_MAX_ASSUMPTIONS 256
/* Errors past this many help nobody, and a reply must stay small. */
#define RX_MAX_DIAGNOSTICS 1000

/* Inputs and calls of one `map`. Fusion stops there, so that an expression's tiles stay in cache.
 */
#define RX_MAX_MAP_INPUTS 24
#define RX_MAX_MAP_STEPS 48
/* A window's size, stride, dilation or padding. Keeps the kernels' products far from overflow. */
#define RX_MAX_WINDOW_VALUE 16777216
/* The inner part of a packed layout, as in NCHW16c. Real ones are the width of a vector. */
#define RX_MAX_LAYOUT_FACTOR 1048576
/* Samples along one axis of a bin of a region. Real models take 2, and the work is the square. */
#define RX_MAX_REGION_SAMPLES 1024

/* Instructions, and values, of one loop-level function. Each takes up to 32 bytes. */
#define RX_MAX_LOOP_INSTRUCTIONS 4000000
/* Operators inside each other in one of its expressions, each of which takes native stack. */
#define RX_MAX_LOOP_NESTING 1024

/* ---- TVM documents ---- */

/* Bytes of module that one comes to, constants aside. Shared nodes could describe 2^n. */
#define RX_MAX_TVM_BYTES (256 * RX_MIB)

/* ---- ONNX files ---- */

/* Nodes, names and attributes, each of which takes far more memory than file. In a list, 16 numbers
 * or 4 strings count as one. */
#define RX_MAX_ONNX_ITEMS 4000000
/* Subgraphs and function calls inside each other. Real models stay below 5. */
#define RX_MAX_ONNX_NESTING 32
/* Nodes and operands read in function bodies and subgraphs: n functions could describe 2^n. */
#define RX_MAX_ONNX_STEPS 2000000
/* The sparse tensors of one file, once they are dense. */
#define RX_MAX_ONNX_SPARSE_BYTES RX_GIB
/* Tokens that TfIdfVectorizer may skip. Each distance costs a pass, and real models skip a few. */
#define RX_MAX_ONNX_SKIPS 32
/* The tests on a path through a decision tree. Trained trees stay within a few hundred. */
#define RX_MAX_TREE_DEPTH 4096

/* ---- Runs ---- */

/* Nested calls, branches and loops of one run. Each level takes native stack. */
#define RX_MAX_CALL_DEPTH 4096
/* What `print` may write in one run. */
#define RX_MAX_PRINTED_BYTES (4 * RX_MIB)
/* More threads than this gain nothing on one request. */
#define RX_MAX_THREADS 256
/* The `ranks` of one run. Each is a thread with a full stack. */
#define RX_MAX_RUN_RANKS 64
/* Outputs with an index in one request. Each costs a walk over the function for each axis. */
#define RX_MAX_INDEXED_OUTPUTS 64
/* The tensors of one state. Each has twice the state's limit in addresses. */
#define RX_MAX_CARRIED 2048
/* Long enough for a large batch on a small machine. */
#define RX_DEFAULT_TIMEOUT_MS 120000
/* The tensors that one run holds at once, weights aside. */
#define RX_DEFAULT_TENSOR_BYTES (4 * RX_GIB)
/* Compiled models, packed weights included, that one service keeps. The daemon derives this limit
 * from its memory. */
#define RX_DEFAULT_CACHE_BYTES (4 * RX_GIB)
/* However small they are: each keeps a file mapped, and a look-up walks them. */
#define RX_MAX_CACHED_MODELS 256

/* ---- Requests ---- */

/* Arrays and objects inside each other: room for RX_MAX_NESTING branches. */
#define RX_MAX_JSON_DEPTH 512
/* Values of one JSON document, tensor data aside. Each takes about 150 bytes while it is read. */
#define RX_MAX_JSON_VALUES 16000000
/* Parts of a multipart body: an exporter may give each weight a file of its own. */
#define RX_MAX_PARTS 65536
/* One header line of a part, with its line break: room for the longest path, twice. */
#define RX_MAX_PART_HEADER_BYTES 8192
/* RFC 2046 allows a boundary of 70 characters, and a much longer one would slow the search. */
#define RX_MAX_BOUNDARY_LENGTH 200
/* Keys of `shapes`, and names of `watch`, that have a `*`. Each is tried on every name. */
#define RX_MAX_PATTERNS 256
/* The keys of `expect` times the names of the module, since each key is tried on every name. */
#define RX_MAX_EXPECT_COMPARISONS 20000000
/* Holds a model with a billion float32 weights. The daemon derives this limit from its memory. */
#define RX_DEFAULT_BODY_BYTES (4 * RX_GIB)
/* A larger result is better fetched in pieces. */
#define RX_DEFAULT_REPLY_BYTES RX_GIB

/* ---- The daemon ---- */

/* The headers and query of one request. Browsers and proxies stay below 8 KiB. */
#define RX_MAX_HEAD_BYTES 32768
/* A stored model's name is a file name, which most file systems limit to 255 bytes. */
#define RX_MAX_NAME_LENGTH 128
/* Each worker is a process with a cache of its own; beyond this, run several daemons. */
#define RX_MAX_WORKERS 1024
/* Uses of --plugin. One plugin can register any number of functions. */
#define RX_MAX_PLUGINS 32
/* While buffers run short, a client that moves fewer than this a second must give way. */
#define RX_MIN_BYTES_PER_SECOND 65536
/* Runs that wait for a worker, and as many checks, and changes to the store. Past this, another
 * replica is quicker. */
#define RX_DEFAULT_QUEUE_LENGTH 256
/* More than full queues hold, so that waiting clients cannot lock others out. */
#define RX_DEFAULT_CONNECTIONS 1024
/* Longer than proxies keep an unused connection, so that they are the side that closes it. */
#define RX_DEFAULT_IDLE_SECONDS 120
/* Hundreds of ordinary models, yet a runaway client does not fill a typical disk. */
#define RX_DEFAULT_STORE_BYTES (64 * RX_GIB)
/* A `sequence_id` that is a string. A UUID has 36 characters. */
#define RX_MAX_SEQUENCE_ID_LENGTH 128
/* Each state takes a file descriptor. */
#define RX_DEFAULT_STATES 1024
/* The cache of a model with 8 billion weights at a context of 16,000, in float32. */
#define RX_DEFAULT_STATE_BYTES (4 * RX_GIB)
/* Outlasts a pause in a conversation, yet what crashed clients leave is gone within the hour. */
#define RX_DEFAULT_STATE_IDLE_SECONDS 1800
/* Ends before the 30 seconds after which Kubernetes kills a pod. */
#define RX_DEFAULT_DRAIN_MS 25000

#endif
