// SPDX-License-Identifier: GPL-2.0-only
/* The directory through which the running instances of kvm_mem work together. */
#include <err.h>
#include <errno.h>
#include <sys/stat.h>

#include "rundir.h"

DIR *run_dir(void)
{
	static DIR *dir;

	if (dir)
		return dir;

	mkdir("/run", 0755);
	if (mkdir(RUN_DIR, 0700) && errno != EEXIST)
		err(1, "cannot create " RUN_DIR);

	dir = opendir(RUN_DIR);
	if (!dir)
		err(1, "cannot open " RUN_DIR);
	return dir;
}
