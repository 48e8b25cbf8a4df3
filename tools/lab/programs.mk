# SPDX-License-Identifier: GPL-2.0
#
# Read after the Makefile of the KVM selftests. Builds lab/NAME.c as one of them.

LAB_LIB := $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard lab/lib/*.c))
LAB_PROGS := $(patsubst %.c,$(OUTPUT)/%,$(wildcard lab/*.c))

$(LAB_LIB) $(LAB_PROGS:=.o): $(OUTPUT)/%.o: %.c $(GEN_HDRS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c $< -o $@

$(LAB_PROGS): %: %.o $(LAB_LIB) $(LIBKVM_OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) $< $(LAB_LIB) $(LIBKVM_OBJS) $(LDLIBS) -o $@

-include $(LAB_LIB:.o=.d) $(LAB_PROGS:=.d)
