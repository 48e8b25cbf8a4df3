# SPDX-License-Identifier: GPL-2.0
#
# The only entry point: run "make help". The targets are the entries of
# tools/lab/commands.py, and docs/lab.md is the manual.

# The lab finds its variables in the environment. Pass them on as they were
# typed: make would expand a "$" in a file's name.
$(foreach name,$(.VARIABLES),$(if $(findstring command,$(origin $(name))), \
	$(eval override export $(name) := $$(value $(name)))))

GOALS := $(or $(MAKECMDGOALS),help)

.PHONY: $(sort $(GOALS))
.NOTPARALLEL:

# By way of tr, so that a checkout with CRLF endings works too.
$(sort $(GOALS)):
	@exec sh -c "$$(tr -d '\r' <tools/lab/run)" tools/lab/run '$@'
