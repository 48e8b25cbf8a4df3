// SPDX-License-Identifier: GPL-2.0-only
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "util.h"

size_t page_size, huge_pages;

void read_page_sizes(void)
{
	u64 size;

	page_size = getpagesize();
	if (read_number(AT_FDCWD, "/sys/kernel/mm/transparent_hugepage/hpage_pmd_size", &size))
		huge_pages = size / page_size;
}

void *xcalloc(size_t nr, size_t size)
{
	void *p = calloc(nr, size);

	if (!p)
		errx(1, "out of memory");
	return p;
}

void *xreallocarray(void *old, size_t nr, size_t size)
{
	void *p = reallocarray(old, nr, size);

	if (!p)
		errx(1, "out of memory");
	return p;
}

char *xasprintf(const char *fmt, ...)
{
	va_list ap;
	char *text;

	va_start(ap, fmt);
	if (vasprintf(&text, fmt, ap) < 0)
		errx(1, "out of memory");
	va_end(ap);
	return text;
}

/* All of a file, with a NUL after it. Returns NULL and sets errno on failure. */
char *read_file(int dir, const char *path, size_t *length)
{
	int error, fd = openat(dir, path, O_RDONLY | O_CLOEXEC);
	char *text, buf[4096];
	size_t size;
	FILE *out;
	ssize_t n;

	if (fd < 0)
		return NULL;

	out = open_memstream(&text, &size);
	if (!out)
		errx(1, "out of memory");
	while ((n = read(fd, buf, sizeof(buf))) > 0)
		fwrite(buf, 1, n, out);
	error = errno;
	close(fd);
	if (fclose(out))
		errx(1, "out of memory");

	if (n < 0) {
		free(text);
		errno = error;
		return NULL;
	}

	if (length)
		*length = size;
	return text;
}

/* A cgroup's "max" is UNLIMITED. Returns false and sets errno if the file cannot be read. */
bool read_number(int dir, const char *path, u64 *value)
{
	char *text = read_file(dir, path, NULL);

	if (!text)
		return false;

	*value = strncmp(text, "max", 3) ? strtoull(text, NULL, 0) : UNLIMITED;
	free(text);
	return true;
}

/* The number after the first @key in @text, or 0. */
u64 find_number(const char *text, const char *key)
{
	const char *found = text ? strstr(text, key) : NULL;

	return found ? strtoull(found + strlen(key), NULL, 10) : 0;
}

/* The same in bytes, for the files that count in KiB. */
u64 find_kib(const char *text, const char *key)
{
	return find_number(text, key) * 1024;
}

/* The length of the character at @s, or 0 if that is not UTF-8. */
static int decode(const unsigned char *s, unsigned int *code)
{
	static const unsigned int least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	int i, len = s[0] >= 0xf8 ? 0 : s[0] >= 0xf0 ? 4 : s[0] >= 0xe0 ? 3 : s[0] >= 0xc0 ? 2 : 0;

	*code = s[0];
	if (s[0] < 0x80)
		return 1;

	*code &= 0x7f >> len;
	for (i = 1; i < len; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (s[i] & 0x3f);
	}

	return *code < least[len] || *code > 0x10ffff || *code >> 11 == 0xd800 >> 11 ? 0 : len;
}

/* Would a terminal act on this, or turn the line round for it? */
static bool is_control(unsigned int code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) ||
	       (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static char *escape(const char *bytes, bool controls)
{
	const unsigned char *s = (const unsigned char *)bytes;
	char *text = xcalloc(strlen(bytes) + 1, 4), *out = text;
	unsigned int code;
	int len;

	for (; *s; s += len) {
		len = decode(s, &code);
		if (len && !(controls && is_control(code))) {
			out = mempcpy(out, s, len);
		} else {
			out += sprintf(out, "\\x%02x", *s);
			len = 1;
		}
	}
	return text;
}

/* A copy in which each byte that is not UTF-8 reads "\xNN". */
char *to_utf8(const char *bytes)
{
	return escape(bytes, false);
}

/* The same for control characters too. */
char *printable(const char *bytes)
{
	return escape(bytes, true);
}

struct size_text format_size(u64 bytes)
{
	const char *unit = "KMGTPE";
	double value = bytes / 1024.0;
	struct size_text size;

	for (; value >= 1024; value /= 1024)
		unit++;

	if (bytes < 1024)
		snprintf(size.text, sizeof(size.text), "%u", (unsigned int)bytes);
	else
		snprintf(size.text, sizeof(size.text), "%.1f%c", value, *unit);
	return size;
}

double now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec + ts.tv_nsec / 1e9;
}

void sleep_until(double time)
{
	struct timespec ts = { .tv_sec = time };

	ts.tv_nsec = (time - ts.tv_sec) * 1e9;
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &ts, NULL) == EINTR)
		;
}

/* Sleep for the rest of the time that work on @bytes, begun at @start, has to take. */
void keep_to_rate(double start, u64 bytes, u64 bytes_per_second)
{
	sleep_until(start + (double)bytes / bytes_per_second);
}
