// SPDX-License-Identifier: GPL-2.0-only
#include <glob.h>
#include <stdio.h>

#include "cgroup_util.h"
#include "knob_util.h"

struct saved_knob {
	char *path;
	char *value;
	pid_t owner;
	struct saved_knob *next;
};

static struct saved_knob *saved;

bool knob_exists(const char *path)
{
	return !access(path, F_OK);
}

long knob_read(const char *path)
{
	char text[32];

	TEST_ASSERT(read_text(path, text, sizeof(text)) > 0, "Failed to read %s", path);
	return strtol(text, NULL, 0);
}

long knob_read_key(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	size_t len = strlen(key);
	char line[128];
	long value = 0;

	TEST_ASSERT(file, "Failed to read %s", path);
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, len) && line[len] == ' ')
			value = atol(line + len);
	}
	fclose(file);
	return value;
}

bool knob_try(const char *path, const char *fmt, ...)
{
	char text[64];
	va_list ap;
	int len;

	va_start(ap, fmt);
	len = vsnprintf(text, sizeof(text), fmt, ap);
	va_end(ap);

	return len < sizeof(text) && write_text(path, text, len) == len;
}

/* A child inherits the list, with its own entries in front of its parent's. */
static void restore_knobs(void)
{
	for (; saved && saved->owner == getpid(); saved = saved->next) {
		if (!knob_try(saved->path, "%s", saved->value))
			ksft_print_msg("Failed to restore %s to '%s'\n", saved->path, saved->value);
	}
}

void knob_set(const char *path, const char *value)
{
	struct saved_knob *knob = malloc(sizeof(*knob));
	char text[256], *old;

	TEST_ASSERT(knob && read_text(path, text, sizeof(text)) > 0, "Failed to read %s", path);

	/* A file that lists choices has the current one in brackets. */
	old = strchr(text, '[');
	old = old ? old + 1 : text;

	if (!saved)
		atexit(restore_knobs);
	*knob = (struct saved_knob) {
		strdup(path), strndup(old, strcspn(old, "]\n")), getpid(), saved
	};
	saved = knob;

	knob_write(path, "%s", value);
}

void knob_set_matching(const char *glob_pattern, const char *value)
{
	glob_t files;
	size_t i;

	if (glob(glob_pattern, 0, NULL, &files))
		return;

	for (i = 0; i < files.gl_pathc; i++)
		knob_set(files.gl_pathv[i], value);
	globfree(&files);
}
