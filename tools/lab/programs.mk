# SPDX-License-Identifier: GPL-2.0
#
# Read after the Makefile of the KVM selftests. Builds lab/GROUP/NAME.c as one
# of them, with the code in lab/lib/ and in lab/GROUP/lib/.

lab_objects = $(patsubst %.c,$(OUTPUT)/%.o,$(wildcard $(1)/*.c))

LAB_GROUPS := lab/measure lab/stress lab/tests lab/bench
LAB_LIBS := $(foreach dir,lab $(LAB_GROUPS),$(call lab_objects,$(dir)/lib))
LAB_MAINS := $(foreach dir,$(LAB_GROUPS),$(call lab_objects,$(dir)))

$(LAB_LIBS) $(LAB_MAINS): $(OUTPUT)/%.o: %.c $(GEN_HDRS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(CPPFLAGS) -c $< -o $@

lab_libs = $(filter $(OUTPUT)/lab/lib/% $(@D)/lib/%,$(LAB_LIBS))

$(LAB_MAINS:.o=): %: %.o $(LAB_LIBS) $(LIBKVM_OBJS)
	$(CC) $(CFLAGS) $(LDFLAGS) $< $(lab_libs) $(LIBKVM_OBJS) $(LDLIBS) -o $@

-include $(LAB_LIBS:.o=.d) $(LAB_MAINS:.o=.d)
