# SPDX-License-Identifier: GPL-2.0-only
include ../../scripts/Makefile.include

srctree := $(or $(srctree),$(abspath ../../..))

prefix ?= /usr
bindir ?= $(prefix)/bin
mandir ?= $(prefix)/share/man
datadir ?= $(prefix)/share
unitdir ?= $(prefix)/lib/systemd/system

PKG_CONFIG ?= $(CROSS_COMPILE)pkg-config
JSON_CFLAGS ?= $(shell $(PKG_CONFIG) --cflags json-c)
JSON_LIBS ?= $(shell $(PKG_CONFIG) --libs json-c)

LIBSUBCMD_OUTPUT := $(abspath $(or $(OUTPUT),.))/libsubcmd/
LIBSUBCMD := $(LIBSUBCMD_OUTPUT)libsubcmd.a

KVM_MEM_CFLAGS := -std=gnu11 -O2 -g -Wall -Wextra -Wmissing-prototypes \
	-Wno-unused-parameter -Wno-missing-field-initializers -D_GNU_SOURCE \
	-D_FILE_OFFSET_BITS=64 -I$(srctree)/tools/include -I$(srctree)/tools/lib \
	$(JSON_CFLAGS) $(CFLAGS) $(EXTRA_CFLAGS)

all: $(OUTPUT)kvm_mem

export srctree OUTPUT CC LD AR
include $(srctree)/tools/build/Makefile.include

$(OUTPUT)kvm_mem-in.o: fixdep FORCE
	$(Q)$(MAKE) $(build)=kvm_mem CFLAGS="$(KVM_MEM_CFLAGS)"

$(LIBSUBCMD): FORCE
	$(Q)mkdir -p $(@D)
	$(Q)$(MAKE) -C $(srctree)/tools/lib/subcmd O=$(LIBSUBCMD_OUTPUT) OUTPUT=$(LIBSUBCMD_OUTPUT) $@

$(OUTPUT)kvm_mem: $(OUTPUT)kvm_mem-in.o $(LIBSUBCMD)
	$(QUIET_LINK)$(CC) $(LDFLAGS) $^ $(JSON_LIBS) -lm -o $@

install: all
	install -D -m 755 $(OUTPUT)kvm_mem $(DESTDIR)$(bindir)/kvm_mem
	install -D -m 644 kvm_mem.8 $(DESTDIR)$(mandir)/man8/kvm_mem.8
	install -D -m 644 alerts.yml $(DESTDIR)$(datadir)/kvm_mem/alerts.yml
	install -D -m 644 kvm_mem.service $(DESTDIR)$(unitdir)/kvm_mem.service

clean: fixdep-clean
	$(Q)rm -rf $(OUTPUT)kvm_mem $(OUTPUT)*.o $(OUTPUT).*.cmd $(OUTPUT).*.d $(LIBSUBCMD_OUTPUT)

FORCE:

.PHONY: all install clean FORCE
