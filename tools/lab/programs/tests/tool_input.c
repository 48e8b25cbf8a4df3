// SPDX-License-Identifier: GPL-2.0-only
/* How kvm_mem finds and names VMs, and what it makes of bad input and of a closed host. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "kvm_util.h"
#include "../lib/tool.h"

/* As libvirt would pass it: a comma is doubled. The last byte is not UTF-8. */
#define ODD_ARGUMENT	"guest=a,,\"b\\\n\033[2J$(c)\xc3\xa9\xff,debug-threads=on"

static struct tool tool;
static pid_t vms[6];
static int nr_vms;

static void *outlive(void *main_thread)
{
	pthread_join((pthread_t)main_thread, NULL);
	raise(SIGSTOP);
	pause();
	return NULL;
}

/* Far more pages than a CPU holds back from the LRU, where they cannot be marked idle. */
static long vmm_bytes(void)
{
	return 256L * getpagesize();
}

/* The least that is a VM. It says when it is ready. */
static int be_vmm(bool leaderless)
{
	pthread_t thread;

	memset(kvm_mmap(vmm_bytes(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1), 1,
	       vmm_bytes());

	if (ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0) < 0)
		return KSFT_FAIL;

	if (leaderless && !pthread_create(&thread, NULL, outlive, (void *)pthread_self()))
		syscall(SYS_exit, 0);

	raise(SIGSTOP);
	pause();
	return KSFT_PASS;
}

static void stop_last_vm(void)
{
	kill(vms[--nr_vms], SIGKILL);
	waitpid(vms[nr_vms], NULL, 0);
}

static void stop_vms(void)
{
	while (nr_vms)
		stop_last_vm();
}

/* @program must have "vmm" in it. */
static pid_t start_vmm(const char *program, const char *option, const char *value,
		       const char *other_option, const char *other_value)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		execl("/proc/self/exe", program, option, value, other_option, other_value, NULL);
		_exit(KSFT_FAIL);
	}

	TEST_ASSERT(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status), "The VMM failed");
	vms[nr_vms++] = pid;
	atexit(stop_vms);
	return pid;
}

static pid_t start_vm(const char *option, const char *name)
{
	return start_vmm("/vmm", option, name, NULL, NULL);
}

static void expect_vms(const char *arguments, long pids)
{
	tool_run(&tool, 0, "kvm_mem %s", arguments);
	TEST_ASSERT(tool_sum(&tool, "pid") == pids, "The wrong VMs for %s: %s", arguments,
		    tool.output);
}

static void test_select(const void *unused)
{
	pid_t web, db, third;

	tool_run(&tool, 0, "kvm_mem");
	tool_expect(&tool, "Batched aging is on.\nNo VM is running.");

	web = start_vm("-name", "web");
	db = start_vm("-name", "debug-threads=on,guest=db 1");
	third = start_vm("--id", "third");

	expect_vms("--json", web + db + third);
	TEST_ASSERT(labs(tool_sum(&tool, "timestamp") - time(NULL)) < 60, "%s", tool.output);
	expect_vms(strdup_printf("status 'db 1' --json %d", web), web + db);
	expect_vms("--json wss -s 0.1 third", third);
	expect_vms(strdup_printf("reclaim -j1 -i 0.1 --exclude 'db 1' -x %d", web), third);

	/* Proxmox's IDs are numbers too. */
	start_vm("-id", strdup_printf("%d", web));
	expect_vms(strdup_printf("--json %d", web), web);
	expect_vms(strdup_printf("reclaim -j1 -i 0.1 -x %d", web), db + third);
	tool_expect(&tool, "Both are left out");
}

static void test_vmms(const void *unused)
{
	pid_t proxmox = start_vmm("/vmm", "-id", "9100", "-name", "mail,debug-threads=on");
	pid_t first = start_vm("--api-socket", "path=/run/a.sock");
	pid_t second = start_vm("--api-socket=/run/b.sock", NULL);
	pid_t leaderless = start_vm("-name", "leaderless");

	expect_vms("--json 9100", proxmox);
	tool_expect(&tool, "\"name\":\"mail\"");
	expect_vms("--json /run/a.sock", first);
	expect_vms("--json /run/b.sock", second);
	expect_vms("wss --json -s 0.1 leaderless", leaderless);
	TEST_ASSERT(tool_sum(&tool, "idle_bytes"), "It was not measured: %s", tool.output);
	tool_expect(&tool, "its main thread has exited");
}

