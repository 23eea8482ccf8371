/* Fourier transforms, and the windows and filters that go with them. A signal's last axis holds a
 * real number, or a real and an imaginary part. */
#include <math.h>

#include "formats/onnx/converters/shared.h"

static rx_node *as_complex(rx_builder *b, rx_node *x) {
    int last = x->type->rank - 1;
    const rx_dim *parts = x->type->shape[last];
    RX_REQUIRE(b, rx_cond_or(rx_cond_eq_int(parts, 1), rx_cond_eq_int(parts, 2)),
               RX_CODE_SHAPE_MISMATCH, "%s must be 1 for a real signal or 2 for a complex one",
               rx_describe_extent(b, x, last));
    return rx_onnx_resize_axis(b, x, last, rx_int(b, 2));
}

/* Along the axis before the last. */
static rx_node *transform(rx_builder *b, rx_node *x, bool inverse) {
    return rx_emit(b, "signal.fft", RX_ARGS(x), RX_WITH({"inverse", RX_FLAG(inverse)}));
}

static const rx_dim *half_spectrum(const rx_dim *length) {
    return rx_dim_add_int(rx_dim_floor_div_int(length, 2), 1);
}

/* The real signal of half a spectrum. Each bin that has a mirror image counts twice instead. */
static rx_node *inverse_of_half(rx_builder *b, rx_node *x, const rx_dim *length) {
    int rank = x->type->rank, axis = rank - 2;
    x = rx_onnx_resize_axis(b, x, axis, half_spectrum(length));
    rx_node *doubled = rx_binary_scalar(
        b, "multiply", rx_onnx_positions(b, RX_INT64, half_spectrum(length), axis, rank), 2);
    rx_node *mirrored = rx_onnx_binary_dim(b, "mod", doubled, length);
    x = rx_formula(b, "where(bool(mirrored), x + x, x)", RX_NAMED(x, mirrored));
    return rx_onnx_piece(b, transform(b, rx_onnx_resize_axis(b, x, axis, length), true), rank - 1,
                         0, rx_int(b, 1));
}

static const rx_dim *positive_length(rx_builder *b, const rx_dim *length, const char *name) {
    RX_REQUIRE(b, rx_cond_at_least(length, 1), RX_CODE_INVALID_ARGUMENT,
               "`%s` must be at least 1, not %s", name, rx_dim_string(length));
    return rx_onnx_name_extent(b, length);
}

static rx_node *convert_dft(rx_builder *b, onnx_call *call) {
    rx_node *x = rx_onnx_ranked(call, 0, 2, RX_MAX_RANK);
    int rank = x->type->rank, inner = rank - 2;
    rx_onnx_expect(call, x->type->dtype, rank);
    int64_t given = rx_onnx_optional(call, 2)
                        ? rx_onnx_known_int(call, 2)
                        : rx_onnx_int(call, "axis", call->opset < 20 ? 1 : -2);
    int axis = rx_check_axis(b, "axis", given, rank);
    if (axis == rank - 1)
        rx_fail(b, NULL, RX_CODE_AXIS_OUT_OF_RANGE,
                "the last axis holds the parts of a number, and cannot be transformed");
    bool inverse = rx_onnx_flag(call, "inverse", false),
         one_sided = rx_onnx_flag(call, "onesided", false);
    const rx_dim *length = x->type->shape[axis];
    if (inverse && one_sided)
        length = rx_dim_mul_int(rx_dim_add_int(length, -1), 2);
    length =
        positive_length(b, rx_onnx_optional(call, 1) ? rx_onnx_dim(call, 1) : length, "dft_length");
    x = rx_move_axis(b, as_complex(b, x), axis, inner);
    rx_node *y = inverse && one_sided
                     ? inverse_of_half(b, x, length)
                     : transform(b, rx_onnx_resize_axis(b, x, inner, length), inverse);
    if (one_sided && !inverse)
        y = rx_onnx_piece(b, y, inner, 0, half_spectrum(length));
    return rx_move_axis(b, y, inner, axis);
}

static rx_node *convert_stft(rx_builder *b, onnx_call *call) {
    rx_node *signal = rx_onnx_ranked(call, 0, 2, 3);
    rx_node *window = rx_onnx_optional(call, 2) ? rx_onnx_ranked(call, 2, 1, 1) : NULL;
    if (signal->type->rank == 2)
        signal = rx_insert_axis(b, signal, 2);
    const rx_dim *samples = signal->type->shape[1];
    const rx_dim *step = positive_length(b, rx_onnx_dim(call, 1), "frame_step");
    const rx_dim *length = window ? window->type->shape[0] : samples;
    if (rx_onnx_optional(call, 3) && window)
        rx_check_extent(b, window, 0, rx_onnx_dim(call, 3), "the length of a frame");
    else if (rx_onnx_optional(call, 3))
        length = positive_length(b, rx_onnx_dim(call, 3), "frame_length");
    RX_REQUIRE(b, rx_cond_le(length, samples), RX_CODE_SHAPE_MISMATCH,
               "a frame of %s does not fit %s", rx_dim_string(length),
               rx_describe_extent(b, signal, 1));
    const rx_dim *count = rx_dim_add_int(rx_dim_floor_div(rx_dim_sub(samples, length), step), 1);
    rx_node *starts =
        rx_onnx_binary_dim(b, "multiply", rx_onnx_positions(b, RX_INT64, count, 0, 2), step);
    rx_node *frames = rx_onnx_take(b, signal, rx_binary(b, "add", starts, rx_iota(b, length)), 1);
    if (window)
        frames = rx_binary(b, "multiply", frames, rx_insert_axis(b, window, 1));
    rx_node *spectra = transform(b, as_complex(b, frames), false);
    return rx_onnx_flag(call, "onesided", true)
               ? rx_onnx_piece(b, spectra, 2, 0, half_spectrum(length))
               : spectra;
}

