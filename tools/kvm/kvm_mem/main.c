// SPDX-License-Identifier: GPL-2.0-only
/* kvm_mem: see what memory each VM uses, and take back the rest. */
#include <err.h>
#include <string.h>

#include "commands.h"
#include "util.h"

static const struct command {
	const char *name, *help;
	int (*run)(int argc, const char **argv);
} commands[] = {
	{ "status", "show each VM's memory, and what would help it (the default)", cmd_status },
	{ "wss", "measure how much memory each VM uses", cmd_wss },
	{ "reclaim", "page out what each VM does not use", cmd_reclaim },
	{ "restore", "bring a VM's memory back from swap", cmd_restore },
	{ "metrics", "print the figures for Prometheus", cmd_metrics },
	{}
};

static void help(void)
{
	const struct command *command;

	printf("usage: kvm_mem [<command> [<options>] [<vm>...]]\n\n");
	for (command = commands; command->name; command++)
		printf("    %-9s%s\n", command->name, command->help);
	printf("\nA <vm> is a PID or a name; the default is all. See 'kvm_mem <command> -h'.\n");
}

static const struct command *find_command(const char *name)
{
	const struct command *command;

	for (command = commands; command->name; command++) {
		if (!strcmp(command->name, name))
			return command;
	}
	return NULL;
}

int main(int argc, const char **argv)
{
	const struct command *command;

	read_page_sizes();

	if (argc > 1 && (!strcmp(argv[1], "-h") || !strcmp(argv[1], "--help") ||
			 !strcmp(argv[1], "help"))) {
		help();
		return 0;
	}

	/* An option, such as --json, may come before the command. */
	if (argc > 2 && argv[1][0] == '-' && strcmp(argv[1], "--") && find_command(argv[2])) {
		const char *option = argv[1];

		argv[1] = argv[2];
		argv[2] = option;
	}

	if (argc < 2 || argv[1][0] == '-')
		return cmd_status(argc, argv);

	command = find_command(argv[1]);
	if (!command)
		errx(1, "there is no command '%s': see 'kvm_mem --help'", printable(argv[1]));
	return command->run(argc - 1, argv + 1);
}