static void test_firecracker(const void *unused)
{
	long before;

	/* Another case may have sent a part of this program to swap. */
	start_vmm("/firecracker-vmm", "--id", "micro", NULL, NULL);
	tool_run(&tool, 0, "kvm_mem --json");
	before = tool_sum(&tool, "swapped_bytes");

	tool_run(&tool, 0, "kvm_mem reclaim --json --idle 0.1 --once");
	TEST_ASSERT(tool_sum(&tool, "swapped_bytes") <= before, "It was paged out: %s",
		    tool.output);
	tool_expect(&tool, "Firecracker's diff snapshots");

	tool_run(&tool, 0, "kvm_mem reclaim --json --idle 0.1 --once micro");
	TEST_ASSERT(tool_sum(&tool, "swapped_bytes") >= before + vmm_bytes() / 2,
		    "It was left alone: %s", tool.output);
}

static void test_stopped(const void *unused)
{
	pid_t web = start_vm("-name", "web"), db;

	tool_run(&tool, 1, "kvm_mem --json db web");
	tool_expect(&tool, "no such VM: 'db'");
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), web);

	tool_start(&tool, "exec kvm_mem reclaim --json --idle 0.2 db web");
	tool_read_line(&tool);
	tool_expect(&tool, "Waiting for it to start");
	tool_read_line(&tool);
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), web);

	db = start_vm("-name", "db");
	do {
		tool_read_line(&tool);
	} while (tool_sum(&tool, "pid") != web + db);
	tool_kill(&tool);
}

/* The process is there at the start, but has no VM yet. */
static void test_exclude_early(const void *unused)
{
	pid_t web = start_vm("-name", "web"), db = fork();
	int i;

	if (!db) {
		raise(SIGSTOP);
		_exit(be_vmm(false));
	}
	vms[nr_vms++] = db;
	waitpid(db, NULL, WUNTRACED);

	tool_start(&tool, "exec kvm_mem reclaim --json --idle 0.2 --exclude %d", db);
	tool_read_line(&tool);
	tool_expect(&tool, "It will be left out if it starts");
	tool_pause(&tool);
	kill(db, SIGCONT);
	waitpid(db, NULL, WUNTRACED);
	tool_resume(&tool);

	for (i = 0; i < 3; i++) {
		tool_read_line(&tool);
		TEST_ASSERT_EQ(tool_sum(&tool, "pid"), web);
	}
	tool_kill(&tool);
}

/* Anyone can lock a pidfd. That must not end the command for the other VMs. */
static void test_locked_pidfd(const void *unused)
{
	struct flock lock = { .l_type = F_WRLCK };
	int pidfd = syscall(SYS_pidfd_open, start_vm("-name", "web"), 0);

	start_vm("-name", "db");
	TEST_ASSERT(!fcntl(pidfd, F_OFD_SETLK, &lock), "Cannot lock the pidfd");

	tool_run(&tool, 1, "kvm_mem wss --json --seconds 0.1");
	tool_expect(&tool, "its pidfd is locked");
	TEST_ASSERT(tool_sum(&tool, "idle_bytes"), "Neither was measured: %s", tool.output);
}

/* Those that take long are only parsed: there is no VM to watch. */
static void test_units(const void *unused)
{
	static const char * const arguments[] = {
		"-i 1min -r 100MB", "-i 1d -r 100MiB", "-i '2 Hours' -r 1.5g/s",
		"-i ' 5m\r' -a '20 %' -f 2GiB", "-i 90sec -a 1T -f 0", "-i 1 -f 4Gi",
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(arguments); i++)
		tool_run(&tool, 0, "kvm_mem reclaim --once %s", arguments[i]);

	start_vm("-name", "web");
	tool_run(&tool, 0, "kvm_mem wss --json --seconds 200ms");
	TEST_ASSERT(tool_sum(&tool, "window_seconds") < 10, "%s", tool.output);
}

