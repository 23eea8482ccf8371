/* How a dtensor is spread over a mesh. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "ir/type.h"

bool rx_same_distribution(const rx_distribution *a, const rx_distribution *b) {
    if (!a || !b || a->mesh_rank != b->mesh_rank)
        return a == b;
    for (int i = 0; i < a->mesh_rank; i++)
        if (a->mesh[i] != b->mesh[i] || a->shard_axes[i] != b->shard_axes[i])
            return false;
    return true;
}

const char *rx_placement_string(rx_arena *arena, const rx_distribution *distribution) {
    rx_text text = {.arena = arena};
    for (int i = 0; i < distribution->mesh_rank; i++) {
        rx_text_add(&text, i ? ", " : "");
        if (distribution->shard_axes[i] < 0)
            rx_text_add(&text, "R");
        else
            rx_text_printf(&text, "S[%d]", distribution->shard_axes[i]);
    }
    return rx_text_string(&text);
}

bool rx_parse_placement(const char *text, int rank, rx_distribution *distribution) {
    for (int i = 0; i < distribution->mesh_rank; i++) {
        text += strspn(text, " ");
        if (i > 0 && *text++ != ',')
            return false;
        text += strspn(text, " ");
        if (*text == 'R') {
            distribution->shard_axes[i] = -1;
            text++;
            continue;
        }
        if (strncmp(text, "S[", 2) != 0 || !isdigit((unsigned char)text[2]))
            return false;
        char *end;
        long axis = strtol(text + 2, &end, 10);
        if (*end != ']' || axis >= (rank == RX_UNKNOWN_RANK ? RX_MAX_RANK : rank))
            return false;
        distribution->shard_axes[i] = (int)axis;
        text = end + 1;
    }
    return text[strspn(text, " ")] == '\0';
}
