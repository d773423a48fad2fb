/*
 * interpose.c
 *	  Puts one of our functions in the place of one of PostgreSQL's, for all outside callers.
 *
 * PostgreSQL has no hook in functions such as nextval().  But a caller outside its
 * own C code finds their address in one of three tables, which are changed here:
 *
 * - SQL, by any path, in the function manager's table of built-in functions;
 * - a library that is loaded later, in the executable's table of dynamic symbols;
 * - one that was loaded before ours, in the slots that the dynamic linker has filled.
 *
 * This happens in the postmaster's private copy of the pages, which backends inherit.
 * No code is changed and no memory is made executable, so it works on any processor,
 * and on systems that forbid those.  If it fails all the same, the server does not start.
 */
#include "postgres.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "nodes/pg_list.h"
#include "utils/fmgrtab.h"
#include "utils/memutils.h"

#include "base/util/interpose.h"

#if SIZEOF_VOID_P == 8
#define RELOCATION_SYMBOL(info) ELF64_R_SYM(info)
#else
#define RELOCATION_SYMBOL(info) ELF32_R_SYM(info)
#endif

/* The executable, or a library. */
typedef struct dl_phdr_info Image;

typedef struct Interposition
{
	const char *name;
	uintptr_t stock;
	uintptr_t replacement;
	int error; /* errno of a failure; nothing may be thrown past the dynamic linker's lock */
} Interposition;

static List *interposed_names;

static bool
segment_holds(const Image *image, const ElfW(Phdr) * segment, uintptr_t address)
{
	return address - (image->dlpi_addr + segment->p_vaddr) < segment->p_memsz;
}

static bool
image_holds(const Image *image, uintptr_t address)
{
	for (int i = 0; i < image->dlpi_phnum; i++)
		if (image->dlpi_phdr[i].p_type == PT_LOAD &&
			segment_holds(image, &image->dlpi_phdr[i], address))
			return true;
	return false;
}

/* The linker protects the whole pages of the RELRO segment once it has filled them. */
static bool
is_read_only(const Image *image, uintptr_t address, uintptr_t page_size)
{
	for (int i = 0; i < image->dlpi_phnum; i++)
	{
		const ElfW(Phdr) *segment = &image->dlpi_phdr[i];
		uintptr_t end = image->dlpi_addr + segment->p_vaddr + segment->p_memsz;

		if (!segment_holds(image, segment, address))
			continue;
		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) == 0)
			return true;
		if (segment->p_type == PT_GNU_RELRO && address < TYPEALIGN_DOWN(page_size, end))
			return true;
	}
	return false;
}

static void
overwrite(const Image *image, const void *slot, uintptr_t value, Interposition *change)
{
	uintptr_t page_size = sysconf(_SC_PAGESIZE);
	void *page = (void *) TYPEALIGN_DOWN(page_size, slot);
	bool read_only = is_read_only(image, (uintptr_t) slot, page_size);

	if (read_only && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)
	{
		change->error = errno;
		return;
	}
	memcpy(unconstify(void *, slot), &value, sizeof(value));
	if (read_only && mprotect(page, page_size, PROT_READ) != 0)
		change->error = errno;
}

/* An entry of the dynamic section, or zero. */
static uintptr_t
dynamic_value(const Image *image, int tag)
{
	for (int i = 0; i < image->dlpi_phnum; i++)
	{
		const ElfW(Dyn) *entry = (ElfW(Dyn) *) (image->dlpi_addr + image->dlpi_phdr[i].p_vaddr);

		for (; image->dlpi_phdr[i].p_type == PT_DYNAMIC && entry->d_tag != DT_NULL; entry++)
			if (entry->d_tag == tag)
				return entry->d_un.d_val;
	}
	return 0;
}

/* Some dynamic linkers add the image's base to these entries, and some do not. */
static const void *
dynamic_table(const Image *image, int tag)
{
	uintptr_t value = dynamic_value(image, tag);

	return (void *) (value == 0 || image_holds(image, value) ? value : image->dlpi_addr + value);
}