static void test_output(const void *unused)
{
	start_vm("-name", "web");
	tool_run(&tool, 0, "set -e; mkdir /tmp/$$; cd /tmp/$$; ln -s /proc/self/fd/1 stdout\n"
		 "echo old >log; kvm_mem metrics -o stdout >>log; [ -L stdout ]; cat log");
	tool_expect(&tool, "old\n# HELP");

	tool_run(&tool, 0, "set -e; mkdir /tmp/$$; cd /tmp/$$; echo old >file; ln -s file link\n"
		 "kvm_mem metrics -o link && exit 1; [ -L link -a $(cat file) = old ]");
	tool_expect(&tool, "it is a symbolic link");

	tool_run(&tool, 0, "kvm_mem metrics --no-output");
	tool_expect(&tool, "# HELP");

	stop_vms();
	tool_run(&tool, 0, "set -e; mkdir /tmp/$$; cd /tmp/$$; echo stale >file\n"
		 "kvm_mem reclaim --idle 1 --once --metrics file; cat file");
	tool_refute(&tool, "stale");
}

static void test_advice(const void *unused)
{
	aging_set_features(0);
	tool_run(&tool, 0, "kvm_mem");
	tool_expect(&tool, "Batched aging is off: run 'echo y");

	if (aging_has_lockless_param()) {
		aging_set_lockless(false);
		start_vm("-name", "web");
		tool_run(&tool, 0, "kvm_mem");
		tool_expect(&tool, "not lockless: kvm.lockless_aging is off");
	}
}

static void test_names(const void *unused)
{
	char *line, *rest = tool.output;

	start_vm("-name", ODD_ARGUMENT);

	tool_run(&tool, 0, "kvm_mem");
	tool_expect(&tool, "  a,\"b\\\\x0a\\x1b[2J$(c)\xc3\xa9\\xff\n");
	tool_run(&tool, 0, "kvm_mem --json");
	tool_expect(&tool, "\"a,\\\"b\\\\\\n\\u001b[2J$(c)\xc3\xa9\\\\xff\"");

	tool_run(&tool, 0, "set -e; mkdir /tmp/$$; cd /tmp/$$; echo old >m.prom; ln m.prom old\n"
		 "kvm_mem metrics -s 0.1 -o m.prom\n"
		 "[ $(cat old) = old -a $(ls | wc -l) = 2 ]; cat m.prom");
	tool_expect(&tool, "name=\"a,\\\"b\\\\\\n\033[2J$(c)\xc3\xa9\\\\xff\"} ");
	tool_expect(&tool, "\nkvm_mem_working_set_bytes{");

	/* For promtool. */
	while ((line = strsep(&rest, "\n")) && *line)
		ksft_print_msg("metrics: %s\n", line);
}

static void expect_error(const char *command, const char *cause)
{
	tool_run(&tool, 1, "%s", command);
	tool_expect(&tool, cause);
	TEST_ASSERT(!strchr(tool.output, '\n')[1], "More than one line: %s", tool.output);
}

static void test_errors(const void *unused)
{
	static const char * const numbers[] = { "0", "-1", "1x", "1e3", "nan", "0x10", "", "9999h", "1,5",
						"1 2", "1m30s" };
	int i;

	start_vm("-name", "web");
	expect_error("kvm_mem wss nosuch", "no such VM: 'nosuch'");
	expect_error("kvm_mem status 1", "no such VM: '1'");
	expect_error("kvm_mem frobnicate", "no command 'frobnicate'");
	expect_error("kvm_mem reclaim", "needs --idle");
	expect_error("kvm_mem reclaim --idle 1 --rate 5", "--rate takes");
	expect_error("kvm_mem reclaim --idle 1 --max-pressure 101", "--max-pressure takes");
	expect_error("kvm_mem reclaim --idle 1 --available 20", "--available takes");
	expect_error("kvm_mem reclaim --idle 1 --floor 120%", "--floor takes");
	expect_error("kvm_mem restore", "needs the PID or the name");
	expect_error("kvm_mem metrics -s 1d -o /nosuch/m.prom", "cannot write /nosuch/m.prom");
	expect_error("kvm_mem reclaim -i 1d --metrics /nosuch/m", "cannot write /nosuch/m");
	expect_error("kvm_mem metrics -o /dev/null", "not a regular file");
	for (i = 0; i < ARRAY_SIZE(numbers); i++)
		expect_error(strdup_printf("kvm_mem wss --seconds='%s'", numbers[i]),
			     "--seconds takes");

	expect_error("swapoff /dev/zram0; kvm_mem reclaim --idle 1; s=$?; swapon /dev/zram0; exit $s",
		     "no swap");
	expect_error("d=/sys/kernel/mm/page_idle; mount -t tmpfs none $d; kvm_mem wss; s=$?; umount $d; exit $s",
		     "CONFIG_IDLE_PAGE_TRACKING");
	expect_error("mkdir -p /run; mount -t tmpfs -o ro none /run; kvm_mem wss; s=$?; umount /run; exit $s",
		     "/run/kvm_mem: Read-only file system");

	stop_vms();
	TEST_ASSERT(!setuid(65534), "setuid() failed");
	expect_error("kvm_mem", "only root");
}

