#include "kernels/elements/scalar.h"

const rx_scalar_info rx_scalar_infos[RX_SCALAR_COUNT] = {
#define RX_SCALAR(constant, name, operands, dtypes, gives_bool)                                    \
    {name, operands, dtypes, gives_bool},
#include "kernels/elements/scalar.def"
#undef RX_SCALAR
};