static rx_node *cosine_window(rx_builder *b, onnx_call *call, double a0, double a1, double a2) {
    const rx_dim *size = positive_length(b, rx_onnx_dim(call, 0), "size");
    rx_node *turns =
        rx_onnx_binary_dim(b, "divide", rx_cast(b, rx_iota(b, size), RX_FLOAT64),
                           rx_dim_add_int(size, rx_onnx_flag(call, "periodic", true) - 1));
    double turn = 2 * M_PI;
    rx_node *window = rx_formula(b, "t = turns * turn; a0 - a1 * cos(t) + a2 * cos(t + t)",
                                 RX_NAMED(turns, turn, a0, a1, a2));
    rx_dtype dtype = rx_onnx_dtype_attribute(call, "output_datatype", RX_FLOAT32);
    /* A peak that falls short of 1 in its last digit must not become the integer 0. */
    return rx_cast(b, rx_dtype_is(dtype, RX_FLOATS) ? window : rx_cast(b, window, RX_FLOAT32),
                   dtype);
}

static rx_node *convert_hann(rx_builder *b, onnx_call *call) {
    return cosine_window(b, call, 0.5, 0.5, 0);
}

static rx_node *convert_hamming(rx_builder *b, onnx_call *call) {
    if (call->opset < 29)
        return cosine_window(b, call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(b, call, rx_onnx_float(call, "alpha", 0.54),
                         rx_onnx_float(call, "beta", 0.46), 0);
}

static rx_node *convert_blackman(rx_builder *b, onnx_call *call) {
    return cosine_window(b, call, 0.42, 0.5, 0.08);
}

static rx_node *to_mels(rx_builder *b, rx_node *hertz) {
    hertz = rx_cast(b, hertz, RX_FLOAT64);
    return rx_formula(b, "log1p(hertz / 700)", RX_NAMED(hertz));
}

/* Triangular filters whose corners are evenly spaced in mel, which is log(1 + hertz / 700) times a
 * constant that cancels out. */
static rx_node *convert_mel_weight_matrix(rx_builder *b, onnx_call *call) {
    const rx_dim *filters = positive_length(b, rx_onnx_dim(call, 0), "num_mel_bins");
    const rx_dim *length = positive_length(b, rx_onnx_dim(call, 1), "dft_length");
    const rx_dim *corner_count = rx_dim_add_int(filters, 2);
    rx_node *low = to_mels(b, rx_onnx_scalar(call, 3));
    rx_node *high = to_mels(b, rx_onnx_scalar(call, 4));
    rx_node *shares = rx_onnx_binary_dim(
        b, "divide", rx_cast(b, rx_iota(b, corner_count), RX_FLOAT64), corner_count);
    rx_node *mels = rx_formula(b, "low + shares * (high - low)", RX_NAMED(shares, low, high));
    rx_node *hertz = rx_formula(b, "expm1(mels) * 700", RX_NAMED(mels));
    rx_node *corners = rx_onnx_binary_dim(b, "multiply", hertz, rx_dim_add_int(length, 1));
    corners =
        rx_binary(b, "floor_divide", corners, rx_cast(b, rx_onnx_scalar(call, 2), RX_FLOAT64));
    rx_node *bin = rx_onnx_positions(b, RX_FLOAT64, half_spectrum(length), 0, 2);
    rx_node *left = rx_slice(b, corners, 0, rx_int(b, 0), filters, 1);
    rx_node *peak = rx_slice(b, corners, 0, rx_int(b, 1), filters, 1);
    rx_node *right = rx_slice(b, corners, 0, rx_int(b, 2), filters, 1);
    rx_node *heights = rx_formula(b,
                                  "rising = (bin - left) / (peak - left);"
                                  "falling = (right - bin) / (right - peak);"
                                  "where(bin == peak, 1, where(bin < peak, rising, falling))",
                                  RX_NAMED(bin, left, peak, right));
    return rx_cast(b, rx_binary_scalar(b, "maximum", heights, 0),
                   rx_onnx_dtype_attribute(call, "output_datatype", RX_FLOAT32));
}

static const onnx_converter converters[] = {
    {"BlackmanWindow", 1, 1, convert_blackman},
    {"DFT", 1, 3, convert_dft},
    {"HammingWindow", 1, 1, convert_hamming},
    {"HannWindow", 1, 1, convert_hann},
    {"MelWeightMatrix", 5, 5, convert_mel_weight_matrix},
    {"STFT", 2, 4, convert_stft},
    {0},
};

const onnx_family rx_onnx_signal = {converters};