static void test_exit(const void *unused)
{
	start_vm("-name", "web");
	tool_start(&tool, "exec kvm_mem wss --json --seconds 0.5");
	tool_pause(&tool);
	stop_vms();
	tool_resume(&tool);
	tool_finish(&tool);
	TEST_ASSERT(!tool.status && strstr(tool.output, "\"vms\":[]"), "%s", tool.output);

	start_vm("-name", "db");
	start_vm("-name", "web");
	tool_start(&tool, "exec kvm_mem wss --seconds 0.5 web");
	tool_pause(&tool);
	stop_last_vm();
	tool_resume(&tool);
	tool_finish(&tool);
	tool_expect(&tool, "The VMs that were named have ended.");
}

/* Use up PIDs until the next one follows @pid. They wrap around to 300. */
static void skip_to(pid_t pid)
{
	pid_t last;

	do {
		last = vfork();
		if (!last)
			_exit(0);
		TEST_ASSERT(waitpid(last, NULL, 0) == last, "vfork() failed");
	} while (last != pid);
}

/* The VM that takes over a PID is not the one that was named. */
static void test_reused_pid(const void *unused)
{
	pid_t pid;

	knob_set("/proc/sys/kernel/pid_max", "330");
	for (pid = 305; !kill(pid, 0) || !kill(pid + 1, 0); pid++)
		;
	skip_to(pid++);
	TEST_ASSERT_EQ(start_vm("-name", "web"), pid);

	tool_start(&tool, "exec kvm_mem reclaim --json --idle 0.5 %d", pid);
	tool_pause(&tool);
	stop_vms();
	skip_to(pid - 1);
	TEST_ASSERT_EQ(start_vm("-name", "web"), pid);

	tool_resume(&tool);
	tool_finish(&tool);
	TEST_ASSERT(!tool.status && !strstr(tool.output, "\"pid\""), "%s", tool.output);
}

static void test_lockdown(void)
{
	start_vm("-name", "web");
	tool_run(&tool, 0, "kvm_mem");
	tool_expect(&tool, "Batched aging is on.");
	tool_expect(&tool, "unknown     unknown  web");
	tool_expect(&tool, "lockdown closes debugfs");

	tool_run(&tool, 0, "kvm_mem reclaim --json --idle 0.5 --once web");
	TEST_ASSERT(tool_sum(&tool, "swapped_bytes"), "Nothing was taken: %s", tool.output);
}

int main(int argc, char *argv[])
{
	if (strstr(argv[0], "vmm"))
		return be_vmm(argc == 3 && !strcmp(argv[2], "leaderless"));

	if (argc == 2 && !strcmp(argv[1], "--lockdown")) {
		test_lockdown();
		return KSFT_PASS;
	}

	aging_add_case(test_select, NULL, "select");
	aging_add_case(test_vmms, NULL, "vmms");
	aging_add_case(test_firecracker, NULL, "firecracker");
	aging_add_case(test_stopped, NULL, "stopped");
	aging_add_case(test_exclude_early, NULL, "exclude_early");
	aging_add_case(test_locked_pidfd, NULL, "locked_pidfd");
	aging_add_case(test_units, NULL, "units");
	aging_add_case(test_output, NULL, "output");
	aging_add_case(test_advice, NULL, "advice");
	aging_add_case(test_names, NULL, "names");
	aging_add_case(test_errors, NULL, "errors");
	aging_add_case(test_exit, NULL, "exit");
	aging_add_case(test_reused_pid, NULL, "reused_pid");
	aging_main(argc, argv);
}
