// SPDX-License-Identifier: GPL-2.0-only
/* How kvm_mem finds and names VMs, and what it makes of bad input and of a closed host. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "aging_runner.h"
#include "kvm_util.h"
#include "../lib/tool.h"

/* As libvirt would pass it: a comma is doubled. The last byte is not UTF-8. */
#define ODD_ARGUMENT	"guest=a,,\"b\\\n\033[2J$(c)\xc3\xa9\xff,debug-threads=on"

static struct tool tool;
static pid_t vms[4];
static int nr_vms;

/* The least that is a VM. It says when it is ready. */
static int be_vmm(void)
{
	if (ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0) < 0)
		return KSFT_FAIL;

	raise(SIGSTOP);
	pause();
	return KSFT_PASS;
}

static void stop_vms(void)
{
	while (nr_vms) {
		kill(vms[--nr_vms], SIGKILL);
		waitpid(vms[nr_vms], NULL, 0);
	}
}

static pid_t start_vm(const char *option, const char *name)
{
	pid_t pid = fork();
	int status;

	if (!pid) {
		execl("/proc/self/exe", "vmm", option, name, NULL);
		_exit(KSFT_FAIL);
	}

	TEST_ASSERT(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status), "The VMM failed");
	vms[nr_vms++] = pid;
	atexit(stop_vms);
	return pid;
}

static void test_select(const void *unused)
{
	pid_t web, db, third;

	tool_run(&tool, 0, "kvm_mem");
	tool_expect(&tool, "Batched aging is on.\nNo VM is running.");

	web = start_vm("-name", "web");
	db = start_vm("-name", "debug-threads=on,guest=db 1");
	third = start_vm("--id", "third");

	tool_run(&tool, 0, "kvm_mem --json");
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), web + db + third);
	tool_run(&tool, 0, "kvm_mem status 'db 1' --json %d", web);
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), web + db);
	tool_run(&tool, 0, "kvm_mem wss -s 0.1 --json third");
	TEST_ASSERT_EQ(tool_sum(&tool, "pid"), third);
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
	static const char * const numbers[] = { "0", "-1", "1x", "1e3", "nan", "0x10", "", "9999h" };
	int i;

	start_vm("-name", "web");
	expect_error("kvm_mem wss nosuch", "no such VM: 'nosuch'");
	expect_error("kvm_mem status 1", "no such VM: '1'");
	expect_error("kvm_mem frobnicate", "no command 'frobnicate'");
	expect_error("kvm_mem reclaim", "needs --idle");
	expect_error("kvm_mem reclaim --idle 1 --rate 5", "--rate takes");
	expect_error("kvm_mem reclaim --idle 1 --max-pressure 101", "--max-pressure takes");
	expect_error("kvm_mem metrics -o /nosuch/m.prom", "cannot write /nosuch/m.prom");
	expect_error("kvm_mem metrics -o /dev/null", "not a regular file");
	for (i = 0; i < ARRAY_SIZE(numbers); i++)
		expect_error(strdup_printf("kvm_mem wss --seconds='%s'", numbers[i]),
			     "--seconds takes");

	expect_error("swapoff /dev/zram0; kvm_mem reclaim --idle 1; s=$?; swapon /dev/zram0; exit $s",
		     "no swap");
	expect_error("d=/sys/kernel/mm/page_idle; mount -t tmpfs none $d; kvm_mem wss; s=$?; umount $d; exit $s",
		     "CONFIG_IDLE_PAGE_TRACKING");

	stop_vms();
	TEST_ASSERT(!setuid(65534), "setuid() failed");
	expect_error("kvm_mem", "only root");
}

static void test_exit(const void *unused)
{
	start_vm("-name", "web");
	tool_start(&tool, "kvm_mem wss --json --seconds 2");
	sleep(1);
	stop_vms();
	tool_finish(&tool);
	TEST_ASSERT(!tool.status && strstr(tool.output, "\"vms\":[]"), "%s", tool.output);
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

	tool_start(&tool, "kvm_mem reclaim --json --idle 4 %d", pid);
	sleep(1);
	stop_vms();
	skip_to(pid - 1);
	TEST_ASSERT_EQ(start_vm("-name", "web"), pid);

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
	TEST_ASSERT(tool_sum(&tool, "reclaimed_bytes"), "Nothing was taken: %s", tool.output);
}

int main(int argc, char *argv[])
{
	if (!strcmp(argv[0], "vmm"))
		return be_vmm();

	if (argc == 2 && !strcmp(argv[1], "--lockdown")) {
		test_lockdown();
		return KSFT_PASS;
	}

	aging_add_case(test_select, NULL, "select");
	aging_add_case(test_advice, NULL, "advice");
	aging_add_case(test_names, NULL, "names");
	aging_add_case(test_errors, NULL, "errors");
	aging_add_case(test_exit, NULL, "exit");
	aging_add_case(test_reused_pid, NULL, "reused_pid");
	aging_main(argc, argv);
}
