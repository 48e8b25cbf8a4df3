// SPDX-License-Identifier: GPL-2.0-only
/*
 * Process 1 of a guest of make bench. It reads lines of "SEED COMMAND NUMBER..."
 * from the console, and answers each with "agent: done", followed by figures.
 * A wrong result ends it, and so the guest.
 */
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "data.h"

#define RING_PAGES	8
#define NODES_PER_PAGE	16
#define RING_NODES	(RING_PAGES * NODES_PER_PAGE)
#define NOBODY		65534
#define PIPE_BYTES	65536

static uint64_t seed, state;
static size_t page_size;
static char figures[256];

static struct zipf popularity;
static void ***rings;

/* Run a command line of plain words, with these as its input and output. */
static pid_t start(char *line, int in, int out)
{
	char *argv[16];
	pid_t pid = fork();
	int argc = 0;

	if (pid < 0)
		err(1, "fork");
	if (pid)
		return pid;

	while ((argv[argc] = strsep(&line, " ")))
		argc++;
	/* memcached refuses to run as root. */
	if (dup2(in, STDIN_FILENO) >= 0 && dup2(out, STDOUT_FILENO) >= 0 && !setuid(NOBODY))
		execv(argv[0], argv);
	err(1, "%s", argv[0]);
}

static void finish(pid_t pid, const char *name)
{
	int status;

	if (waitpid(pid, &status, 0) != pid || status)
		errx(1, "%s failed", name);
}

static void open_pipe(int ends[2])
{
	if (pipe2(ends, O_CLOEXEC))
		err(1, "pipe2");
}

/* ITEMS BYTES [REQUESTS [ROUND]] */
static void do_client(const size_t *n)
{
	char line[128];
	int out[2], length;

	length = sprintf(line, "/bin/client %lu %zu %zu", seed, n[0], n[1]);
	if (n[2])
		sprintf(line + length, " %zu %zu", n[2], n[3]);

	open_pipe(out);
	finish(start(line, STDIN_FILENO, out[1]), "the client");
	close(out[1]);
	if (read(out[0], figures, sizeof(figures) - 1) < 0)
		err(1, "read");
	close(out[0]);
}

/* ITEMS BYTES: start the server with room for the items, and store them. */
static void do_memcached(const size_t *n)
{
	struct ifreq loopback = { .ifr_name = "lo", .ifr_flags = IFF_UP };
	char line[128];

	if (ioctl(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), SIOCSIFFLAGS, &loopback))
		err(1, "lo");
	/* The LRU threads would do some of their work outside the requests that are timed. */
	sprintf(line, "/bin/memcached -l 127.0.0.1 -t 1 -c 64 -M -m %zu -o %s",
		64 + (n[0] * n[1] >> 19), "no_lru_maintainer,no_lru_crawler");
	start(line, STDIN_FILENO, STDOUT_FILENO);
	do_client(n);
}

static uint64_t hash(const char *line, size_t size)
{
	uint64_t sum = 0;
	size_t i;

	for (i = 0; i < size / sizeof(sum); i++)
		sum = sum * 1000003 + ((const uint64_t *)line)[i];
	return next_random(&sum);
}

static FILE *open_stream(int fd, const char *mode)
{
	FILE *stream = fdopen(fd, mode);

	if (!stream || setvbuf(stream, allocate(1, PIPE_BYTES), _IOFBF, PIPE_BYTES))
		err(1, "fdopen");
	return stream;
}

