EXTENSION = colocate
EXTVERSION = 0.1.0
MODULE_big = colocate

ROOT := $(dir $(firstword $(MAKEFILE_LIST)))
SOURCES := $(patsubst $(ROOT)%,%,$(sort $(wildcard $(ROOT)src/*.c $(ROOT)src/*/*.c)))
OBJS = $(SOURCES:.c=.o)
DATA_built = sql/colocate--$(EXTVERSION).sql
EXTRA_CLEAN = $(OBJS:.o=.d)

PG_CPPFLAGS = -iquote $(ROOT)src -I$(libpq_srcdir)
PG_CFLAGS = -MMD -MP
SHLIB_LINK = $(libpq) -Wl,--version-script=$(ROOT)src/exports.map

# Nothing here gains from JIT inlining, and bitcode would need the server's clang.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

sql/colocate--$(EXTVERSION).sql: $(sort $(wildcard $(ROOT)sql/install/*.sql))
	@mkdir -p $(@D)
	cat $^ > $@

-include $(OBJS:.o=.d)