/* Only the hash table tells.  In GNU's, the last chain ends with the last symbol. */
static uint32
symbol_count(const Image *image)
{
	const uint32 *header = dynamic_table(image, DT_GNU_HASH);
	const uint32 *buckets;
	const uint32 *chains;
	uint32 last = 0;

	if (header == NULL)
		return ((const Elf_Symndx *) dynamic_table(image, DT_HASH))[1];

	/* The header has the number of buckets, the first hashed symbol, and the filter's size. */
	buckets = (const uint32 *) ((const uintptr_t *) &header[4] + header[2]);
	chains = buckets + header[0];
	for (uint32 i = 0; i < header[0]; i++)
		last = Max(last, buckets[i]);
	while ((chains[last - header[1]] & 1) == 0)
		last++;
	return last + 1;
}

/* A symbol's value is relative to the executable, and the sum may wrap around. */
static void
change_executable(const Image *image, Interposition *change)
{
	const ElfW(Sym) *symbols = dynamic_table(image, DT_SYMTAB);
	const char *names = dynamic_table(image, DT_STRTAB);
	uint32 count = symbol_count(image);

	for (int i = 0; i < fmgr_nbuiltins; i++)
		if ((uintptr_t) fmgr_builtins[i].func == change->stock &&
			strcmp(fmgr_builtins[i].funcName, change->name) == 0)
			overwrite(image, &fmgr_builtins[i].func, change->replacement, change);
	for (uint32 i = 0; i < count; i++)
		if (image->dlpi_addr + symbols[i].st_value == change->stock &&
			strcmp(names + symbols[i].st_name, change->name) == 0)
			overwrite(image, &symbols[i].st_value, change->replacement - image->dlpi_addr, change);
}

/* Both forms of a relocation begin alike. */
static void
change_slots(const Image *image, int table_tag, int size_tag, bool has_addends,
			 Interposition *change)
{
	const char *table = dynamic_table(image, table_tag);
	size_t size = dynamic_value(image, size_tag);

	for (size_t at = 0; at < size; at += has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel)))
	{
		const ElfW(Rel) *relocation = (const ElfW(Rel) *) (table + at);
		const void *slot = (void *) (image->dlpi_addr + relocation->r_offset);

		if (RELOCATION_SYMBOL(relocation->r_info) != 0 &&
			memcmp(slot, &change->stock, sizeof(change->stock)) == 0)
			overwrite(image, slot, change->replacement, change);
	}
}

static int
change_image(Image *image, size_t size, void *arg)
{
	Interposition *change = arg;

	if (image_holds(image, change->stock))
		change_executable(image, change);
	else if (!image_holds(image, change->replacement))
	{
		change_slots(image, DT_RELA, DT_RELASZ, true, change);
		change_slots(image, DT_REL, DT_RELSZ, false, change);
		change_slots(image, DT_JMPREL, DT_PLTRELSZ, dynamic_value(image, DT_PLTREL) == DT_RELA,
					 change);
	}
	return 0;
}

void
interpose(const char *name, pg_funcptr_t stock, pg_funcptr_t replacement)
{
	Interposition change = {name, (uintptr_t) stock, (uintptr_t) replacement};
	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

	interposed_names = lappend(interposed_names, pstrdup(name));
	MemoryContextSwitchTo(caller);

	dl_iterate_phdr(change_image, &change);
	if (change.error != 0 || (uintptr_t) dlsym(RTLD_DEFAULT, name) != change.replacement)
		ereport(FATAL, errcode(ERRCODE_SYSTEM_ERROR),
				errmsg("colocate could not take over the server's function \"%s\"", name),
				change.error != 0
					? errdetail("The system does not let the server change its tables: %s.",
								strerror(change.error))
					: errdetail("The dynamic linker still finds the original."));
}

bool
is_interposed(const char *name)
{
	ListCell *cell;

	foreach (cell, interposed_names)
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	return false;
}
