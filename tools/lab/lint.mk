# SPDX-License-Identifier: GPL-2.0
#
# Read after a selftest Makefile. Compiles one file with warnings like W=1's.

LINT_FLAGS := -Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -Wno-type-limits -Wmissing-prototypes \
	-Wmissing-declarations -Wold-style-definition -Wunused-const-variable=1

$(OUTPUT)/%.lint: %.c $(GEN_HDRS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) $(LINT_FLAGS) -c $< -o $@
