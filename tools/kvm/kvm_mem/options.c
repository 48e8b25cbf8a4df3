// SPDX-License-Identifier: GPL-2.0-only
/* Times, sizes and percentages, as people write them. */
#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "options.h"

#define MIN_SECONDS	0.01
#define MAX_SECONDS	(30 * 24 * 60 * 60)
#define MIB		0x100000
#define MAX_BYTES	1e18

struct unit {
	double scale;
	const char *names[7];
};

static const struct unit times[] = {
	{ 0.001, { "ms", "msec" } },
	{ 1, { "", "s", "sec", "secs", "second", "seconds" } },
	{ 60, { "m", "min", "mins", "minute", "minutes" } },
	{ 60 * 60, { "h", "hr", "hrs", "hour", "hours" } },
	{ 24 * 60 * 60, { "d", "day", "days" } },
	{}
};

static const struct unit percentages[] = { { 1, { "", "%" } }, {} };

/* All are powers of 1024, as for QEMU and cgroups. */
static const struct unit sizes[] = {
	{ 1, { "", "b" } },
	{ 1ULL << 10, { "k", "kb", "ki", "kib" } },
	{ 1ULL << 20, { "m", "mb", "mi", "mib" } },
	{ 1ULL << 30, { "g", "gb", "gi", "gib" } },
	{ 1ULL << 40, { "t", "tb", "ti", "tib" } },
	{}
};

/* Decimal digits with a fraction or not, one of @units, and maybe @suffix. Else returns -1. */
static double parse_number(const char *arg, const struct unit *units, const char *suffix)
{
	const char *start = arg + strspn(arg, " \t"), * const *name;
	size_t length = strspn(start, "0123456789.");
	char *rest;
	double value = strtod(start, &rest);

	if (!length || rest != start + length)
		return -1;

	rest += strspn(rest, " \t");
	length = strlen(rest);
	while (length && isspace((unsigned char)rest[length - 1]))
		length--;
	if (length >= strlen(suffix) &&
	    !strncasecmp(rest + length - strlen(suffix), suffix, strlen(suffix)))
		length -= strlen(suffix);

	for (; units->scale; units++) {
		for (name = units->names; *name; name++) {
			if (strlen(*name) == length && !strncasecmp(*name, rest, length))
				return value * units->scale;
		}
	}
	return -1;
}

static void __noreturn refuse(const struct option *opt, const char *wanted, const char *arg)
{
	errx(1, "--%s takes %s, not '%s'", opt->long_name, wanted, printable(arg));
}

int parse_seconds(const struct option *opt, const char *arg, int unset)
{
	double value = parse_number(arg, times, "");

	if (value < MIN_SECONDS || value > MAX_SECONDS)
		refuse(opt, "a time from 10ms to 30d, such as 90s or 5min", arg);
	*(double *)opt->value = value;
	return 0;
}

int parse_seconds_or_0(const struct option *opt, const char *arg, int unset)
{
	if (parse_number(arg, times, ""))
		return parse_seconds(opt, arg, unset);

	*(double *)opt->value = 0;
	return 0;
}

int parse_percent(const struct option *opt, const char *arg, int unset)
{
	double value = parse_number(arg, percentages, "");

	if (value < 0 || value > 100)
		refuse(opt, "a percentage from 0 to 100", arg);
	*(double *)opt->value = value;
	return 0;
}

/* A small number without a unit was hardly meant as bytes. */
int parse_amount(const struct option *opt, const char *arg, int unset)
{
	struct amount *amount = opt->value;
	double bytes;

	*amount = (struct amount) { .given = true };
	if (strchr(arg, '%'))
		return parse_percent(&(struct option) { .long_name = opt->long_name,
							.value = &amount->percent }, arg, unset);

	bytes = parse_number(arg, sizes, "");
	if (bytes && (bytes < MIB || bytes > MAX_BYTES))
		refuse(opt, "a size of 1M or more, such as 4G, or a percentage, such as 20%", arg);
	amount->bytes = bytes;
	return 0;
}

u64 amount_of(const struct amount *amount, u64 whole)
{
	return amount->bytes ?: (u64)(whole * amount->percent / 100);
}

int parse_rate(const struct option *opt, const char *arg, int unset)
{
	double value = parse_number(arg, sizes, "/s");

	if (value < MIB || value > MAX_BYTES)
		refuse(opt, "bytes a second from 1M up, such as 100M", arg);
	*(u64 *)opt->value = value;
	return 0;
}
