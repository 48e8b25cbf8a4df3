/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KVM_MEM_OPTIONS_H
#define KVM_MEM_OPTIONS_H

#include <subcmd/parse-options.h>

#include "util.h"

#define DEFAULT_RATE	(256 << 20)

/* A size, or a percentage of something. */
struct amount {
	bool given;
	u64 bytes;
	double percent;
};

#define OPT_PARSED(s, l, v, a, h, f)	OPT_CALLBACK_FLAG(s, l, v, a, h, f, PARSE_OPT_NONEG)

/* For a double. */
#define OPT_SECONDS(s, l, v, h)		OPT_PARSED(s, l, v, "time", h, parse_seconds)
#define OPT_SECONDS_OR_0(s, l, v, h)	OPT_PARSED(s, l, v, "time", h, parse_seconds_or_0)
#define OPT_PERCENT(s, l, v, h)		OPT_PARSED(s, l, v, "percent", h, parse_percent)
/* For a struct amount. */
#define OPT_AMOUNT(s, l, v, h)		OPT_PARSED(s, l, v, "size|percent", h, parse_amount)
/* For a u64. */
#define OPT_RATE(v) \
	OPT_PARSED('r', "rate", v, "size", "at most, a second (default: 256M)", parse_rate)

int parse_seconds(const struct option *opt, const char *arg, int unset);
int parse_seconds_or_0(const struct option *opt, const char *arg, int unset);
int parse_percent(const struct option *opt, const char *arg, int unset);
int parse_amount(const struct option *opt, const char *arg, int unset);
int parse_rate(const struct option *opt, const char *arg, int unset);
u64 amount_of(const struct amount *amount, u64 whole);

#endif /* KVM_MEM_OPTIONS_H */
