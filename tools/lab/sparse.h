/* SPDX-License-Identifier: GPL-2.0 */
/* What Debian 12's sparse needs in order to get through Linux 7.3. */

/* Without this, Kbuild rejects sparse, and carries on checking nothing. */
#define __typeof_unqual__ __typeof__

/* MODULE_INFO() needs the length of a literal to be a constant. */
#define __builtin_strlen(s) (sizeof(s) - 1)

/* The formats of vmscan's trace events overflow sparse's token buffer. */
#define NOTRACE

/* So does FIELD_GET() inside min(). The compiler still checks its arguments. */
#ifdef __KERNEL__	/* not while Kbuild tries sparse out */
#include <linux/kconfig.h>
#include <linux/compiler_types.h>
#include <linux/bitfield.h>
#undef FIELD_GET
#define FIELD_GET(mask, reg) ((typeof(mask))(((reg) & (mask)) >> __bf_shf(mask)))
#endif