/* LINES BYTES: the output must be in order, and hold the lines of the input. */
static void do_sort(const size_t *n)
{
	char *line = allocate(1, n[1]), *previous = allocate(1, n[1]), command[128];
	size_t count = n[0], size = n[1], i;
	int in[2], out[2];
	uint64_t sum = 0;
	FILE *stream;
	pid_t pid;

	open_pipe(in);
	open_pipe(out);
	/* There is no /tmp, so a sort that is not in memory fails. */
	sprintf(command, "/bin/sort --parallel=1 -S %zuK", count * (size + 128) / 1024 + 1024);
	pid = start(command, in[0], out[1]);
	close(in[0]);
	close(out[1]);

	stream = open_stream(in[1], "w");
	for (i = 0; i < count; i++) {
		fill(line, size, seed * count + i);
		line[size - 1] = '\n';
		sum += hash(line, size);
		fwrite(line, size, 1, stream);
	}
	fclose(stream);

	stream = open_stream(out[0], "r");
	for (i = 0; fread(line, size, 1, stream); i++) {
		if (memcmp(previous, line, size) > 0)
			errx(1, "line %zu is out of order", i);
		sum -= hash(line, size);
		memcpy(previous, line, size);
	}
	fclose(stream);

	finish(pid, "sort");
	if (i != count || sum)
		errx(1, "the sorted lines are not those of the input");
}

static char *map_and_fill(size_t size)
{
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	fill(memory, size, seed);
	return memory;
}

/* MIB: use this much memory, and keep it. */
static void do_fill(const size_t *n)
{
	map_and_fill(n[0] << 20);
}

/* MIB: use this much memory, and free it. */
static void do_spike(const size_t *n)
{
	munmap(map_and_fill(n[0] << 20), n[0] << 20);
}

/* MIB: link this much memory into rings, each on pages that lie far apart. */
static void do_rings(const size_t *n)
{
	size_t nr_pages = (n[0] << 20) / page_size, nr_rings = nr_pages / RING_PAGES;
	size_t *pages = permutation(nr_pages, &state), *order, ring, i;
	char *memory = map_and_fill(n[0] << 20);
	void **nodes[RING_NODES];

	rings = allocate(nr_rings, sizeof(*rings));
	for (ring = 0; ring < nr_rings; ring++) {
		order = permutation(RING_NODES, &state);
		for (i = 0; i < RING_NODES; i++)
			nodes[order[i]] = (void **)(memory +
				pages[ring * RING_PAGES + i / NODES_PER_PAGE] * page_size +
				i % NODES_PER_PAGE * (page_size / NODES_PER_PAGE));
		for (i = 0; i < RING_NODES; i++)
			*nodes[i] = nodes[(i + 1) % RING_NODES];
		rings[ring] = nodes[0];
		free(order);
	}
	zipf_init(&popularity, nr_rings, &state);
}

/* SAMPLES [ROUND]: a sample is one lap of a ring, and some rings are more popular. */
static void do_chase(const size_t *n)
{
	void **first, **node;
	size_t sample, steps;

	state ^= n[1] << 32;
	for (sample = 0; sample < n[0]; sample++) {
		first = rings[zipf_next(&popularity, &state)];
		for (node = *first, steps = 1; node != first && steps < RING_NODES; steps++)
			node = *node;
		if (node != first || steps != RING_NODES)
			errx(1, "a ring is broken");
	}
}

static const struct command {
	const char *name;
	void (*run)(const size_t *numbers);
} commands[] = {
	{ "memcached", do_memcached },
	{ "client", do_client },
	{ "sort", do_sort },
	{ "fill", do_fill },
	{ "spike", do_spike },
	{ "rings", do_rings },
	{ "chase", do_chase },
	{}
};

static void obey(const char *line)
{
	const struct command *command;
	size_t n[4] = {};
	char name[16];

	if (sscanf(line, "%lu %15s %zu %zu %zu %zu", &seed, name, n, n + 1, n + 2, n + 3) < 3)
		errx(1, "cannot parse '%s'", line);
	for (command = commands; command->name && strcmp(command->name, name); command++)
		;
	if (!command->name)
		errx(1, "unknown command '%s'", name);

	state = seed;
	memset(figures, 0, sizeof(figures));
	command->run(n);
}

int main(void)
{
	struct termios console;
	char line[128];

	page_size = getpagesize();
	if (!tcgetattr(STDIN_FILENO, &console)) {
		console.c_lflag &= ~ECHO;
		tcsetattr(STDIN_FILENO, TCSANOW, &console);
	}

	for (;;) {
		printf("\nagent: done%s\n", figures);
		fflush(stdout);
		if (!fgets(line, sizeof(line), stdin))
			return 0;
		obey(line);
	}
}
