# How the library's sources are compiled, here and in an export.

# Contraction stays off so that a result does not depend on what the compiler chose to fuse.
CORE_FLAGS := -Icore -fPIC -fvisibility=hidden -ffp-contract=off -fno-math-errno
# Every step of a run clears a few descriptors of tensors. GCC would do that with x86's string
# instructions, whose slow start costs small models several percent.
STRING_FLAG := -mstringop-strategy=libcall
ifndef TIDY
CORE_FLAGS += $(shell $(CC) $(STRING_FLAG) -E -x c /dev/null >/dev/null 2>&1 && echo $(STRING_FLAG))
endif
